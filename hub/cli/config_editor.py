"""`aahub config edit`: the user's editor works on a draft, which replaces the settings once it is valid."""

import os
import subprocess
from pathlib import Path

from hub.cli.output import confirm, has_terminal, note
from hub.config.editing import config_bytes, replace_config
from hub.config.editor import find_editor
from hub.config.files import write_atomically
from hub.config.paths import config_file, private_dir
from hub.config.settings import parse_settings, read_config
from schemas.errors import HubError

TEMPLATE = b"""\
# `aahub config show` lists the settings with their values.
# default_agent = "codex"
# model = "ollama:qwen3"

# [agents.gemini]
# path = "~/bin/gemini"

# [agents.work]
# like = "claude-code"
# home = "~/.claude-work"
"""


def edit_config() -> bool:
    """Whether the settings changed."""
    editor = find_editor(config_file())
    original = config_bytes()
    draft = private_dir("drafts") / f"config-{os.urandom(3).hex()}.toml"
    write_atomically(draft, original or TEMPLATE)
    try:
        _edit_until_valid(editor, draft)
        edited = draft.read_bytes()
        if changed := edited != (original or TEMPLATE):
            replace_config(edited, unless_changed_from=original)
    except HubError as error:
        if not draft.exists() or draft.read_bytes() == (original or TEMPLATE):
            draft.unlink(missing_ok=True)
        else:
            error.failure.recovery = f"The settings were not changed. Your edit is kept in {draft}"
        raise
    draft.unlink()
    return changed


def _edit_until_valid(editor: list[str], draft: Path) -> None:
    while True:
        if code := subprocess.run([*editor, str(draft)], check=False).returncode:
            raise HubError(
                f"The editor exited {code}.", recovery="Nothing was changed.", error_class="editor"
            )
        try:
            parse_settings(read_config(draft), config_file())
        except HubError as error:
            if not has_terminal():
                raise
            note(f"{error.failure.message}\n{error.failure.recovery}")
            if not confirm("Edit it again?", default=True):
                raise
        else:
            return
