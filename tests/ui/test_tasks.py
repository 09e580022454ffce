import asyncio
import os
from pathlib import Path

import pytest

from hub.config.settings import load_settings
from hub.store import tasks as store
from hub.tasks.control import get_task, list_tasks, wait_for
from hub.tasks.runner import run_task
from hub.ui.feed import KEPT, Feed
from hub.ui.launching import typed
from hub.ui.task_rows import as_tree
from hub.wording.tasks import short_count
from schemas import events
from schemas.policy import Approval
from schemas.task import TaskSpec
from schemas.tools import ToolCall
from scripts.screenshot import made_up_tasks, task
from tests.support import Hang, Say, Shell, Write
from tests.tasks.test_reviewer import LEAK, PRINTED
from tests.ui.driver import HOSTILE, HOSTILE_SHOWN, dashboard
from tests.worktrees.rig import ended_task

pytestmark = pytest.mark.anyio


async def start(user, **values):
    await user.click("+ New")
    await user.submit(**values)


@pytest.mark.slow
async def test_requests_are_approved_edited_and_denied_and_a_reply_follows(box, model, threaded):
    model.script(
        Write("a.txt", "[b]alpha\n"),
        Shell("touch b"),
        Shell("touch c #\x1b[2K"),
        Say(HOSTILE),
        Say("Replied."),
    )
    async with dashboard("tasks") as user:
        await start(user, prompt=" ")
        await user.see("The prompt is empty")
        await user.submit(prompt=HOSTILE)
        await user.see("+[b]alpha", "1 waiting")
        await user.click("y Approve")
        await user.see("The agent asks to run", "touch b")
        await user.click("e Edit call")
        await user.submit(call="touch edited")
        await user.see("touch c #\\x1b[2K", "n Deny")
        await user.press("n")
        await user.fill()
        await user.press(*"not that", "enter")
        await user.see("✓ succeeded", "denied by the user: not that", "context", "tokens 400 in, 40 out")
        await user.until(lambda: user.text.count(HOSTILE_SHOWN) >= 3, "row, title and message")
        await user.press("d")
        await user.see("Uncommitted now", "+[b]alpha")
        await user.press("escape", "r")
        await user.submit(prompt="And now?")
        await user.see("› And now?", "Replied.", "2 turns", "tokens 500 in")
        assert user.app.screen.rows.option_count == 1
        await user.press("r")
        review = ended_task(box.project, kind="review")
        review.structured = {"findings": [LEAK]}
        store.save(review)
        await user.submit(prompt=f"Fix {PRINTED}")
        await user.until(lambda: store.newest(1)[0].previous and not store.live(), "the reply's end")
        assert [part.author for part in store.spec_of(store.newest(1)[0].id).prompt] == ["human", "reviewer"]
    assert {file.name for file in box.project.iterdir()} == {".git", "README.md", "a.txt", "edited"}
    assert "not that" in model.last.text and "And now?" in model.last.user_text


@pytest.mark.slow
async def test_one_worktree_is_discarded_and_another_is_read_and_accepted(box, model):
    async def run(name):
        model.script(Write(name, "fresh\n"))
        spec = TaskSpec(prompt=typed(name), cwd=str(box.project), agent="hub", access="edit", worktree=True)
        return await asyncio.to_thread(asyncio.run, run_task(spec))

    await run("new.txt")
    unwanted = Path((await run("unwanted.txt")).worktree.path)
    async with dashboard("tasks") as user:
        await user.click("x Discard")
        await user.click("n No")
        assert (unwanted / "unwanted.txt").exists()
        await user.click("x Discard")
        await user.click("y Yes")
        await user.see("worktree discarded")
        assert not unwanted.exists() and not (box.project / "unwanted.txt").exists()
        await user.press("down")
        await user.see("a Accept")
        await user.press("d")
        await user.see("+fresh")
        await user.press("escape", "a")
        await user.see("+1 -0 in 1 file(s)")
        assert not (box.project / "new.txt").exists()
        await user.press("y")
        await user.see("worktree accepted")
    assert box.read("new.txt") == "fresh\n"


@pytest.mark.slow
async def test_a_task_asks_once_streams_outlives_the_dashboard_and_is_cancelled_from_the_next(box, model):
    model.script(Shell("touch same"), Shell("touch same"), Hang("Half a thought"))
    async with dashboard("tasks") as user:
        await start(user, prompt="Think", worktree="yes")
        await user.see("touch same")
        await user.click("Y Always")
        await user.see("Half a thought", "worktree open")
    assert get_task("last").status == "running"
    async with dashboard("tasks") as user:
        await user.click("c Cancel")
        await user.click("y Yes")
        await user.see("– cancelled")
    assert wait_for("last").status == "cancelled"


@pytest.mark.slow
async def test_a_new_request_comes_first_but_never_moves_the_cursor(box):
    quiet = task("codex", "The quiet one", 1, 100)
    async with dashboard("tasks") as user:
        await user.see("The quiet one")
        live = made_up_tasks()
        await user.see("1 waiting", "Fix the double charge")
        assert "Fix the double charge" in user.lines[2]
        assert user.app.screen.subject == quiet.task.id and "Approve" not in user.text
        await user.press("1", "3")
        await user.see("edit_file shop/payments.py", "y Approve")
    for record in (quiet, *live):
        record.finish(None)


