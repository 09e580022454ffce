"""Whether OpenCode is usable, and who pays for it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from adapters.detection import (
    Credential,
    Findings,
    Machine,
    Problem,
    Program,
    all_capabilities,
    missing_options,
)
from adapters.discovery.locating import version_key
from adapters.opencode.native import config_files, data_folder
from adapters.providers import credentials_in_use, keys_by_provider, saved_login
from adapters.settings.files import json_object, read_json, table_at

_FIRST = Program(
    name="opencode",
    install="npm install -g opencode-ai",
    npm_package="opencode-ai",
    tested_version="1.19.5",
    places=("~/.opencode/bin", "$OPENCODE_INSTALL_DIR", "$XDG_BIN_DIR"),
    helps=(("--help",),),
    scratch_variables={f"XDG_{kind}_HOME": True for kind in ("DATA", "CONFIG", "STATE", "CACHE")},
    probe_env={"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
)
PROGRAM = replace(
    _FIRST,
    install="npm install -g @opencode/cli",
    npm_package="@opencode/cli",
    tested_version="2.2.5",
    earlier=_FIRST,
)

# GITHUB_TOKEN is left out: it is mostly set for other tools, and would hide the fall back to the free model.
_VARIABLES = {
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "google-vertex": ("GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT"),
    "togetherai": ("TOGETHER_API_KEY",),
    "azure": ("AZURE_API_KEY",),
}
_FREE_SERVICE = Problem(
    reason="It has no login, so it would use OpenCode's free hosted model.",
    impact="Your prompt and code would go to a free service at opencode.ai. It runs only if you name it.",
    recovery="Run `opencode auth login`, or set a provider's key.",
    only_if_named=True,
)


def is_second_version(features: Collection[str] | None, version: str | None = None) -> bool:
    """By its help where that told anything, since a preview is numbered 0.0.0."""
    return "--standalone" in features if features else version_key(version or "") >= (2,)


def examine(machine: Machine) -> Findings:
    is_second = is_second_version(machine.features)
    credentials = _credentials(machine)
    return Findings(
        login="present" if credentials else "missing",
        login_problem=None if credentials else _FREE_SERVICE,
        free_without_login=True,
        credentials=credentials,
        connection_modes=["server"]
        if is_second
        else machine.modes({"server": "serve", "json-stream": "run"}),
        modes_without_bridge=() if is_second else ("json-stream", "cli"),
        capabilities=all_capabilities(),
        problems=[]
        if is_second
        else missing_options(machine, {"serve": "It cannot ask before a call."}, _FIRST),
    )


def _credentials(machine: Machine) -> list[Credential]:
    """Those of the provider that it would use."""
    configs, logins = _configs(machine), keys_by_provider(machine.env, _VARIABLES)
    for name, kind in _saved_logins(machine).items():
        # A saved login wins over a variable. Anthropic's plan needs a plugin, so there the key wins.
        place = 1 if kind == "oauth" and name == "anthropic" else 0
        logins.setdefault(name, []).insert(place, saved_login(name, kind))
    own = (name for config in configs for key in ("provider", "providers") for name in table_at(config, key))
    return credentials_in_use(logins, own, _usual_provider(machine, configs))


def _saved_logins(machine: Machine) -> dict[str, Any]:
    """The kind of each provider's. Version 2 imports `auth.json` once, and leaves it to go stale."""
    if is_second_version(machine.features):
        from adapters.opencode.database import saved_logins

        if (stored := saved_logins(machine.env)) is not None:
            return stored
    saved = json_object(machine.env.get("OPENCODE_AUTH_CONTENT", "")) or read_json(
        data_folder(machine.env) / "auth.json"
    )
    return {name: table_at(saved, name).get("type") for name in saved}


def _usual_provider(machine: Machine, configs: list[dict[str, Any]]) -> str:
    if model := next((config["model"] for config in reversed(configs) if config.get("model")), None):
        return str(model.get("providerID") if isinstance(model, dict) else model).partition("/")[0]
    match read_json(machine.folder("XDG_STATE_HOME", ".local/state") / "opencode/model.json"):
        case {"recent": [{"providerID": str(last_used)}, *_]}:
            return last_used
    return ""


def _configs(machine: Machine) -> list[dict[str, Any]]:
    """The user's own, weakest first. A project's applies only once it is trusted, so it is no evidence."""
    inline = json_object(machine.env.get("OPENCODE_CONFIG_CONTENT", ""))
    return [*map(read_json, config_files(machine.env)), inline]
