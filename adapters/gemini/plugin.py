"""aahub as an extension of Gemini CLI: a folder that loads with no setting."""

from adapters.gemini.native import home_folder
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

_EVENTS = ("BeforeTool", "AfterTool", "AfterAgent", "Notification", "SessionEnd")


def plugin(site: Site) -> Plugin:
    folder = home_folder(site.env) / "extensions" / NAME
    hooks = dict.fromkeys(_EVENTS, command_hook(site.hook_line, HOOK_SECONDS * 1000, name=NAME))
    hooks["BeforeAgent"] = command_hook(site.hook_line, PROMPT_SECONDS * 1000, name=NAME)
    return Plugin(
        files={
            folder / "gemini-extension.json": json_file(MANIFEST | site.mcp_servers),
            folder / "hooks/hooks.json": json_file({"hooks": hooks}),
            folder / "skills/other-agents/SKILL.md": site.skill,
        }
    )
