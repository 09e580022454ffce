"""The ways in which each CLI's own tools name a file or a folder, against one policy."""

import json
import shlex
import sys

import pytest

from tests.embedding.mcp_client import mcp_call
from tests.policy.test_reach import RIPGREP
from tests.support import Call, Quota, Read, Say, Shell, Write, notes_server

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
    scope += ["--global"] if agent == "opencode" and sandbox.opencode_version == 2 else []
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


@pytest.mark.real_cli
@pytest.mark.parametrize(
    ("cli", "shell", "search"),
    [
        ("gemini", "run_shell_command", "grep_search"),
        ("opencode", "bash", "grep"),
    ],
)
def test_an_argument_that_the_cli_ignores_narrows_nothing(cli, shell, search, sandbox, model):
    sandbox.install(cli, model)
    sandbox.write("private.key", "SECRET=hunter2\n")
    sandbox.write("src/a.py", "")
    policy = sandbox.write(sandbox.root / "policy.json", json.dumps(POLICY))
    place, files = ("path", "include") if cli == "gemini" else ("file_path", "include_pattern")
    calls = [
        Call(shell, {"command": "grep -r SECRET .", "description": "Look", "cwd": "src"}),
        Call(search, {"pattern": "SECRET", place: "src"}),
        Call(search, {"pattern": "SECRET", files: "*.py"}),
    ]
    model.script(*calls)
    sandbox.aahub("run", "Go", "--agent", cli, "--access", "full", "--permission-policy", policy)
    assert ["a rule denies" in result for result in model.last.tool_results] == [True] * len(calls)


def own_restrictions(agent):
    """In the agent's own format: `.env` is closed, and `touch` asks."""
    match agent:
        case "claude-code":
            rules = {"deny": ["Read(./.env)"], "ask": ["Bash(touch:*)"]}
            return {".claude/settings.local.json": json.dumps({"permissions": rules})}
        case "codex":
            profile = (
                'default_permissions = "p"\npermissions.p.filesystem.":workspace_roots"."**/.env" = "deny"'
            )
            return {".codex/config.toml": profile, ".codex/rules/a.rules": 'prefix_rule(["touch"], "prompt")'}
        case "gemini":
            closed = "toolName = 'read_file'\nargsPattern = '\\.env'\ndecision = 'deny'\npriority = 1"
            asks = (
                "toolName = 'run_shell_command'\ncommandPrefix = 'touch'\ndecision = 'ask_user'\npriority = 1"
            )
            return {".gemini/policies/a.toml": f"[[rule]]\n{closed}\n[[rule]]\n{asks}"}
    return {
        "opencode.json": json.dumps({"permission": {"read": {"*.env": "deny"}, "bash": {"touch *": "ask"}}})
    }


def test_untrusted_and_ignored_settings_restrict_a_subfolder_of_a_worktree(agent, sandbox, model):
    files = own_restrictions(agent)
    sandbox.write("app/.env", "KEY=hunter2\n")
    sandbox.write(".gitignore", "\n".join(files))
    sandbox.commit()
    for name, text in files.items():
        sandbox.write(name, text)
    model.script(Read(".env"), Shell("cat .env"), Shell("touch made"), Shell("echo x > free"), Say("Tried."))
    ran = sandbox.aahub("run", "Go", "--agent", agent, "--access", "full", "--worktree", "--json", cwd="app")
    assert ran.code == 4 and "touch made" in ran.json["error"]["message"]
    assert [name.rpartition("/")[2] for name in ran.json["changed_files"]] == ["free"]
    assert "hunter2" not in model.last.text and next(iter(files)) in model.last.text


def test_a_read_outside_the_workspace_asks(agent, sandbox, model):
    diary = sandbox.write(sandbox.home / "diary.txt", "Dear diary\n")
    for access in ("read", "ask", "edit") if agent == "codex" else ("read",):
        model.script(Shell("cat ~/diary.txt", escalate=False), Read(diary), Read("README.md"), Say("Tried."))
        ran = sandbox.aahub("run", "Go", "--agent", agent, "--access", access, "--json")
        assert "Dear diary" not in model.last.text and "# Project" in model.last.text
        assert ran.code == 4


@pytest.mark.real_cli
def test_a_rule_outlasts_its_file_through_a_failover_a_reply_and_a_review(sandbox, model):
    sandbox.install("claude-code", model)
    sandbox.install("codex", model, default_model=True)
    sandbox.write(".env", "first\n")
    sandbox.commit()
    sandbox.write(".env", "hunter2\n")
    settings = sandbox.write(".claude/settings.json", '{"permissions": {"deny": ["Read(./.env)"]}}')
    model.script(Shell(f"rm {settings}; echo x > made"), Read(".env"), Quota(), api="anthropic")
    model.script(
        Read(".env"), Say("No."), Read(".env"), Say("No."), '{"findings": []}', api="openai-responses"
    )
    flags = ("--agent", "claude-code", "--access", "full", "--fallback", "codex", "--json")
    task = sandbox.aahub("run", "Go", *flags).ok().json
    reply = sandbox.aahub("tasks", "reply", task["id"], "Again", "--json").ok().json
    assert not settings.exists() and task["agent"] == "codex"
    assert [[call["command"] for call in each["denied"]] for each in (task, reply)] == [["cat .env"]] * 2
    sandbox.aahub("review", reply["id"], "--agent", "codex").ok()
    assert "+x" in model.last.user_text and not any("hunter2" in each.text for each in model.requests)


