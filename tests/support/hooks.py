"""aahub's plugins in the real CLIs, as a user has them after `aahub setup`."""

import json
import subprocess

from tests.support import clis


def set_up(sandbox, *agents):
    """For CLIs that are installed in the sandbox. Codex's hooks get the user's trust too."""
    if "codex" in agents:
        allow_codex_plugins(sandbox)
    report = sandbox.aahub("setup", *agents, "--yes", "--json").ok().json
    if "codex" in agents:
        trust_codex_hooks(sandbox)
    return report


def allow_codex_plugins(sandbox):
    """As is its default, which other tests do without for speed."""
    path = sandbox.home / clis.SETTINGS["codex"]
    sandbox.write(path, sandbox.read(path).replace("plugins = false\n", ""))


def trust_codex_hooks(sandbox, env=None):
    """Send what Codex's own screen sends on "Trust all"."""
    server = sandbox.start("codex", "app-server", stdin=subprocess.PIPE, env=env)

    def request(method, params):
        print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
        return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]

    request("initialize", {"clientInfo": {"name": "test", "version": "1"}})
    hooks = request("hooks/list", {})["data"][0]["hooks"]
    trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
    request(
        "config/batchWrite",
        {"edits": [{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}]},
    )
    server.communicate()


def hook(sandbox, cli, event, *, env=None, **fields):
    """Call a hook as that CLI would, and return its reply."""
    payload = {"session_id": "s1", "cwd": str(sandbox.project), "hook_event_name": event, **fields}
    result = sandbox.aahub("hook", cli, input=json.dumps(payload), env=env).ok()
    assert not result.stderr, result
    return result.json if result.stdout.startswith("{") else result.stdout.strip()


def snapshot(folder):
    """Each file's content by its path, and None for each folder."""
    return {str(path): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}
