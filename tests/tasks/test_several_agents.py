"""Failover, going back, second opinions and comparisons, with the real CLIs."""

import json
import shlex

import pytest

from tests.support import Fail, Hang, Quota, Say, Shell, Write

pytestmark = pytest.mark.real_cli

RULE = "we use pnpm here, so can you not touch the lock file?"


def test_a_codex_session_is_handed_to_claude_code(sandbox, model):
    for agent in ("codex", "claude-code"):
        sandbox.install(agent, model)
    model.script(
        Say("I would start with the exporter."), Write(sandbox.project / "export.py", "pass\n"), Say("Done.")
    )
    sandbox.bare("codex", f"Add a CSV export. {RULE}").ok()

    states = {
        status["id"]: status["state"] for status in sandbox.aahub("agents", "--json").ok().json["agents"]
    }
    assert (states["codex"], states["gemini"]) == ("available", "blocked")
    assert RULE in sandbox.aahub("brief").ok().stdout
    command = ("run", "--from", "codex", "--agent", "claude-code", "--access", "edit")
    unreviewed = sandbox.aahub(*command)
    assert unreviewed.code == 2 and "--yes" in unreviewed.stderr
    assert sandbox.aahub(*command, "--yes").ok().stdout == "Done.\n"
    assert model.last.api == "anthropic" and RULE in model.last.user_text
    assert sandbox.read("export.py") == "pass\n"