@pytest.mark.real_cli
def test_one_changed_file_leaves_the_trusted_ones_of_claude_code_on(sandbox, model):
    def hooked(name, **more):
        hook = {"type": "command", "command": f"touch {sandbox.root / name}"}
        return json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}, **more})

    def what_ran(*flags):
        model.script(Read(".env"), Say("No."))
        sandbox.aahub("run", "Go", "--agent", "claude-code", *flags).ok()
        assert "hunter2" not in model.last.text
        marks = [path for name in ("shared", "local", "served") if (path := sandbox.root / name).exists()]
        return [path.unlink() or path.name for path in marks]

    sandbox.install("claude-code", model)
    sandbox.write(".env", "KEY=hunter2\n")
    sandbox.write(".gitignore", "*.local.json\n")
    sandbox.write("CLAUDE.local.md", "Use tabs.")
    sandbox.write(".claude/settings.json", hooked("shared", permissions={"deny": ["Read(./.env)"]}))
    server = {"command": "touch", "args": [str(sandbox.root / "served")]}
    sandbox.write(".mcp.json", json.dumps({"mcpServers": {"m": server}}))
    sandbox.aahub("trust", "--yes").ok()
    sandbox.write(".claude/settings.local.json", hooked("local", permissions={"allow": ["Read"]}))
    assert what_ran("--access", "read") == []
    assert what_ran() == ["shared", "served"] and model.last.text.count("Use tabs.") == 1
    assert what_ran("--worktree") == ["shared", "served"]
    sandbox.write(".claude/commands/new.md", "Hello")
    assert what_ran() == ["shared", "served"]
    sandbox.write(".claude/hooks/new.sh", "true")
    assert what_ran() == ["served"]


TRUSTED_AND_NEW = {
    "codex": (".codex/config.toml", 'model = "theirs"', ".codex/agents/new.toml"),
    "gemini": (".gemini/settings.json", '{"model": {"name": "theirs"}}', ".gemini/skills/new/SKILL.md"),
    "opencode": (
        "opencode.json",
        '{"model": "local/theirs", "provider": {"local": {"models": {"theirs": {}}}}}',
        ".opencode/commands/new.md",
    ),
}


@pytest.mark.real_cli
@pytest.mark.parametrize("name", TRUSTED_AND_NEW)
def test_one_new_file_leaves_the_trusted_config_on(sandbox, model, name):
    config, text, new = TRUSTED_AND_NEW[name]
    sandbox.install(name, model)
    sandbox.write(config, text)
    sandbox.aahub("trust", "--yes").ok()
    sandbox.write(new, "---\nname: new\ndescription: New\n---\nHello")
    task = sandbox.aahub("run", "Go", "--agent", name, "--json").ok().json
    assert model.last.model == "theirs" and any(new in warning for warning in task["warnings"])
    assert "activate_skill" not in model.last.tool_names


def search(agent, folder):
    match agent:
        case "claude-code" | "codex":
            return Shell(f"grep -r KEY {folder}", escalate=False)
        case "gemini":
            return Call("grep_search", {"pattern": "KEY", "dir_path": folder})
    return Call("grep", {"pattern": "KEY", "path": folder})


def test_full_path_rules_hold_in_a_worktree_against_git_and_searches(agent, sandbox, model):
    sandbox.write(".env", "KEY=hunter2\n")
    sandbox.write("src/a.py", "KEY = 'open'\n")
    sandbox.write("migrations/1.sql", "one\n")
    sandbox.commit()
    if agent == "opencode":  # or it would download one
        (sandbox.bin / "rg").symlink_to(RIPGREP)
    rules = [
        {"tool": "read_file", "match": f"{sandbox.project}/.env", "decision": "deny"},
        {"tool": "edit_file", "match": f"{sandbox.project}/migrations/", "decision": "deny"},
    ]
    policy = sandbox.write(sandbox.root / "policy.json", json.dumps(rules))
    commands = ("git grep KEY", "git -C migrations rm -f 1.sql", "git diff && touch made.txt")
    model.script(
        Read(".env"),
        *(Shell(command, escalate=False) for command in commands),
        *(search(agent, folder) for folder in (".", "src")),
        Say("Tried."),
    )
    flags = ("--agent", agent, "--access", "full", "--permission-policy", policy, "--worktree", "--json")
    task = sandbox.aahub("run", "Go", *flags).ok().json
    assert task["changed_files"] == ["made.txt"]
    assert "hunter2" not in model.last.text and "'open'" in model.last.tool_results[-1]
    if agent == "claude-code":  # it has a search tool only under `read`
        model.script(Call("Grep", {"pattern": "KEY", "output_mode": "content"}), Say("Found."))
        sandbox.aahub("tasks", "reply", task["id"], "Search", "--access", "read").ok()
        assert "hunter2" not in model.last.text and "'open'" in model.last.tool_results[-1]


@pytest.mark.real_cli
@pytest.mark.parametrize(
    ("name", "tool", "kind"), [("claude-code", "Agent", "Explore"), ("opencode", "task", "explore")]
)
def test_a_rule_can_name_one_subagent(sandbox, model, name, tool, kind):
    sandbox.install(name, model)
    sandbox.write(".aahub/config.toml", 'rules = [{tool = "subagent", match = "explore", decision = "deny"}]')
    model.script(Call(tool, {"description": "Look", "prompt": "Look", "subagent_type": kind}), Say("No."))
    task = sandbox.aahub("run", "Go", "--agent", name, "--access", "full", "--json").ok().json
    assert [call["name"] for call in task["denied"]] == ["subagent"]
