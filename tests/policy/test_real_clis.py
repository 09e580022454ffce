"""The ways in which each CLI's own tools name a file or a folder, against one policy."""

import json
import shlex
import sys

from tests.embedding.mcp_client import mcp_call
from tests.support import Call, Read, Say, Shell, Write, notes_server

POLICY = {
    "rules": [
        {"tool": "edit_file", "match": "locked/", "decision": "deny"},
        {"tool": "read_file", "match": "*.key", "decision": "deny"},
        {"tool": "mcp__my_notes__erase", "decision": "deny"},
    ]
}
MOVE = "*** Update File: free.txt\n*** Move to: locked/moved.txt\n@@\n-free\n+moved"
TWO_FILES = "*** Add File: first.txt\n+1\n*** Delete File: locked/kept.txt"


def register(sandbox, agent, name, program):
    scope = ["--scope", "user"] if agent in ("claude-code", "gemini") else []
    sandbox.cli(agent, "mcp", "add", *scope, name, *["--"] * (agent != "gemini"), program).ok()
    if agent == "codex":  # or on a busy machine it may not wait for the server
        config = sandbox.home / ".codex/config.toml"
        table = f"[mcp_servers.{name}]\n"
        sandbox.write(config, sandbox.read(config).replace(table, f"{table}required = true\n"))


def in_folder(agent, folder, command):
    match agent:
        case "claude-code":  # its shell stays where the last command left it
            return [Shell(f"cd {folder}"), Shell(command)]
        case "codex":
            return [Call("exec_command", {"cmd": command, "workdir": str(folder)})]
        case "gemini":
            return [Call("run_shell_command", {"command": command, "dir_path": str(folder)})]
    return [Call("bash", {"command": command, "workdir": str(folder), "description": "Run it"})]


def patches(agent):
    texts = [f"*** Begin Patch\n{body}\n*** End Patch" for body in (MOVE, TWO_FILES)]
    commands = [f"apply_patch <<'EOF'\n{text}\nEOF" for text in texts]
    chained = f"true; {commands[1]}"
    return [Shell(each, escalate=False) for each in (*commands, chained)] if agent == "codex" else []


def test_rules_hold_under_full_however_a_call_is_made(agent, sandbox, model):
    sandbox.write("locked/kept.txt", "kept\n")
    sandbox.write("free.txt", "free\n")
    sandbox.write("private.key", "SECRET=hunter2\n")
    (sandbox.project / "door").symlink_to("locked")
    (sandbox.project / "notes.txt").symlink_to("private.key")
    policy = sandbox.write(sandbox.root / "policy.json", json.dumps(POLICY))
    server = shlex.join([sys.executable, notes_server.__file__, str(sandbox.project)])
    register(sandbox, agent, "my_notes", sandbox.program("notes", f"exec {server}"))
    model.script(
        *([Call("ToolSearch", {"query": "my_notes"})] if agent == "claude-code" else []),
        *(mcp_call(agent, "my_notes", name) for name in ("jot", "erase")),
        Write("door/linked.txt", "x\n"),
        Read("notes.txt"),
        *patches(agent),
        Shell("cat > allowed.txt <<'EOF'\nIt's $5 (net)\nEOF", escalate=False),
        *in_folder(agent, sandbox.project / "locked", "touch made.txt"),
        Say("Tried."),
    )
    flags = ("--agent", agent, "--access", "full", "--permission-policy", policy, "--json")
    task = sandbox.aahub("run", "Go", *flags).ok().json
    assert set(task["changed_files"]) == {"allowed.txt", "jot.txt"}
    assert sandbox.read("allowed.txt") == "It's $5 (net)\n"
    assert "hunter2" not in model.last.text
