import threading

import anyio
import pytest

from hub.store import tasks
from hub.tasks.ceiling import Ceiling
from hub.work import chat as chats
from schemas.errors import HubError
from schemas.policy import Decision
from schemas.task import TaskSpec
from tests.runtime.growth import assert_only_grows
from tests.runtime.test_loop import said
from tests.runtime.test_tools import edit
from tests.support import Shell, Write

TEXT = "".join(f"line {number}\r\n" for number in range(9))


def test_undo_keeps_what_the_user_did_since_and_tells_the_model(hub, model, sandbox):
    project = sandbox.project
    for name in ("plain", "apart", "clash", "deleted"):
        (project / name).write_bytes(TEXT.encode())

    def change(name, old, new):
        (project / name).write_bytes((project / name).read_bytes().replace(old, new))

    async def drive(conversation):
        model.script(Write("first", "1"), "Done.")
        await conversation.send(said("Begin"))
        model.script(
            [edit(name, "line 1", "agent") for name in ("plain", "apart", "clash", "deleted")],
            [edit("plain", "line 5", "again"), Write("new/deep/a", "a"), Write("new/b", "b")],
            [Write("adopted", "theirs"), Shell("ls"), Shell("mkdir made")],
        )
        await conversation.send(said("Edit"))
        change("apart", b"line 7", b"mine")
        change("clash", b"agent", b"mine")
        change("adopted", b"theirs", b"mine")
        (project / "deleted").unlink()
        assert conversation.undo() == [
            "Restored: plain",
            "Undone, with the later changes kept: apart",
            "Not undone: clash (later changes are in the way)",
            "Not undone: deleted (it was moved or deleted since)",
            "Removed: new/deep/a",
            "Removed: new/b",
            "Not undone: adopted (it was new, and has been changed since)",
            "Cannot be undone, if they changed anything:",
            "  mkdir made",
        ]
        assert conversation.undo() == ["Removed: first"] and not conversation.can_go_on

    hub.run("On", resume=hub.chat(drive).session_id)
    left = {path.name: path.read_bytes().decode() for path in project.iterdir() if path.is_file()}
    assert left.pop("README.md") and not (project / "new").exists()
    assert left == {
        "plain": TEXT,
        "apart": TEXT.replace("line 7", "mine"),
        "clash": TEXT.replace("line 1", "mine"),
        "adopted": "mine",
    }
    assert 'undid your edits for "Edit"' in model.last.user_text and "Removed: first" in model.last.user_text
    assert_only_grows(model.requests)


def test_access_changes_within_a_chat_but_not_past_its_ceiling(hub, model, sandbox, monkeypatch):
    asked = []

    async def ask(approval):
        asked.extend(approval.tool_call.paths)
        return Decision(decision="approve", always=True)

    spec = TaskSpec(prompt=[], cwd=str(sandbox.project), access="read")
    chat = chats.Chat(spec, on_event=hub.events.append, ask=ask, stop=threading.Event(), owns_process=False)

    async def listen():
        for level in ("ask", "full", "read", "edit"):
            chat.switch_access(level)
            model.script(Write(level, "x"), edit(level, "x", "y"))
            await chat.take_turn(said("Write"))
        monkeypatch.setattr(chats, "current_ceiling", lambda: Ceiling(access="edit"))
        with pytest.raises(HubError, match="only `edit`"):
            chat.switch_access("full")

    task = anyio.run(chat.run, listen)
    assert (task.error, asked, task.changed_files) == (None, ["ask"], ["ask", "edit", "full"])
    assert tasks.get(task.id).access == chat.spec.access == "edit"
    assert model.last.user_text.count("Access level:") == 3
    assert_only_grows(model.requests)
