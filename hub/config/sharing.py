"""The safe part of the settings: what may be shown to a model, exported and imported.

It is an allow-list, so a new setting stays private until it is named here. Nothing in it can run a
command, point at a program or a server, widen access, or change who pays.
"""

from pathlib import Path
from typing import Any

from hub.config.agent_names import agent_id
from hub.config.keys import Key, SettingError, canonical, leaves, nested
from hub.config.secrets import data_without_secrets
from hub.config.settings import Settings, load_settings, parse_toml, read_config, validate
from schemas.codec import parse_json
from schemas.errors import HubError

SAFE_KEYS = {
    *("default_agent", "agent_order", "review_before_start", "keep_session_refs", "probe_timeout"),
    *("agents.*.enabled", "agents.*.connection", "tasks.max_parallel", "tasks.max_depth"),
    *("model", "thinking", "max_steps", "model_retries", "agents.*.model", "agents.*.effort"),
    *("tools.max_file_bytes", "tools.max_output_bytes", "tools.execute_timeout"),
    *("compaction.enabled", "compaction.reserve_tokens", "compaction.keep_recent_tokens"),
    *("compaction.keep_tool_results", "compaction.instructions"),
    *("team.max_running", "team.context_budget"),
}


def is_safe(key: Key) -> bool:
    return ".".join((key[0], "*", key[2]) if len(key) == 3 else key) in SAFE_KEYS


def shown_settings(*, defaults: bool = True) -> dict[str, Any]:
    """All the settings, with anything that looks like a secret masked."""
    data = load_settings().model_dump(exclude_none=True, exclude_unset=not defaults)
    return nested((key, data_without_secrets(value)) for key, value in leaves(data))


def shown_value(key: str) -> Any:
    """One setting or table, with its default where the file leaves it out."""
    from hub.config.editing import resolve_key

    names, _ = resolve_key(key)
    settings = load_settings()
    value: Any = shown_settings()
    if names[0] == "agents" and len(names) > 1 and names[1] not in settings.agents:
        validate({"agents": {names[1]: {}}})  # names a mistyped agent
        value = {"agents": {names[1]: settings.agent(names[1]).model_dump(exclude_none=True)}}
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def safe_settings(*, defaults: bool = True) -> dict[str, Any]:
    """Without `defaults`, only what the file sets."""
    return nested(item for item in leaves(shown_settings(defaults=defaults)) if is_safe(item[0]))


def read_import(path: Path) -> tuple[dict[Key, Any], dict[Key, str]]:
    """The changes that a TOML or JSON file asks for, and the keys that are left out, each with why."""
    text = read_config(path)
    data = _parse_json(text, path) if text.lstrip().startswith("{") else parse_toml(text, path)
    here = load_settings().agents
    changes: dict[Key, Any] = {}
    skipped = {}
    try:
        for key, value in leaves(canonical(data, Settings)):
            if key == ("agent_order",) and isinstance(value, list):
                value = [name for name in value if not isinstance(name, str) or agent_id(name, here)]
            agent = value if key == ("default_agent",) else key[1] if len(key) == 3 else None
            if not is_safe(key):
                skipped[key] = "it is not in the safe part. Set it yourself with `aahub config set`."
            elif isinstance(agent, str) and not agent_id(agent, here):
                skipped[key] = "there is no such agent here."
            elif value is not None:
                changes[key] = value
        added = {("agents", name, "command"): table.command for name, table in here.items() if table.command}
        accounts = {("agents", name, "like"): table.like for name, table in here.items() if table.like}
        validate(nested((added | accounts | changes).items()))
    except SettingError as error:
        raise error.in_file(path, text) from None
    except RecursionError:
        raise HubError(f"{path} is nested too deeply.", recovery="Nothing was changed.") from None
    return changes, skipped


def _parse_json(text: str, path: Path) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise HubError(f"{path} is not valid JSON: {error}.", recovery="Nothing was changed.") from None
