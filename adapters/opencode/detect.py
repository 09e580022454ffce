"""Whether OpenCode is usable, and who pays for it."""

from pathlib import Path
from typing import Any

from adapters.detection import (
    Credential,
    Findings,
    Machine,
    Problem,
    Program,
    all_capabilities,
    missing_features,
)
from adapters.evidence import json_object, read_json, table_at
from schemas.text import one_line

PROGRAM = Program(
    name="opencode",
    install="npm install -g opencode-ai",
    npm_package="opencode-ai",
    tested_version="1.19.5",
    places=("~/.opencode/bin", "$OPENCODE_INSTALL_DIR", "$XDG_BIN_DIR"),
    helps=(("--help",),),
    scratch_variables={f"XDG_{kind}_HOME": True for kind in ("DATA", "CONFIG", "STATE", "CACHE")},
    probe_env={"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
)

_MODES = {"server": "serve", "json-stream": "run"}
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


def examine(machine: Machine) -> Findings:
    credentials = _credentials(machine)
    findings = Findings(
        login="present" if credentials else "missing",
        login_problem=None if credentials else _FREE_SERVICE,
        free_without_login=True,
        credentials=credentials,
        connection_modes=[mode for mode, command in _MODES.items() if not machine.lacks(command)],
        modes_without_bridge=("json-stream", "cli"),
        capabilities=all_capabilities(),
    )
    if missing := machine.lacks("serve"):
        findings.problems.append(missing_features(missing, "It cannot ask before a call.", PROGRAM))
    return findings


def _credentials(machine: Machine) -> list[Credential]:
    configs = _configs(machine)
    saved = json_object(machine.env.get("OPENCODE_AUTH_CONTENT", "")) or read_json(
        machine.folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json"
    )
    # For one provider, a saved login wins over a variable.
    by_provider = {
        name: Credential(billing="unknown", source=f"the provider {one_line(name)}")
        for config in configs
        for name in table_at(config, "provider")
    }
    for name, variables in _VARIABLES.items():
        if found := tuple(filter(machine.env.get, variables)):
            by_provider[name] = Credential(billing="api_key", source=found[0], variables=found)
    for name in saved:
        is_plan = table_at(saved, name).get("type") == "oauth"
        by_provider[name] = Credential(
            billing="subscription" if is_plan else "api_key", source=f"the saved {one_line(name)} login"
        )
    chosen = next((str(config["model"]) for config in reversed(configs) if config.get("model")), "")
    if credential := by_provider.get(chosen.partition("/")[0]):
        return [credential]
    # With no model set it may take any provider, so one that is paid by the token is named first.
    return sorted(by_provider.values(), key=lambda found: found.billing != "api_key")


def _configs(machine: Machine) -> list[dict[str, Any]]:
    """The user's own, weakest first. A project's applies only once it is trusted, so it is no evidence."""
    folders = [machine.folder("XDG_CONFIG_HOME", ".config") / "opencode", machine.home / ".opencode"]
    folders += [Path(folder) for folder in [machine.env.get("OPENCODE_CONFIG_DIR")] if folder]
    files = [
        folder / name for folder in folders for name in ("config.json", "opencode.json", "opencode.jsonc")
    ]
    files += [Path(file) for file in [machine.env.get("OPENCODE_CONFIG")] if file]
    return [*map(read_json, files), json_object(machine.env.get("OPENCODE_CONFIG_CONTENT", ""))]
