"""aahub as a plugin of Codex, which copies it from a local marketplace of one plugin."""

import shlex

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

PLUGIN_ID = f"{NAME}@{NAME}"
CONSENT = "Start `codex`, and trust aahub's hooks when it says \"Hooks need review\", or later in /hooks."

_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "PermissionRequest", "Stop")
_MARKETPLACE = {"name": NAME, "plugins": [{"name": NAME, "source": {"source": "local", "path": "./plugin"}}]}


def plugin(site: Site) -> Plugin:
    folder = site.folder / "plugin"
    hooks = dict.fromkeys(_EVENTS, command_hook(site.hook_line, HOOK_SECONDS))
    hooks["UserPromptSubmit"] = command_hook(site.hook_line, PROMPT_SECONDS)
    hooks["SessionEnd"] = command_hook(site.hook_line, 3)  # the most that it allows
    # After a request, the user is shown nothing but the stderr of a hook that exits with 2.
    as_failure = f"{shlex.join(site.hook)} 2>/dev/null | grep . >&2 && exit 2 || true"
    hooks["PostModelRequest"] = command_hook(as_failure, HOOK_SECONDS)
    return Plugin(
        files={
            site.folder / ".agents/plugins/marketplace.json": json_file(_MARKETPLACE),
            folder / ".codex-plugin/plugin.json": json_file(MANIFEST),
            folder / "hooks/hooks.json": json_file({"hooks": hooks}),
            folder / ".mcp.json": json_file(site.mcp_servers),
            folder / "skills/other-agents/SKILL.md": site.skill,
        },
        add=[["plugin", "marketplace", "add", str(site.folder)], ["plugin", "add", PLUGIN_ID]],
        remove=[["plugin", "remove", PLUGIN_ID], ["plugin", "marketplace", "remove", NAME]],
        consent=CONSENT,
    )
