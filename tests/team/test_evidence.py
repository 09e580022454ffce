import pytest

from hub.runtime.tools.todo_file import read_todos
from tests.runtime import long_chat
from tests.support import Call, Hang, Read, Shell, Write
from tests.team.helpers import child, children, said, spawn, until

BAD_EDIT = Call("edit_file", {"path": "README.md", "old_string": "nowhere to be found", "new_string": "b"})
CHECK = Shell("./pytest -q")


@pytest.mark.parametrize(
    ("steps", "state", "told"),
    [
        ([Write("ok", ""), CHECK], "done", "Files changed: ok. Last check: `./pytest -q` passed."),
        ([CHECK, Shell("ls")], "open", "T1 is not ticked: its last check failed. Files changed: none."),
        ([CHECK, Write("ok", ""), CHECK, Shell("grep absent ok")], "done", "-q` passed"),
        ([Read("README.md"), BAD_EDIT, Write("ok", "")], "open", "last write to README.md did not succeed"),
        ([Shell("echo x > absent/a.txt")], "open", "Not written: a.txt."),
        ([Write("README.md/a", "x"), Write("a", "x")], "done", "Files changed: a. Its reply"),
        (["I did it."], "open", "does not end with `DONE: T1`"),
        (["DONE: T2"], "open", "the reply names T2 instead"),
    ],
)
@pytest.mark.slow
def test_a_claim_is_set_beside_what_was_seen(hub, model, sandbox, steps, state, told):
    sandbox.write("TODO.md", "- [ ] T1. job\n")
    sandbox.write("pytest", "#!/bin/sh\ntest -e ok\n")
    (sandbox.project / "pytest").chmod(0o755)
    sandbox.commit()
    child(model, "T1: a", *steps, "DONE: T1")
    parent = model.script(spawn("coder", "T1: a"))
    hub.run(role="orchestrator")
    assert read_todos(sandbox.project)[0].state == state and told in parent.requests[-1].text


@pytest.mark.real_cli
def test_codex_is_not_believed_after_a_failed_write(hub, model, sandbox, inside):
    sandbox.install("codex", model)
    inside()
    sandbox.write("TODO.md", "- [ ] T2. job\n")
    child(model, "T2: a", Write("README.md/two.txt", "two\n"), "DONE: T2")
    parent = model.script(spawn("codex", "T2: a"))
    hub.run(role="orchestrator")
    assert read_todos(sandbox.project)[0].state == "open"
    assert "last write to two.txt did not succeed" in parent.requests[-1].text


def test_a_child_in_a_small_window_keeps_its_assignment_and_meets_its_budget(hub, model, sandbox):
    hub.use(window=8_000)
    hub.set("team.context_budget", 10_000)
    model.aside(long_chat.is_summary_request, "A summary.")
    sandbox.write("TODO.md", "- [ ] T1. job\n  accept: the otter swims\n")
    steps = [[f"Step {n}. " + "word " * 900, Call("grep", {"pattern": f"needle{n}"})] for n in range(10)]
    coder = model.script(*steps, "DONE: T1", marker="You are a subagent")
    model.script(spawn("coder", "T1: feed the otter"))
    hub.run(role="orchestrator")
    last = coder.requests[-1].text
    assert "aahub compacted" in last and read_todos(sandbox.project)[0].state == "done"
    assert [last.count(part) for part in ("feed the otter", "the otter swims", "`DONE: T1`")] == [1, 1, 1]
    assert any("[Context budget" in request.text for request in coder.requests)
    asked = next(filter(long_chat.is_summary_request, model.all_requests)).text
    assert "pattern='needle0'" in asked and "keeps those later steps" in asked and "<later-calls>" in asked


def test_a_cli_does_not_wait_for_the_local_model(hub, model, sandbox):
    sandbox.program("codex", "exit 1")
    child(model, "Local", Call("ls"), hang := Hang())
    parent = model.script([spawn("coder", "Local"), spawn("coder", "Next"), spawn("codex", "Other")])

    async def drive(conversation):
        await conversation.send(said("Go"))
        await until(lambda: hang.reached.is_set() and not children()["codex#1"].is_live)
        await conversation.send(said("Well?"))

    hub.chat(drive, role="orchestrator")
    assert "coder#1 running: Local (now: ls .), context " in parent.requests[-1].text
    assert "coder#2 queued" in parent.requests[-1].texts("user")[-1]
