"""Which of a project's settings Claude Code loads itself, and what it is handed in their place."""

from collections.abc import Iterator
from pathlib import Path

from adapters.claude_code.native import config_folder
from adapters.claude_code.project import LOCAL_SETTINGS, SETTINGS
from adapters.protocol import AgentRequest
from adapters.settings.files import read_json, table_at
from adapters.settings.restrictions import merged, setting
from adapters.shapes import Json, as_dict, as_text, texts
from schemas.codec import to_json


def loads_shared_files(request: AgentRequest) -> bool:
    """Claude Code loads all of a project's shared files or none; only the local settings can be left out."""
    untrusted = request.untrusted_files
    return request.trusted or (bool(untrusted) and all(path.match(LOCAL_SETTINGS) for path in untrusted))


def settings(request: AgentRequest) -> Json:
    """An `ask` rule outranks every saved `allow` rule. Under `read`, even a hook must not write."""
    ours: Json = {"permissions": {"ask": ["*"]}}
    if denied := [entry for path in _settings_files(request) for entry in _denials(path)]:
        ours["permissions"]["deny"] = denied
    if servers := _disabled_servers(request):
        ours["disabledMcpjsonServers"] = servers
    return _trusted_settings(request) | ours | ({"disableAllHooks": True} if request.access == "read" else {})


def mcp_servers(request: AgentRequest) -> Json:
    """The servers of trusted `.mcp.json` files, where Claude Code does not load the project itself."""
    servers: Json = {}
    if request.access != "read" and not loads_shared_files(request):
        for path in (path for path in request.trusted_files if path.name == ".mcp.json"):
            servers |= _without_untrusted_paths(table_at(read_json(path), "mcpServers"), request)
    return {name: server for name, server in servers.items() if name not in _disabled_servers(request)}


def files_with_disabled_hooks(request: AgentRequest) -> list[Path]:
    """Under `read` no hook runs. These files have hooks that could otherwise refuse a call."""
    files = [config_folder(request.launch.env) / "settings.json", *_settings_files(request)]
    guards = [path for path in files if table_at(read_json(path), "hooks").get("PreToolUse")]
    return guards if request.access == "read" else []


def _settings_files(request: AgentRequest) -> list[Path]:
    return [path for path in (*request.trusted_files, *request.untrusted_files) if _is_settings(path)]


def _is_settings(path: Path) -> bool:
    return path.match(SETTINGS) or path.match(LOCAL_SETTINGS)


def _denials(path: Path) -> Iterator[str]:
    """Some, such as `Agent(model:opus)`, have no form as a rule of aahub's. `/x` would start elsewhere."""
    entries = texts(setting(read_json(path), "permissions", "deny"))
    return (entry for entry in entries if not entry.startswith(("Read(/", "Edit(/")))


def _disabled_servers(request: AgentRequest) -> list[str]:
    files = _settings_files(request)
    return [name for path in files for name in texts(read_json(path).get("disabledMcpjsonServers"))]


def _trusted_settings(request: AgentRequest) -> Json:
    """The trusted settings that it would skip. Their permissions are the policy's to judge."""
    copied: Json = {}
    if not loads_shared_files(request):
        for path in sorted(request.trusted_files, key=lambda path: path.match(LOCAL_SETTINGS)):
            if path == request.cwd / SETTINGS or path.match(LOCAL_SETTINGS):
                copied = as_dict(merged(copied, read_json(path)))
    if request.access == "read":  # one invalid value would void the whole file, and let the hooks run
        env = {name: value for name, value in table_at(copied, "env").items() if isinstance(value, str)}
        copied = {key: copied[key] for key in ("model", "apiKeyHelper") if as_text(copied.get(key))}
        copied["env"] = env
    if any(".claude/hooks/" in path.as_posix() for path in request.untrusted_files):
        copied.pop("hooks", None)
    return _without_untrusted_paths(copied, request)


def _without_untrusted_paths(table: Json, request: AgentRequest) -> Json:
    """The table without the entries that mention a folder of `.claude` that has an untrusted file."""
    names = (path.as_posix().rpartition("/.claude/")[2] for path in request.untrusted_files)
    folders = {f".claude/{name.partition('/')[0]}" for name in names if name.find("/") > 0}
    return {key: value for key, value in table.items() if not any(each in to_json(value) for each in folders)}
