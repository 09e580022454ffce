import json
import os
from datetime import UTC, datetime

import pytest

from hub.store import schedules
from hub.store import tasks as store
from hub.tasks.control import list_tasks
from hub.work.inbox import read_inbox
from schemas.policy import Approval
from schemas.tools import ToolCall
from scripts.screenshot import task
from tests.support import Quota, Say, Shell
from tests.support.images import PNG
from tests.tasks.test_questions import HASH, asking
from tests.ui.driver import HOSTILE, HOSTILE_SHOWN, dashboard

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_what_has_ended_stays_while_it_is_open_and_is_no_news_the_next_time(box):
    for number, prompt in enumerate(("Older", HOSTILE), 1):
        record = task("codex", prompt, 1, number)
        record.task.result = f"[b]Result {number}"
        record.finish(None)
    async with dashboard("inbox") as user:
        await user.see("Inbox (2)", HOSTILE_SHOWN, "codex succeeded: [b]Res", "i Info")
        await user.until(lambda: not read_inbox().items, "look that counts")
        await user.press("space")
        await user.see("Inbox (1)", "› Older")
        await user.press("3")
        await user.see("Tasks (0 live)")
        await user.press("0")
        await user.see("Inbox (1)")
    async with dashboard("inbox") as user:
        await user.see("Nothing needs you.")


async def test_a_schedule_that_failed_leads_to_its_row(box):
    for name in ("first", "second", "third"):
        box.aahub("schedule", "add", name, "--every", "1h", "--agent", "hub", "--access", "read").ok()
    ((failed,),) = box.sql("SELECT id FROM schedules WHERE title = 'second'")
    schedules.update(failed, last_error="HTTP 500")
    schedules.record(failed, datetime.now(UTC), "failed", "HTTP 500")
    async with dashboard("inbox") as user:
        await user.see("schedule: second", "failed: HTTP 500", "s Go to the schedule")
        await user.press("s")
        await user.see("Schedules (3)")
        await user.until(lambda: user.app.screen.subject == failed)


async def test_a_key_meant_for_one_request_does_not_answer_the_one_that_takes_its_place(box, monkeypatch):
    monkeypatch.setattr("hub.ui.requests.READING_SECONDS", 3_600)
    older, newer = task("codex", "Older", 2, 1), task("codex", "Newer", 1, 2)
    for record in (older, newer):
        call = ToolCall(id="1", name="execute", command=f"touch {record.task.id}")
        record.task.pending = [Approval(id="a1", tool_call=call, allowed_decisions=["approve", "reject"])]
        record.save()
    async with dashboard("inbox") as user:
        await user.see("Inbox (2)", "y Approve")
        newer.task.pending = []
        newer.save()
        await user.see("Inbox (1)", "1 running", f"  touch {older.task.id}")
        await user.press("y")
        await user.see_no("y Approve")
        assert store.answer(older.task.id, "a1") is None
    older.finish(None), newer.finish(None)


@pytest.mark.real_cli
async def test_a_task_with_an_image_a_question_and_a_reviewer_becomes_a_branch_by_keys(box, model, threaded):
    box.install("claude-code", model)
    box.install("codex", model)
    os.environ.update(box.env)
    image = box.write(box.tmp / "a screen.png", PNG)
    finding = {"file": "hash.py", "line": 1, "severity": "high", "text": "It leaks the handle."}
    writes = (Shell("echo one >> hash.py"), Say("Written."))
    author = model.script(asking(HASH, "And MD5?"), *writes, *writes, api="anthropic")
    model.script(*(Say(json.dumps({"findings": each})) for each in ([finding], [])), api="openai-responses")
    async with dashboard("inbox") as user:
        await user.see("Nothing needs you.")
        await user.press("plus")
        await user.fill(prompt="Tidy the hashes", agent="claude-code", model="its-model", effort="low")
        await user.submit(access="full", worktree="yes", reviewer="codex", retries="1", images="gone.png")
        await user.see("gone.png cannot be read")
        await user.submit(images=f"'{image}' ")
        await user.see("has a question", "2. Keep", "y Answer")
        assert "Approve" not in user.text
        await user.press("y")
        await user.see("A number, or your own words")
        await user.press("2", "enter")
        await user.see("And MD5?", "n Let it decide")
        await user.see_no("Answer the question")
        await user.press("n")
        await user.see("claude-code succeeded", "a Accept")
        await user.press("z", "home")
        await user.see("› Tidy the hashes")
        await user.see_no("Inbox (1)")
        await user.press("d")
        await user.see("+2 -0", "a Accept all")
        await user.press("a")
        await user.see("b To a new branch")
        await user.press("b")
        await user.submit(branch="no good")
        await user.see("no good`")
        await user.submit(branch="tidy")
        await user.see("Nothing needs you.")
    first, answered, *_, sent_back, _ = author.requests
    assert first.model == "its-model" and "image/png" in json.dumps(first.body)
    assert store.spec_of(list_tasks()[-1].id).effort == "low"
    assert '="Keep"' in answered.text and "It leaks the handle." in sent_back.user_text
    assert box.git("show", "tidy:hash.py") == "one\none\n" and not (box.project / "hash.py").exists()


@pytest.mark.real_cli
async def test_a_session_that_its_quota_cut_off_is_read_and_handed_on(box, model, threaded):
    box.install("claude-code", model, subscription=True)
    os.environ.update(box.env)
    model.script(Quota(), api="anthropic")
    box.bare("claude-code", "Add a CSV export.")
    async with dashboard("inbox") as user:
        await user.see("claude-code ran out of quota", "Claude Code is degraded. Press 1", "t Open in CLI")
        await user.press("enter")
        await user.see("Close")
        await user.press("escape", "h")
        await user.see("d Drop item")
        await user.press("r")
        await user.submit()
        await user.see("✓ succeeded")
        await user.press("0")
        await user.see("hub succeeded")
        assert "ran out" not in user.text and "Add a CSV export." in model.last.text


@pytest.mark.real_cli
async def test_a_task_that_its_quota_cut_off_goes_on_in_an_agent_with_room(box, model, threaded):
    box.install("claude-code", model, subscription=True)
    os.environ.update(box.env)
    model.script(Shell("touch begun"), Quota(), api="anthropic")
    flags = ("--access", "edit", "--allow", "touch *", "--check", "ls begun ended", "--worktree", "--json")
    cut_off = box.aahub("run", "Add a CSV export.", "-a", "claude", *flags).json
    second = model.script(Shell("touch ended"), Say("Added."), api="openai-chat")
    async with dashboard("inbox") as user:
        await user.see("claude-code failed (quota)", "g Go on in another agent")
        await user.press("g")
        await user.see("Who goes on", "Built-in agent")
        await user.press("enter")
        await user.see("Inbox (1)", "hub succeeded, in a worktree", "a Accept")
        await user.see_no("g Go on")
    went_on = next(each for each in list_tasks() if each.agent == "hub")
    assert (went_on.cwd, went_on.access) == (cut_off["cwd"], "edit")
    assert store.spec_of(went_on.id).check == "ls begun ended"
    assert "Add a CSV export." in second.requests[0].user_text
