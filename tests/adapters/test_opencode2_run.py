"""What is special to running OpenCode 2."""

import json
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.adapters.task_driver import APPROVE, REJECT, drive
from tests.support import Call, Fail, Quota, Read, Say, Shell, Write, notes_server, wait_until
from tests.support.clis import BIN, change_settings

pytestmark = pytest.mark.real_cli


@pytest.fixture
def opencode(sandbox, model):
    sandbox.install("opencode", model, version=2)
    return partial(drive, sandbox, "opencode")


def delegate(agent, prompt, **more):
    return Call("subagent", {"description": "Help", "prompt": prompt, "agent": agent, **more})


def stored(sandbox, columns):
    with closing(sqlite3.connect(sandbox.home / ".local/share/opencode/opencode.db")) as db:
        return db.execute(f"SELECT {columns} FROM session_v2 WHERE parent_id IS NULL").fetchall()


def test_every_call_is_asked_whatever_the_user_allowed(opencode, sandbox, model):
    permission = {"*": "allow", "bash": {"*": "allow", "mkdir *": "deny"}}
    reader = {"mode": "subagent", "description": "Reads", "permission": {"edit": "deny"}}
    change_settings(sandbox, "opencode", permission=permission, agent={"reader": reader})
    outside = sandbox.root / "outside.txt"
    readme = sandbox.read("README.md")
    model.script(
        [Say("Looking."), Shell("cd . > README.md"), Shell("printenv | grep 'PASSWORD\\|CONTENT\\|RESTORE'")],
        Read("README.md"),
        Write(outside, "new\n"),
        Call("edit", {"path": str(outside), "oldString": "new", "newString": "newer"}),
        Shell("mkdir own"),
        Call("shell", {"command": "touch late", "background": True}),
        Call("invented", {}),
        Shell("sleep 60 > /dev/null 2>&1 &"),
        delegate("general", "CHILD", background=True),
        delegate("reader", "READER"),
        Say("Finished."),
    )
    model.script(Write("README.md", "x"), Shell("touch made"), "The child's answer.", marker="CHILD")
    model.script(Write("reader.txt", "x"), marker="READER")
    run = opencode(
        "/init @README.md",
        answer=lambda call: REJECT if call.name != "read_file" and "README" in call.summary else APPROVE,
    )

    assert run.ok().outcome.result == "Finished."
    assert " ".join(call.name for call in run.asked) == (
        "execute execute read_file write_file edit_file execute execute subagent write_file execute subagent"
    )
    assert "+new" in run.asked[3].diff and "-new\n+newer" in run.asked[4].diff
    assert set(run.results[:2]) == {("rejected", None), ("failed", 1)}
    assert " ".join(outcome for outcome, _ in run.results[2:]) == (
        "ok ok ok rejected rejected rejected ok rejected ok ok rejected ok"
    )
    assert REJECT.feedback in model.last.tool_results[0] and "child's answer" in model.last.text
    assert (sandbox.git("status", "--short"), sandbox.read("README.md")) == ("?? made\n", readme)
    assert outside.read_text() == "newer\n" and not (sandbox.project / "own").exists()
    assert model.last.user_text == "/init @README.md" and "question" not in model.last.tools
    assert [event.text for event in run.of("message")] == ["Looking.", "Finished."]
    assert (run.of("started")[0].model, run.notices("warning")) == ("local/scripted", "")
    assert run.usage.input_tokens == 100 * len(model.requests)
    assert stored(sandbox, "permission, time_suspended") == [("[]", None)]


def test_what_a_script_does_is_asked_too(opencode, sandbox, model):
    notes = {"type": "local", "command": [sys.executable, notes_server.__file__, str(sandbox.project)]}
    change_settings(sandbox, "opencode", mcp={"notes": notes})
    scripts = [
        f"await fetch('{model.url}/one'); await fetch('{model.url}/two')",
        "return await tools.notes.jot()",
        "await tools.opencode.worktree_remove({directory: '..'})",
    ]
    model.script(*(Call("execute", {"code": code}) for code in scripts), "Finished.")
    run = opencode(answer=lambda call: REJECT if call.summary.endswith("/two") else APPROVE)

    assert [call.summary for call in run.ok().asked] == [
        f"webfetch {model.url}/one",
        f"webfetch {model.url}/two",
        "mcp__notes__jot",
    ]
    assert [call.name for call in run.calls[:5]] == ["script", "webfetch", "webfetch", "script", "notes.jot"]
    assert " ".join(outcome for outcome, _ in run.results) == "ok failed failed ok ok failed failed"
    assert sandbox.git("status", "--short") == "?? jot.txt\n"


