"""Whether Codex is usable, who pays for it, and what its recent sessions say of the quota."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from adapters.codex.failures import ONE_MODEL
from adapters.codex.native import home_folder
from adapters.detection import (
    Credential,
    Findings,
    Machine,
    Problem,
    Program,
    all_capabilities,
    missing_options,
)
from adapters.settings.files import (
    last_records,
    newest_files,
    read_dotenv,
    read_json,
    read_text,
    size_of,
    table_at,
)
from adapters.shapes import as_time
from schemas.agents import Limits
from schemas.text import one_line

PROGRAM = Program(
    name="codex",
    install="npm install -g @openai/codex",
    npm_package="@openai/codex",
    tested_version="0.177.3",
    places=("$CODEX_INSTALL_DIR", "$LOCALAPPDATA/Programs/OpenAI/Codex/bin", "~/.cargo/bin"),
    helps=(("--help",), ("exec", "--help")),
    scratch_variables={"CODEX_HOME": False},
)

_OPTIONAL = {
    "app-server": "It cannot ask before a call.",
    "--json": "It cannot run with `read` access.",
    "--ignore-rules": "It cannot run with `read` access while you have saved allow rules.",
    "resume": "A session cannot be continued.",
    "--output-schema": "It cannot be held to a schema.",
}
_LOCAL_PROVIDERS = ("ollama", "lmstudio", "oss")


def examine(machine: Machine) -> Findings:
    home = home_folder(machine.env)
    findings = Findings(
        login_help="Run `codex login`.",
        connection_modes=machine.modes({"server": "app-server", "json-stream": "--json"}),
        modes_without_bridge=("json-stream", "cli"),
        capabilities=all_capabilities(
            resume_session=not machine.lacks("resume"), structured_result=not machine.lacks("--output-schema")
        ),
        problems=missing_options(machine, _OPTIONAL, PROGRAM),
        limits=list(_limits(home)),
    )
    _judge_login(findings, machine, home)
    return findings


def _judge_login(findings: Findings, machine: Machine, home: Path) -> None:
    try:
        config = _config(home)
    except (ValueError, RecursionError):
        findings.login_problem = Problem(
            reason="Codex's own config.toml is not valid TOML, so its login cannot be told.",
            impact="Codex will probably refuse to start.",
            recovery="Run `codex`, which names the line, and fix it.",
        )
        return
    name = str(config.get("model_provider", "openai"))
    provider = table_at(config, "model_providers", name)
    if name != "openai" and not provider.get("requires_openai_auth"):
        _judge_provider(findings, machine, home, one_line(name), provider)
        return
    saved = _saved_login(home)
    findings.credentials = [saved] if saved else []
    if machine.env.get("CODEX_API_KEY") and not (saved and saved.billing == "api_key"):
        key = Credential(
            billing="api_key", source="CODEX_API_KEY", variables=("CODEX_API_KEY",), connection="json-stream"
        )
        findings.credentials.insert(0, key)
    if findings.credentials:
        findings.login = "present"
    elif config.get("cli_auth_credentials_store") not in ("keyring", "auto"):
        findings.login = "unknown" if machine.env.get("CODEX_ACCESS_TOKEN") else "missing"
    if machine.env.get("OPENAI_API_KEY"):
        findings.login_help = (
            "Run `codex login`. It ignores OPENAI_API_KEY until given to `codex login --with-api-key`."
        )


def _config(home: Path) -> dict[str, Any]:
    if not (text := read_text(home / "config.toml")):
        return {}
    import tomllib

    config = tomllib.loads(text)
    return config | table_at(config, "profiles", str(config.get("profile")))


def _judge_provider(
    findings: Findings, machine: Machine, home: Path, name: str, provider: dict[str, Any]
) -> None:
    variable = provider.get("env_key")
    if not isinstance(variable, str):
        if provider or name in _LOCAL_PROVIDERS or "bedrock" in name:
            findings.login = "present"
            findings.credentials = [Credential(billing="unknown", source=f"the provider {name}")]
    elif machine.env.get(variable) or read_dotenv(home / ".env").get(variable):
        findings.login = "present"
        findings.credentials = [Credential(billing="api_key", source=f"the key of the provider {name}")]
    else:
        findings.login = "missing"
        shown = variable if variable.isidentifier() and variable.isupper() else "the variable in `env_key`"
        findings.login_help = f"Set {shown}, which Codex's provider {name} needs."


def _saved_login(home: Path) -> Credential | None:
    if size_of(home / "auth.json") <= 2:
        return None
    auth = read_json(home / "auth.json")
    mode = str(auth.get("auth_mode") or "").lower()
    if mode.startswith("chatgpt") or (not mode and auth.get("tokens") and not auth.get("OPENAI_API_KEY")):
        return Credential(billing="subscription", source="the saved ChatGPT login")
    if auth.get("OPENAI_API_KEY"):
        return Credential(billing="api_key", source="the API key that Codex has saved")
    return Credential(billing="unknown", source="the login that Codex has saved")


def _limits(home: Path) -> Iterator[Limits]:
    # A resumed session stays in the folder of its first day, so more than the last week is looked at.
    days = sorted((home / "sessions").glob("*/*/*"), reverse=True)[:60]
    for session in newest_files(days, 5):
        for record in last_records(session, b'"rate_limits"', b"usage_limit"):
            payload = table_at(record, "payload")
            if record.get("type") != "event_msg" or not (read_at := as_time(record.get("timestamp"))):
                continue
            error = table_at(payload, "error")
            if "usage_limit" in str(error.get("codex_error_info")) and ONE_MODEL not in str(error):
                yield Limits(used_percent=100, read_at=read_at, spent=True)
            elif reading := _quota_in(table_at(payload, "rate_limits"), read_at):
                yield reading
                break


def _quota_in(limits: dict[str, Any], read_at: datetime) -> Limits | None:
    """Of the short window and the weekly one, the fuller that has not been reset yet."""
    if limits.get("limit_id") not in (None, "codex"):  # one model's own allowance
        return None
    windows = []
    for window in (table_at(limits, "primary"), table_at(limits, "secondary")):
        if isinstance(used := window.get("used_percent"), int | float):
            resets_at = as_time(window.get("resets_at"), in_seconds=True)
            if isinstance(seconds := window.get("resets_in_seconds"), int) and 0 <= seconds < 10**8:
                resets_at = resets_at or read_at + timedelta(seconds=seconds)
            windows.append((resets_at is None or resets_at > datetime.now(UTC), used, resets_at))
    if not windows:
        return None
    _, used, resets_at = max(windows, key=lambda window: (*window[:2], window[2] or read_at))
    credits = table_at(limits, "credits")
    goes_on = credits.get("has_credits") or credits.get("unlimited")
    return Limits(used_percent=used, resets_at=resets_at, read_at=read_at, spent=used >= 100 and not goes_on)