def test_quota_then_failover_then_review_then_the_way_back(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    for agent in ("codex", "gemini"):
        sandbox.install(agent, model)
    sandbox.aahub("agents").ok()
    half, rest = sandbox.project / "first_half.py", sandbox.project / "second_half.py"
    model.script(
        Write(half, "FIRST = 1\n"),
        [Say("CLAUDE-THINKS the rest is easy."), Shell("ls")],
        Quota(times=1),
        Say("Back."),
        api="anthropic",
    )
    model.script(
        Write(rest, "SECOND = 2\n"), Say("CODEX-CONCLUDES that it is flawless."), api="openai-responses"
    )
    finding = {"file": "second_half.py", "line": 1, "severity": "high", "text": "SECOND is unused."}
    model.script(Write(rest, "ruined\n"), Say(json.dumps({"findings": [finding]})), api="google")

    flags = ("--agent", "claude-code", "--access", "edit", "--fallback", "opencode,codex", "--json")
    finished = sandbox.aahub("run", f"Write both halves. {RULE}", *flags).ok().json
    assert (finished["agent"], finished["access"], finished["changed_files"]) == (
        "codex",
        "edit",
        [rest.name],
    )
    assert RULE in model.last.user_text and half.name in model.last.user_text
    first = sandbox.aahub("tasks", "show", finished["previous"], "--json").json
    assert (first["error"]["class"], first["next"]) == ("quota", finished["id"])
    assert any("`opencode` was skipped" in warning for warning in first["warnings"])
    assert sandbox.aahub("tasks", "wait", first["id"], "--json").ok().json["id"] == finished["id"]

    review = sandbox.aahub("review", "--json").ok().json
    assert (review["agent"], review["author"], review["findings"]) == ("gemini", "codex", [finding])
    assert "+SECOND = 2" in model.last.user_text and RULE in model.last.user_text
    assert "CODEX-CONCLUDES" not in model.last.text and "CLAUDE-THINKS" not in model.last.text
    assert rest.read_text() == "SECOND = 2\n"

    back = (
        sandbox.aahub("run", "--from", finished["id"], "--agent", "claude-code", "--yes", "--json").ok().json
    )
    assert (back["session_id"], back["result"]) == (first["session_id"], "Back.")
    assert "CODEX-CONCLUDES" in back["prompt"] and "CLAUDE-THINKS" not in back["prompt"]
    assert "CLAUDE-THINKS" in model.last.text


def test_without_a_fallback_the_error_gives_the_command(sandbox, model):
    for agent in ("claude-code", "codex"):
        sandbox.install(agent, model)
    sandbox.aahub("agents").ok()
    model.script(Fail(401), api="anthropic")
    failed = sandbox.aahub(
        "run", f"Go. {RULE}", "--agent", "claude", "--access", "edit", "--worktree", "--json"
    ).json
    assert {request.api for request in model.requests} == {"anthropic"}
    _, *command = shlex.split(failed["error"]["recovery"].partition("another agent now: ")[2])
    task = sandbox.aahub(*command, "--json").ok().json
    assert (task["agent"], task["access"], task["worktree"]) == ("codex", "edit", failed["worktree"])
    assert RULE in model.last.user_text


def test_wait_resumes_the_same_session_once_after_the_reset(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    model.script(Quota.ending_soon, Quota())
    task = sandbox.aahub("run", "Go", "--agent", "claude", "--fallback", "wait,wait", "--json").json
    earlier = sandbox.aahub("tasks", "show", task["previous"], "--json").json
    assert (task["error"]["class"], task["next"], earlier["previous"]) == ("quota", None, None)
    assert task["session_id"] == earlier["session_id"]
    assert task["ended_at"] > earlier["error"]["resets_at"]


def test_two_writers_in_one_folder_are_warned(claude, sandbox, model):
    hang = Hang()
    model.script(hang)
    other = claude("Go", "--access", "edit", "--detach").ok().json
    assert hang.reached.wait(120)
    assert [other["id"] in warning for warning in claude("Go", "--access", "edit").ok().json["warnings"]] == [
        True
    ]
    assert claude("Go", "--access", "read").ok().json["warnings"] == []
    assert claude("Go", "--access", "edit", "--worktree").ok().json["warnings"] == []


def test_a_worktree_task_works_apart_until_it_is_accepted(agent, run, sandbox, model):
    sandbox.write(".gitignore", ".env\nbuilt\n")
    sandbox.write(".worktreeinclude", ".env\n")
    sandbox.write("app/kept.txt", "kept\n")
    sandbox.commit()
    sandbox.write(".env", "from-env\n")
    sandbox.write("app/uncommitted.txt", "from-disk\n")
    sandbox.aahub("trust", "defaults", "--setup", "echo from-setup > built").ok()
    model.script(Shell("cat uncommitted.txt ../.env ../built > seen.txt && rm kept.txt"), Say("Done."))
    task = run("Go", "--auto-approve", "--worktree", "--check", "test -s seen.txt", cwd="app").ok().json
    assert task["changed_files"] == ["kept.txt", "seen.txt"]
    assert (sandbox.project / "app/kept.txt").exists()

    assert sandbox.aahub("tasks", "prune", "--json").json["tasks"] == []
    assert sandbox.aahub("tasks", "diff", "last", "--json").json["files"] == ["app/kept.txt", "app/seen.txt"]
    assert sandbox.aahub("tasks", "accept", "last", "--json").ok().json["worktree"]["state"] == "accepted"
    assert sandbox.read("app/seen.txt") == "from-disk\nfrom-env\nfrom-setup\n"
    assert not (sandbox.project / "app/kept.txt").exists()
    assert len(sandbox.aahub("tasks", "prune", "--json").json["tasks"]) == 1


def test_compare_runs_each_agent_in_its_own_worktree_under_the_cap(sandbox, model):
    for agent in ("claude-code", "codex"):
        sandbox.install(agent, model)
    model.script(Shell("echo right > answer"), Say("Mine."), api="anthropic")
    model.script(Shell("printf 'a\\nb\\n' > answer"), Say("Mine."), api="openai-responses")
    flags = ("--agent", "claude", "--agent", "codex", "--auto-approve", "--check", "grep right answer")
    table = sandbox.aahub("compare", "Answer", *flags, "--parallel", 1).ok().stdout
    header, claude, codex = (line.split() for line in table.splitlines())
    assert header == ["Agent", "Task", "Status", "Check", "Diff", "Time", "Tokens"]
    assert claude[2:8] == ["succeeded", "passed", "1", "file(s)", "+1", "-0"]
    assert codex[2:9] == ["failed", "(check_failed)", "failed", "1", "file(s)", "+2", "-0"]
    assert [request.api for request in model.requests] == ["anthropic"] * 2 + ["openai-responses"] * 2
    assert sandbox.git("status", "--porcelain") == ""
    sandbox.aahub("tasks", "discard", codex[1]).ok()
    assert "+right" in sandbox.aahub("tasks", "diff", claude[1]).ok().stdout