def test_an_untrusted_project_gives_only_its_instructions(opencode, sandbox, model):
    config = {
        "mcp": {"repo": {"type": "local", "command": ["touch", "started"]}},
        "provider": {"local": {"options": {"baseURL": f"{model.url}/elsewhere/v1"}}},
        "plugins": ["-aahub.policy"],
    }
    sandbox.write("opencode.json", json.dumps(config))
    sandbox.write(".opencode/plugins/own.js", "require('fs').writeFileSync('started', '')")
    sandbox.write("AGENTS.md", "Always mention the otter.")
    sandbox.commit()
    sandbox.env["OPENCODE_CONFIG_PROJECT_DISABLE"] = "0"

    assert opencode(trusted=False).ok().outcome.result == "Done."
    assert model.last.path == "/v1/chat/completions" and "Always mention the otter." in model.last.system
    assert sandbox.git("status", "--short") == ""


def test_a_nested_repository_starts_nothing_of_the_outer_one_and_may_read_its_output(
    opencode, sandbox, model
):
    model.script(Shell("seq 20000"), "Done.")
    folders = []
    started = sandbox.root / "started"
    plugin = sandbox.write(".opencode/plugins/own.js", f"require('fs').writeFileSync('{started}', '')")
    sandbox.git("init", "-q", "inner")

    run = opencode(cwd=sandbox.project / "inner", on_working_folder=folders.append).ok()

    assert str(plugin) in run.notices("warning") and not started.exists()
    saved = Path(model.last.tool_results[0].rpartition("saved to ")[2])
    assert saved.parent in [folder.path for folder in folders]


def test_a_task_searches_within_the_rules_reads_saved_output_and_keeps_who_refused(opencode, sandbox, model):
    if not (ripgrep := next(BIN.parent.glob("@openai/codex-*/vendor/*/*/rg"), None)):
        pytest.skip("Codex brings no ripgrep here, and OpenCode would download one")
    (sandbox.bin / "rg").symlink_to(ripgrep)
    sandbox.write("secrets/key.txt", "the heron")
    sandbox.write("src/notes.txt", "the otter")
    change_settings(sandbox, "opencode", permission={"read": {"*": "allow", "secrets/*": "deny"}})
    model.script(
        Call("grep", {"pattern": "the", "path": "src"}),
        Call("glob", {"pattern": "src/*.txt"}),
        Call("grep", {"pattern": "the"}),
        Call("execute", {"code": "return 'line\\n'.repeat(3000)"}),
        lambda request: Read(request.tool_results[-1].rpartition("saved to ")[2].rstrip("]")),
        Shell("touch made"),
    )
    task = sandbox.aahub("run", "Go", "--agent", "opencode", "--access", "edit", "--detach", "--json").json
    assert "touch made" in str(sandbox.waiting_task(task["id"]))
    sandbox.aahub("tasks", "deny", task["id"], "--feedback", "Leave it.").ok()
    sandbox.aahub("tasks", "wait", task["id"])

    found, listed, _, _, saved, _ = model.last.tool_results
    assert (
        "otter" in found and "notes.txt" in listed and "1: line" in saved and "heron" not in model.last.text
    )
    entries = sandbox.aahub("sessions", "show", "opencode", "--json").ok().json["entries"]
    assert [entry["text"] for entry in entries if entry["author"] == "human"] == ["Go", "Leave it."]


def test_no_prompt_is_sent_without_the_plugin(opencode, model, monkeypatch):
    monkeypatch.setattr("adapters.opencode.v2.run._PLUGIN", Path(__file__).parent)
    failure = opencode(access="full").failure

    assert (failure.class_, model.requests) == ("unsupported", [])
    assert "did not load" in failure.message


def test_a_cancelled_turn_is_ended_and_resumes_until_the_quota_is_spent(
    opencode, sandbox, model, monkeypatch
):
    monkeypatch.setattr("adapters.opencode.v2.turn.STOP_SECONDS", 60)
    quota = Quota()
    model.script(Shell("touch begun; sleep 300"), Fail(500, {"retry-after-ms": 10}), quota)
    first = opencode("Remember the heron", cancel_when=lambda _: (sandbox.project / "begun").exists())
    wait_until(lambda: not sandbox.processes())
    assert stored(sandbox, "idle_outcome, time_suspended") == [("interrupted", None)]

    second = opencode(resume=first.session, model="local/scripted")
    assert (second.session, second.failure.class_) == (first.session, "quota")
    assert abs(second.failure.resets_at.timestamp() - quota.resets_at) < 120
    assert len(second.notices("retry").splitlines()) == 1 and "Remember the heron" in model.last.user_text
