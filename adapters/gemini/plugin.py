"""aahub as an extension of Gemini CLI: a folder that loads with no setting."""

import shlex
from pathlib import Path

from adapters.gemini.account import VARIABLES
from adapters.gemini.native import home_folder as home
from adapters.hooks.plugins import (
    HOOK_SECONDS,
    MANIFEST,
    NAME,
    PROMPT_SECONDS,
    Plugin,
    Site,
    command_hook,
    json_file,
)
from adapters.settings.files import read_json, table_at
from adapters.shapes import texts

__all__ = ["HOME_VARIABLE", "home", "plugin"]

HOME_VARIABLE = VARIABLES.home

_EVENTS = ("BeforeTool", "AfterTool", "AfterAgent", "Notification", "SessionEnd")


def plugin(site: Site) -> Plugin:
    folder = home(site.env) / "extensions" / NAME
    # At the timeout it ends only the shell, then waits for the pipes to close. So only the shell holds them.
    line = f'exec 2>/dev/null; printf %s "$({shlex.join(site.hook)})"'
    hooks = dict.fromkeys(_EVENTS, command_hook(line, HOOK_SECONDS * 1000, name=NAME))
    hooks["BeforeAgent"] = command_hook(line, PROMPT_SECONDS * 1000, name=NAME)
    return Plugin(
        files={
            folder / "gemini-extension.json": json_file(MANIFEST | site.mcp_servers),
            folder / "hooks/hooks.json": json_file({"hooks": hooks}),
            folder / "skills/other-agents/SKILL.md": site.skill,
        },
        folder=folder,
        switched_off=_switched_off(home(site.env)),
    )


def _switched_off(folder: Path) -> str | None:
    hooks = table_at(read_json(folder / "settings.json"), "hooksConfig")
    if hooks.get("enabled") is False or NAME in texts(hooks.get("disabled")):
        return f"`hooksConfig` in {folder / 'settings.json'}"
    enablement = folder / "extensions/extension-enablement.json"
    if f"!{folder.parent}/*" in texts(table_at(read_json(enablement), NAME).get("overrides")):
        return f"that with `gemini extensions enable {NAME}`"
    return None
