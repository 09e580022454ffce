"""aahub as a plugin of Claude Code: a folder among its skills, which loads with no setting."""

from adapters.claude_code.native import config_folder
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

_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "Stop", "StopFailure", "Notification", "SessionEnd")


def plugin(site: Site) -> Plugin:
    folder = config_folder(site.env) / "skills" / NAME
    hooks = dict.fromkeys(_EVENTS, command_hook(site.hook_line, HOOK_SECONDS))
    hooks["UserPromptSubmit"] = command_hook(site.hook_line, PROMPT_SECONDS)
    return Plugin(
        files={
            folder / ".claude-plugin/plugin.json": json_file(MANIFEST),
            folder / "hooks/hooks.json": json_file({"hooks": hooks}),
            folder / ".mcp.json": json_file(site.mcp_servers),
            folder / "skills/other-agents/SKILL.md": site.skill,
        }
    )
