"""Which task `last` is, and what becomes of a worktree that holds no work."""

from pathlib import Path

import pytest

from hub.sessions import task_refs
from hub.tasks.control import get_task
from hub.tasks.worktrees import lifecycle
from schemas.errors import HubError
from tests.support import Call, Say, Shell
from tests.worktrees.rig import ended_task, worktree_task

pytestmark = pytest.mark.slow
LOOKING = (task_refs.LOOK, task_refs.READ_WORK, task_refs.DIFF)
CHANGING = (task_refs.CLOSE, task_refs.UNDO, task_refs.GO_ON, task_refs.ANSWER, task_refs.CANCEL)


def test_last_takes_another_project_s_task_only_to_look(box):
    other = box.root / "other"
    box.git("clone", "-q", box.project, other)
    task, path = worktree_task(other)
    assert [get_task("last", purpose).id for purpose in LOOKING] == [task.id] * 3
    for purpose in CHANGING:
        with pytest.raises(HubError, match="This project has no task"):
            get_task("last", purpose)
    assert box.aahub("tasks", "discard", "last").code == 2 and path.exists()


def test_last_is_this_project_s_newest_that_the_command_applies_to(box):
    closed, _ = worktree_task(box.project)
    lifecycle.discard(closed)
    opened, _ = worktree_task(box.project)
    plain = ended_task(box.project / "src")
    for kind in ("review", "check"):
        ended_task(box.project, kind=kind)
    ended_task(box.project, parent=plain.id)
    ended_task(box.home)
    expected = {task_refs.DIFF: opened, task_refs.CLOSE: opened, task_refs.UNDO: closed}
    for purpose in (*LOOKING, *CHANGING):
        assert get_task("last", purpose).id == expected.get(purpose, plain).id


@pytest.mark.real_cli
def test_an_empty_worktree_goes_and_its_task_can_still_be_gone_on_with(box, model):
    box.install("claude-code", model)
    box.aahub("trust", "defaults", "--setup", "mkdir build && echo ready > build/setup").ok()
    run = ("run", "Look", "--agent", "claude", "--worktree", "--auto-approve", "--json")
    model.script(Shell("mkdir __pycache__ && touch __pycache__/a.pyc"), Say("Nothing to do."))
    first = box.aahub(*run).ok().json
    assert first["worktree"]["empty"] and not any(box.aahub_home.glob("worktrees*/*"))
    assert box.git("worktree", "list").count("\n") == 1 and box.git("for-each-ref", "refs/aahub") == ""
    assert box.aahub("tasks", "diff", "last", "--json").ok().json["files"] == []
    assert "nothing was applied" in box.aahub("tasks", "accept", "last").ok().stdout
    for command in ("undo", "discard", "undo"):
        box.aahub("tasks", command, "last").ok()

    box.write("mine", "USERS-OWN\n")
    model.script(Shell("cat build/setup mine > made"), Say("Made."))
    reply = box.aahub("tasks", "reply", "last", "Now work", "--json").ok().json
    assert reply["session_id"] == first["session_id"] and Path(reply["cwd"], "made").exists()
    model.script(Call("StructuredOutput", {"findings": []}), Say("Fine."))
    box.aahub("review", "last", "--agent", "claude").ok()
    assert "b/made" in model.last.text and "b/mine" not in model.last.text
    assert box.aahub("tasks", "accept", first["id"]).ok().stderr == ""
    assert box.read("made") == "ready\nUSERS-OWN\n"
    assert box.aahub("tasks", "show", reply["id"], "--json").json["worktree"]["state"] == "accepted"


@pytest.mark.real_cli
def test_a_check_that_misses_the_users_packages_says_why_and_how_to_mend_it(box, model):
    box.install("claude-code", model)
    box.write(".git/info/exclude", "node_modules\n")
    box.write("node_modules/pad/index.js", "")
    box.write("pad.test.js", 'require("node:test")("pads", () => require("pad"))')
    run = ("run", "Look", "--agent", "claude", "--worktree", "--check", "node --test", "--json")
    task = box.aahub(*run).json
    assert "Cannot find module 'pad'" in task["error"]["message"]  # which is far from the last lines
    [warning] = task["warnings"]
    assert "lacks your node_modules" in warning and "aahub trust defaults --setup" in warning

    box.aahub("trust", "defaults", "--setup", f"cp -r {box.project}/node_modules .").ok()
    assert box.aahub(*run).ok().json["warnings"] == []


def test_a_resumed_chat_stays_apart_though_its_empty_worktree_has_gone(box, model):
    box.install("hub", model)
    model.script(Say("Hello."), Shell("echo chat > made"), Say("Made."))
    first = box.aahub("chat", "--worktree", "-p", "Hi", "--json").ok().json
    assert first["worktree"]["empty"]
    box.aahub("chat", "--resume", first["session_id"], "--auto-approve", "-p", "Work").ok()
    assert not (box.project / "made").exists()
    box.aahub("tasks", "accept", "last").ok()
    assert box.read("made") == "chat\n"


def test_prune_gives_the_space_back(box):
    for _ in range(40):
        ended_task(box.project, check="x" * 100_000)
    assert box.aahub("tasks", "prune").ok().stdout == "Removed 40 ended task(s).\n"
    assert sum(file.stat().st_size for file in box.aahub_home.glob("aahub.db*")) < 500_000
