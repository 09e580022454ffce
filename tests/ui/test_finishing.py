"""Reading a task's work, having it reviewed or done again by others, and taking it."""

import asyncio
import json

import pytest

from hub.tasks.control import list_tasks
from hub.tasks.runner import run_task
from hub.ui.launching import typed
from hub.ui.task_forms import image_paths
from schemas.task import TaskSpec
from tests.support import Say, Shell, Write
from tests.ui.driver import dashboard

pytestmark = pytest.mark.anyio


@pytest.fixture
def worked(box, model):
    async def run(command):
        model.script(Shell(command))
        spec = TaskSpec(
            prompt=typed("Do it"), cwd=str(box.project), agent="hub", access="full", worktree=True
        )
        return await asyncio.to_thread(asyncio.run, run_task(spec))

    return run


@pytest.mark.slow
@pytest.mark.posix("a shell and a link")
async def test_each_file_has_its_own_diff_and_the_marked_ones_are_committed(box, worked, monkeypatch):
    for name in ("link", "old", "sub/keep"):
        box.write(name, f"{name} text\n")
    box.commit()
    await worked(
        r"echo 'diff --git [red]a' > '[b]é.txt'; printf '\0\1' > bin; rm link; ln -s sub link; mv old new;"
        "echo top > z; echo deep > sub/z"
    )
    monkeypatch.chdir(box.project / "sub")
    async with dashboard("inbox") as user:
        await user.see("d Diff")
        await user.press("enter")
        await user.see("Files (6)", "[b]é.txt", "+diff --git [red]a", "old → new")
        for shown in ("A binary file.", "+sub", "rename to new", "+deep", "+top"):
            assert shown not in user.text
            await user.press("down")
            await user.see(shown)
        await user.press("space")
        await user.see("1 marked", "a Accept the marked")
        await user.press("a")
        await user.see("part of the work", "+1 -0 in 1 file(s)")
        await user.press("c")
        await user.submit(message="Only z")
        await user.see("Files (5)", "a Accept all")
        assert box.git("show", "--name-only", "--format=%s") == "Only z\n\nz\n"
        await user.press("x")
        await user.see("Discard the work")
        await user.press("y")
        await user.see("Nothing needs you.")
        await user.press("3")
        await user.see("u Undo")
        await user.press("u")
        await user.see("Undo for")
        await user.press("y")
        await user.see("a Accept")
    assert not (box.project / "sub/z").exists()


@pytest.mark.slow
async def test_a_conflict_is_handed_back_or_applied_with_markers(box, model, worked, threaded):
    async def accept_after(mine):
        box.write("README.md", mine)
        await user.see("a Accept")
        await user.press("a")
        await user.see("to your files?")
        await user.press("y")
        await user.see("conflicts with your own changes")
        assert box.read("README.md") == mine

    await worked("echo theirs > README.md")
    model.script(Shell("echo both > README.md"), Say("Merged them."))
    async with dashboard("tasks") as user:
        await accept_after("mine\n")
        await user.press("enter")
        await user.see("Merged them.", "2 turns")
        await accept_after("mine again\n")
        await user.see("Apply it with conflict markers")
        await user.press("down", "enter")
        await user.see("work of yours", "over mine")
        await user.press("down", "enter")
        await user.see("worktree accepted")
    assert all(part in box.read("README.md") for part in ("<<<<<<<", "both", "mine again"))


@pytest.mark.slow
async def test_work_is_reviewed_then_compared_and_the_winner_drops_the_rest(box, model, worked, threaded):
    await worked("echo first > a.txt")
    finding = {"file": "a.txt", "line": 1, "severity": "high", "text": "It is [b]wrong."}
    model.script(Say(json.dumps({"findings": [finding]})), marker="the locking")
    async with dashboard("tasks", (120, 36)) as user:
        await user.see("v Review")
        await user.press("v")
        await user.submit(focus="the locking", agent="hub")
        await user.see("a.txt:1: high: It is [b]wrong.", "Review: the locking")
        assert "+first" in model.last.text
        model.default = lambda request: (
            Say("Wrote.") if request.tool_results else Write("b.txt", request.model)
        )
        await user.press("down", "m")
        await user.fill()
        assert user.app.screen.values["prompt"] == "Do it"
        await user.submit(agents="hub")
        await user.see("needs two agents")
        await user.submit(agents="hub:one, hub:two", access="edit")
        await user.until(lambda: user.text.count("± Do it") == 3, "both worktrees")
        await user.see("a Accept")
        await user.press("a")
        await user.see("to your files?")
        await user.press("y")
        await user.see("Discard the rest of the comparison?")
        await user.press("y")
        await user.until(lambda: user.text.count("± Do it") == 1)
    assert box.read("b.txt") == "two"
    assert [each.worktree.state for each in list_tasks() if each.worktree] == [
        "accepted",
        "discarded",
        "open",
    ]


@pytest.mark.posix("backslashes as escapes")
def test_images_are_taken_as_typed_or_as_a_terminal_drops_them(tmp_path):
    (one := tmp_path / "it's a shot.png").touch()
    assert image_paths(f" {one} ") == [str(one)] and image_paths(" ") == []
    assert image_paths(r"a\ b.png 'c d.png' e.png") == ["a b.png", "c d.png", "e.png"]
    assert len(image_paths("shot.png " * 50)) == 50
