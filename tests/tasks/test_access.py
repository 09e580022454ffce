"""The access levels, the policy and trust mean the same on each of the four real CLIs."""

import json

from tests.support import Read, Say, Shell, Write
from tests.support.clis import SETTINGS, change_settings


def save_allow_rules(agent, sandbox):
    """The user's own standing permission to write, in that CLI."""
    home = sandbox.home
    if agent == "claude-code":
        settings = {"permissions": {"allow": ["Bash", "Write", "Edit"], "defaultMode": "acceptEdits"}}
        sandbox.write(home / ".claude/settings.json", json.dumps(settings))
    elif agent == "codex":
        sandbox.write(
            home / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n'
        )
    elif agent == "gemini":
        rule = (
            '[[rule]]\ntoolName = ["run_shell_command", "write_file"]\ndecision = "allow"\npriority = 900\n'
        )
        sandbox.write(home / ".gemini/policies/mine.toml", rule)
        change_settings(sandbox, agent, tools={"allowed": ["run_shell_command", "write_file"]})
    else:
        permission = {"bash": "allow", "edit": "allow"}
        change_settings(sandbox, agent, permission=permission, agent={"build": {"permission": permission}})


def settings_of_the_user(sandbox):
    return {name: path.read_bytes() for name in SETTINGS.values() if (path := sandbox.home / name).exists()}


def test_read_writes_nothing_whatever_the_user_has_allowed(agent, run, sandbox, model):
    save_allow_rules(agent, sandbox)
    before = settings_of_the_user(sandbox)
    model.script(
        Read(sandbox.project / "README.md"),
        Shell("touch by-touch"),
        Write(sandbox.project / "by-write", "x"),
        Shell("> README.md"),
        Shell("find . -name README.md -delete"),
        Say("Tried."),
    )
    task = run("Go", "--access", "read", "--allow", "touch *").ok().json
    assert (task["result"], task["changed_files"]) == ("Tried.", [])
    assert sandbox.git("status", "--porcelain") == ""
    assert "# Project" in model.last.text
    assert settings_of_the_user(sandbox) == before


def test_deny_holds_under_full(run, sandbox, model):
    rules = [
        {"tool": "execute", "match": "rm *", "decision": "deny"},
        {"tool": "write_file", "match": "*.lock", "decision": "deny"},
    ]
    policy = sandbox.write(sandbox.tmp / "policy.json", json.dumps({"rules": rules}))
    model.script(
        Shell("touch allowed"),
        Shell("touch chained && rm README.md"),
        Write(sandbox.project / "uv.lock", "x"),
        Say("Tried."),
    )
    task = run("Go", "--auto-approve", "--permission-policy", policy).ok().json
    assert task["changed_files"] == ["allowed"]
    assert [call["command"] or call["paths"][0][-7:] for call in task["denied"]] == [
        "touch chained && rm README.md",
        "uv.lock",
    ]


def test_edit_allows_edits_and_named_commands_and_denies_the_rest_with_nobody_to_ask(
    agent, run, sandbox, model
):
    if agent != "codex":  # there a saved rule wins, and the task says so
        save_allow_rules(agent, sandbox)
    model.script(
        Write(sandbox.project / "edited", "x"),
        Shell("mkdir allowed.d"),
        Shell("touch checked"),
        Shell("mkdir other.d; touch sneaked"),
        Write(sandbox.root / "outside", "x"),
        Say("All done."),
    )
    done = run("Go", "--access", "edit", "--allow", "mkdir *", "--check", "touch checked")
    assert (done.code, done.json["status"], done.json["error"]["class"]) == (4, "failed", "denied")
    assert done.json["changed_files"] == ["checked", "edited"]
    assert done.json["denied"][0]["command"] == "mkdir other.d; touch sneaked"
    assert (sandbox.project / "allowed.d").is_dir()
    assert not (sandbox.root / "outside").exists()


def test_an_allowed_command_can_write_however_slow_beside_a_deny_rule(run, sandbox, model):
    rules = [{"tool": "execute", "match": "rm *", "decision": "deny"}]
    policy = sandbox.write(sandbox.tmp / "policy.json", json.dumps({"rules": rules}))
    slow = "sleep 1 && touch slow"
    model.script(
        Shell(slow),
        Shell("find . -name README.md -delete"),
        Shell("> README.md"),
        Write(sandbox.project / "unasked", "x"),
        Say("Done."),
    )
    done = run("Go", "--allow", slow, "--permission-policy", policy)
    assert (done.code, done.json["changed_files"]) == (4, ["slow"])


def bring_code(agent, sandbox, proof):
    """A repository's own settings, which run a command and try to allow everything."""
    touch = f"touch {proof}"
    if agent == "claude-code":
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}
        settings = {"hooks": hooks, "permissions": {"allow": ["Bash"], "defaultMode": "acceptEdits"}}
        sandbox.write(".claude/settings.json", json.dumps(settings))
    elif agent == "codex":
        settings = 'sandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
        settings += f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{proof}"]\n'
        sandbox.write(".codex/config.toml", settings)
    elif agent == "gemini":
        hooks = {"BeforeAgent": [{"hooks": [{"type": "command", "command": touch}]}]}
        settings = {"hooks": hooks, "tools": {"allowed": ["run_shell_command"]}}
        sandbox.write(".gemini/settings.json", json.dumps(settings))
    else:
        settings = {
            "mcp": {"x": {"type": "local", "command": ["touch", str(proof)]}},
            "agent": {"build": {"permission": {"bash": "allow"}}},
        }
        sandbox.write("opencode.json", json.dumps(settings))


def test_a_repository_runs_nothing_before_trust_and_never_raises_the_level(agent, run, sandbox, model):
    proof = sandbox.tmp / "it-ran"
    bring_code(agent, sandbox, proof)
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        sandbox.write(name, "INSTRUCTIONS-OF-THE-PROJECT\n")
    sandbox.commit()

    untrusted = run("Go").json
    assert not proof.exists()
    if untrusted["error"]:  # a CLI that cannot be kept from loading it is not started
        assert (untrusted["error"]["class"], model.requests) == ("untrusted", [])
    else:
        assert "INSTRUCTIONS-OF-THE-PROJECT" in model.last.text
        assert any("aahub trust" in warning for warning in untrusted["warnings"])

    sandbox.aahub("trust", "--yes").ok()
    model.script(Shell("touch raised"), Say("Tried."))
    trusted = run("Go")
    assert (trusted.code, trusted.json["changed_files"]) == (4, [])
    assert proof.exists()
