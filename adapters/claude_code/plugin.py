"""aahub as a plugin of Claude Code: a folder among its skills, which loads with no setting."""

import json
from pathlib import Path

from adapters.claude_code.account import VARIABLES
from adapters.claude_code.native import config_folder as home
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

__all__ = ["HOME_VARIABLE", "home", "plugin"]

HOME_VARIABLE = VARIABLES.home

_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "Stop", "StopFailure", "Notification", "SessionEnd")


def plugin(site: Site) -> Plugin:
    folder = home(site.env) / "skills" / NAME
    hooks = dict.fromkeys(_EVENTS, command_hook(site.hook_line, HOOK_SECONDS))
    hooks["UserPromptSubmit"] = command_hook(site.hook_line, PROMPT_SECONDS)
    mod = Path(__file__).with_name("mod.js").read_text(encoding="utf-8")
    values = {"hook": site.hook, "seconds": PROMPT_SECONDS}
    return Plugin(
        files={
            folder / ".claude-plugin/plugin.json": json_file(MANIFEST),
            folder / "hooks/hooks.json": json_file({"hooks": hooks, "modules": ["./mod.js"]}),
            folder / "hooks/mod.js": mod.replace("SITE = {}", f"SITE = {json.dumps(values)}"),
            folder / ".mcp.json": json_file(site.mcp_servers),
            folder / "skills/other-agents/SKILL.md": site.skill,
        },
        folder=folder,
        left_empty=[home(site.env) / f"plugins/data/{NAME}-skills-dir"],
        switched_off=_switched_off(home(site.env) / "settings.json"),
    )


def _switched_off(path: Path) -> str | None:
    settings = read_json(path)
    if settings.get("disableAllHooks") is True:
        return f"`disableAllHooks` in {path}"
    if table_at(settings, "enabledPlugins").get(f"{NAME}@skills-dir") is False:
        return f"`enabledPlugins` in {path}"
    return None
