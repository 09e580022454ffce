"""The user's text editor."""

import os
import shutil
from pathlib import Path

from adapters.host.system import split_command
from schemas.errors import usage_error


def find_editor(file: Path | None = None) -> list[str]:
    """The command of the user's editor. `file` is what they could open themselves if there is none."""
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    usual = ("sensible-editor", "nano", "vim", "vi", "notepad") if os.isatty(0) and os.isatty(2) else ()
    for command in [chosen] if chosen else usual:
        try:
            words = [command] if shutil.which(command) else split_command(command)
        except ValueError:
            break
        if words and (program := shutil.which(words[0])):
            return [program, *words[1:]]
    raise usage_error(
        f"The editor `{chosen}` was not found." if chosen else "No editor is set.",
        f"Set EDITOR, or open {file} yourself." if file else "Set EDITOR.",
    )