@pytest.mark.slow
async def test_an_approval_for_the_project_holds_for_the_next_task(box, model, threaded):
    model.script(Shell("touch same"), Say("First."), Shell("touch same"), Say("Second."))
    async with dashboard("tasks") as user:
        await start(user, prompt="One")
        await user.see("p Always in project")
        await user.press("p")
        await user.see("First.")
        await start(user, prompt="Two")
        await user.see("Second.")


def test_children_stand_under_their_parent_and_ended_tasks_last():
    live = made_up_tasks()
    order = [(found.name or found.agent, depth) for found, depth in as_tree(list_tasks())]
    assert order == [
        *(("claude-code", 0), ("hub", 0), ("planner#1", 1), ("coder#1", 1), ("codex#1", 1)),
        *(("codex", 0), ("gemini", 0), ("opencode", 0)),
    ]
    for record in live:
        record.finish(None)


def test_a_long_log_keeps_its_end_and_a_secret_in_pieces_is_masked():
    record = task("codex", "Talk", 1, 100)
    for number in range(KEPT * 3):
        record.emit(events.Message(text=f"line {number}"))
    for piece in ("key ghp_", "a1B2c3D4e5" * 2, "a1B2c3D4e5" * 2):
        record.emit(events.Token(text=piece))
    record.save()
    feed = Feed(record.task.id)
    feed.catch_up(tokens=True)
    first, *middle, last = (line.plain for line in feed.lines(80))
    assert first.startswith("Earlier lines") and middle[-1] == f"line {KEPT * 3 - 1}" and len(middle) == KEPT
    assert last.startswith("key ") and "a1B2" not in last
    record.finish(None)


@pytest.mark.slow
async def test_the_log_follows_its_end_until_the_user_scrolls_up(box):
    record = task("codex", "Talk", 1, 100)

    def talk(first, last):
        for number in range(first, last):
            record.emit(events.Message(text=f"line {number}."))
        record.save()

    talk(0, 100)
    async with dashboard("tasks") as user:
        await user.see("line 99.")
        talk(100, 150)
        await user.see("line 149.")
        await user.press("tab", "home")
        await user.see("line 0.")
        talk(150, 160)
        log = user.app.screen.query_one("Log")
        await user.until(lambda: log.virtual_size.height == 161)
        await user.pilot.pause()
        assert "line 0." in user.text
    record.finish(None)


@pytest.mark.slow
async def test_a_huge_request_says_that_it_is_cut(box):
    record = task("codex", "Write much", 1, 100)
    call = ToolCall(id="1", name="write_file", paths=["big"], diff="+line\n" * 500_000)
    record.task.pending = [Approval(id="a1", tool_call=call, allowed_decisions=["approve", "reject"])]
    record.save()
    async with dashboard("tasks") as user:
        await user.see("This is cut short", "scroll to read the rest")
    record.finish(None)


@pytest.mark.real_cli
async def test_open_billing_is_asked_before_a_real_cli_starts(box, model, threaded):
    box.install("claude-code", model)
    box.install("claude-code", model, subscription=True)
    os.environ.update(box.env)
    model.script(Say("From the real one."))
    async with dashboard("tasks") as user:
        await start(user, prompt="Go", agent="claude-code")
        await user.see("always be paid for?")
        assert list_tasks() == []
        await user.click("API key, billed")
        await user.see("From the real one.", "✓ succeeded")
    assert load_settings().agent("claude-code").billing == "api_key"


@pytest.mark.slow
async def test_a_conversation_shows_every_turn_with_markdown_laid_out_and_nothing_else_taking_effect(box):
    first = task("codex", "Explain **it**", 9, 100)
    answer = "## Plan\n\n- **Bold** `List<T>`\n- [docs](http://x.test/a) &#x202e;&#27;[2J [red]y[/red]\n\n"
    first.emit(events.Message(text=answer + "| a | b |\n|---|---|\n| one | two |\n\n" + "word " * 22 + "end"))
    first.finish(None)
    second = task("codex", "Go on", 5, 200, previous=first.task.id, reply=True)
    task("codex", "Only in its folder", 20, 300, previous=first.task.id).finish(None)
    async with dashboard("tasks", (80, 40)) as user:
        await user.see(
            "› Explain **it**", "• Bold List<T>", "docs (http://x.test/a)", "[red]y[/red]", "› Go on"
        )
        assert not any(mark in user.text for mark in ("##", "|---|", "\x1b", "\u202e"))
        assert user.app.screen.rows.option_count == 2 and user.app.screen.chosen.id == second.task.id
        await user.pilot.resize_terminal(130, 40)
        await user.see("word " * 22 + "end")
    second.finish(None)


def test_counts_are_shortened():
    assert [short_count(count) for count in (9_999, 999_949, 1_048_576)] == ["9999", "999.9k", "1.0M"]
