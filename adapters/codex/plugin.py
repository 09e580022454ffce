"""aahub as a plugin of Codex, which copies it from a local marketplace of one plugin."""

import os
import shlex
from pathlib import Path

from adapters.codex.account import VARIABLES
from adapters.codex.config import read_config
from adapters.codex.native import home_folder as home
from adapters.hooks.plugins import (
    HOOK_SECONDS,
    MANIFEST,
    NAME,
    PROMPT_SECONDS,
    Command,
    Plugin,
    Site,
    command_hook,
    json_file,
)
from adapters.settings.files import table_at
from adapters.shapes import Json, as_text

__all__ = ["HOME_VARIABLE", "PLUGIN_ID", "home", "plugin"]

HOME_VARIABLE = VARIABLES.home
PLUGIN_ID = f"{NAME}@{NAME}"

_CONSENT = 'Start `codex`, and trust aahub\'s hooks when it says "Hooks need review", or later in /hooks.'
_HELLO: Json = {"clientInfo": {"name": NAME, "version": "1"}}
_EVENTS = ("SessionStart", "SubagentStart", "PreToolUse", "PermissionRequest", "Stop")
_MARKETPLACE = {"name": NAME, "plugins": [{"name": NAME, "source": {"source": "local", "path": "./plugin"}}]}


def plugin(site: Site) -> Plugin:
    folder, config = site.folder / "plugin", read_config(home(site.env))
    source = as_text(table_at(config, "marketplaces", NAME).get("source"))
    is_ours = os.path.realpath(source) == os.path.realpath(site.folder)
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
        add=[
            Command(["plugin", "marketplace", "add", str(site.folder)]),
            Command(["plugin", "add", PLUGIN_ID]),
        ],
        is_added=is_ours and PLUGIN_ID in table_at(config, "plugins"),
        remove=_removal(config) if is_ours else [],
        left_empty=[home(site.env) / "plugins/cache" / NAME],
        consent=_CONSENT,
        has_consent=bool(_trusted(config)),
        switched_off=_switched_off(config, home(site.env) / "config.toml"),
    )


def _trusted(config: Json) -> list[str]:
    return [key for key in table_at(config, "hooks", "state") if key.startswith(f"{PLUGIN_ID}:")]


def _removal(config: Json) -> list[Command]:
    commands = [Command(["plugin", "remove", PLUGIN_ID])] if PLUGIN_ID in table_at(config, "plugins") else []
    if trusted := _trusted(config):
        keys = [f'hooks.state."{key}"' for key in trusted]
        if len(trusted) == len(config["hooks"]["state"]):  # or an empty table would stay
            keys = ["hooks" if len(config["hooks"]) == 1 else "hooks.state"]
        edits = [{"keyPath": key, "value": None, "mergeStrategy": "replace"} for key in keys]
        requests = [("initialize", _HELLO), ("config/batchWrite", {"edits": edits})]
        commands.append(Command(["app-server"], "to forget that you trusted aahub's hooks", requests))
    return [*commands, Command(["plugin", "marketplace", "remove", NAME])]


def _switched_off(config: Json, path: Path) -> str | None:
    switches = {f"features.{name}": table_at(config, "features").get(name) for name in ("plugins", "hooks")}
    switches[f'plugins."{PLUGIN_ID}".enabled'] = table_at(config, "plugins", PLUGIN_ID).get("enabled")
    return next((f"`{name}` in {path}" for name, is_on in switches.items() if is_on is False), None)
