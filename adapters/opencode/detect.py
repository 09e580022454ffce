"""Whether OpenCode is usable, and who pays for it."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain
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
from adapters.settings.files import json_object, read_json, table_at
from schemas.text import one_line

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
    "amazon-bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
    "google-vertex": ("GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT"),
    "togetherai": ("TOGETHER_API_KEY",),
    "moonshotai": ("MOONSHOT_API_KEY",),
    **{
        name: (f"{name.upper()}_API_KEY",)
        for name in (
            *("anthropic", "openai", "openrouter", "opencode", "azure", "cerebras", "deepseek", "groq"),
            *("mistral", "xai"),
        )
    },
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
    configs = _configs(machine)
    by_provider = _logins(machine)
    for name in (
        name for config in configs for key in ("provider", "providers") for name in table_at(config, key)
    ):
        by_provider.setdefault(name, [Credential(billing="unknown", source=f"the provider {one_line(name)}")])
    if chosen := by_provider.get(_usual_provider(machine, configs)):
        return chosen
    # It may take any of them, so a key that could be a stray one comes first.
    found = sorted(chain(*by_provider.values()), key=lambda credential: not credential.variables)
    if len({credential.billing for credential in found}) > 1 and not found[0].variables:
        return [Credential(billing="unknown", source="one of its saved logins")]
    return found


def _logins(machine: Machine) -> dict[str, list[Credential]]:
    logins = {
        name: [Credential(billing="api_key", source=found[0], variables=found)]
        for name, variables in _VARIABLES.items()
        if (found := tuple(filter(machine.env.get, variables)))
    }
    for name, kind in _saved_logins(machine).items():
        is_plan = kind == "oauth"
        login = Credential(
            billing="subscription" if is_plan else "api_key", source=f"the saved {one_line(name)} login"
        )
        # A saved login wins over a variable. Anthropic's plan needs a plugin, so there the key wins.
        logins.setdefault(name, []).insert(1 if is_plan and name == "anthropic" else 0, login)
    return logins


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
