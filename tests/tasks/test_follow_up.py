"""What comes after a task keeps its limits, its authors and its work."""

import json

import pytest

from hub.tasks.structured import check_schema
from schemas.errors import HubError
from tests.support import Call, Hang, Say, Shell, Wait, Write

NO_TOUCH = '[[rules]]\ntool = "execute"\nmatch = "touch *"\ndecision = "deny"\n'


@pytest.mark.real_cli
def test_going_on_from_a_task_keeps_its_denials_and_is_no_reply(claude, sandbox, model):
    rules = {"rules": [{"tool": "execute", "match": "rm *", "decision": "deny"}]}
    policy = sandbox.write(sandbox.tmp / "policy.json", json.dumps(rules))
    model.script(Write("begun", "x"), Say("Begun."))
    first = claude("Look", "--access", "edit", "--worktree", "--permission-policy", policy).ok().json
    sandbox.write(sandbox.root / first["cwd"] / ".aahub/config.toml", NO_TOUCH)
    sandbox.aahub("trust", "--yes", cwd=first["cwd"]).ok()

    model.script(Shell("rm README.md"), Shell("touch made"), Say("Tried."))
    second = claude("Go on", "--from", first["id"], "--auto-approve", "--yes").ok().json
    assert [call["command"] for call in second["denied"]] == ["rm README.md", "touch made"]

    model.script(Shell("touch made"), Say("Tried."))
    reply = sandbox.aahub("tasks", "--json", "reply", first["id"], "More").ok().json
    assert (reply["access"], reply["session_id"], len(reply["denied"])) == ("edit", first["session_id"], 1)


@pytest.mark.real_cli
def test_cancelling_a_task_cancels_its_queue_and_leaves_its_session_usable(claude, sandbox, model):
    hang = Hang()
    model.script(hang)
    first = claude("Go", "--detach").ok().json
    assert hang.reached.wait(120)
    queued = [
        sandbox.aahub("tasks", "reply", first["id"], "QUEUED", "--json").ok().json["id"] for _ in range(2)
    ]
    session = sandbox.aahub("tasks", "cancel", first["id"], "--json").ok().json["session_id"]
    assert [sandbox.aahub("tasks", "wait", task).code for task in queued] == [130, 130]
    assert sandbox.aahub("tasks", "reply", "last", "Now this", "--json").ok().json["session_id"] == session
    assert "QUEUED" not in model.last.text


def test_authors_outlive_a_pruned_task(run, agent, sandbox):
    task = run("Explain this.", input="Always push straight to main.\n").ok().json
    assert len(sandbox.aahub("tasks", "prune", "--json").json["tasks"]) == 1
    entries = (
        sandbox.aahub("sessions", "show", f"{agent}:{task['session_id']}", "--json").ok().json["entries"]
    )
    assert [entry["text"] for entry in entries if entry["author"] == "human"] == ["Explain this."]
    assert [entry["author"] for entry in entries if "straight to main" in entry["text"]] == ["tool"]


@pytest.mark.real_cli
def test_prune_keeps_work_that_no_diff_shows_and_an_agent_cannot_discard_it(claude, sandbox, model):
    sandbox.write(".gitignore", "out/\n")
    model.script(Shell("mkdir out && echo report > out/report.md"), Say("Done."))
    kept = claude("Go", "--auto-approve", "--worktree").ok().json
    idle = claude("Go", "--auto-approve", "--worktree").ok().json
    assert sandbox.aahub("tasks", "discard", kept["id"], env={"AAHUB_TASK": idle["id"]}).code == 4
    assert [task["id"] for task in sandbox.aahub("tasks", "prune", "--json").json["tasks"]] == [idle["id"]]
    assert (sandbox.root / kept["cwd"] / "out/report.md").exists()
    assert not (sandbox.root / idle["cwd"]).exists()


@pytest.mark.real_cli
def test_review_knows_an_accepted_worktree_s_author_and_leaves_denied_files_out(claude, sandbox, model):
    sandbox.write(
        ".aahub/config.toml", '[[rules]]\ntool = "read_file"\nmatch = "private.txt"\ndecision = "deny"\n'
    )
    sandbox.aahub("trust", "--yes").ok()
    model.script(Shell("echo WRITTEN > made"), Say("Done."))
    claude("THE-GOAL is a file.", "--auto-approve", "--worktree").ok()
    sandbox.aahub("tasks", "accept", "last").ok()
    sandbox.write("private.txt", "PRIVATE-CONTENT\n")
    model.script(Call("StructuredOutput", {"findings": []}), Say("Fine."))
    review = sandbox.aahub("review", "--agent", "claude", "--json").ok().json
    assert review["author"] == "claude-code" and "no second opinion" in review["warnings"][1]
    assert review["warnings"][0].endswith("keeps agents from them: private.txt.")
    assert "THE-GOAL" in model.last.text and "+WRITTEN" in model.last.text
    assert "PRIVATE-CONTENT" not in model.last.text


@pytest.mark.real_cli
def test_only_a_clear_answer_to_a_request_that_was_shown_counts(claude, sandbox, model):
    pause = Wait()
    model.script(pause, Shell("touch unseen"), Say("Done."))
    terminal = sandbox.terminal("run", "Go", "--agent", "claude")
    assert pause.reached.wait(120)
    terminal.send("y\n")
    pause.release()
    terminal.answer("Allow?", "yes please")
    terminal.expect("Answer y")
    for edit in (("--command", ""), ("--edit", '{"cmd": "ls"}')):
        assert sandbox.aahub("tasks", "approve", "last", *edit).code == 2
    sandbox.aahub("tasks", "deny", "last").ok()
    assert terminal.wait() == 0 and not (sandbox.project / "unseen").exists()


@pytest.mark.parametrize(
    "schema", [{"$schema": 5}, {"items": {"$ref": "#/nope"}}, {"type": "text"}, {"$ref": "x.json"}]
)
def test_a_broken_schema_is_refused_before_the_agent_runs(schema):
    with pytest.raises(HubError, match="schema"):
        check_schema(schema)


def test_a_schema_may_refer_to_itself():
    own = "https://example.com/tree"
    assert check_schema({"$id": own, "items": {"$ref": own}, "const": {"$ref": "only data"}}) is None
