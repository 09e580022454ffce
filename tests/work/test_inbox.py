"""Bare `aahub`, on tasks that are put straight into the database."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from hub.store import schedules
from hub.store import tasks as store
from hub.store.db import connect
from hub.tasks.record import new_task
from hub.work.inbox import mark_seen, read_inbox
from schemas.errors import Failure
from schemas.task import PromptPart, TaskSpec, Usage, Worktree
from tests.support import Quota, Say


@pytest.fixture
def ended(sandbox, inside):
    inside()

    def add(prompt="Go", *, hours_ago=0, cwd=sandbox.project, kind="run", **fields):
        spec = TaskSpec(
            prompt=[PromptPart("human", prompt)], cwd=str(cwd), agent="codex", access="edit", kind=kind
        )
        task = new_task(spec)
        task.status = "failed" if "error" in fields else "succeeded"
        task.ended_at = datetime.now(UTC) - timedelta(hours=hours_ago, seconds=1)
        for name, value in fields.items():
            setattr(task, name, value)
        store.insert(task, spec, None)
        return task.id

    return add


def commands():
    return sorted(item.command for item in read_inbox().items)


def test_an_end_is_told_once_and_an_open_worktree_until_it_is_closed(sandbox, ended, monkeypatch):
    worktree = Worktree(path="/gone/t1", repository=str(sandbox.project), base="abc")
    first = ended(worktree=worktree, hours_ago=1)
    reply = ended(worktree=worktree, previous=first)
    failed = ended(error=Failure("auth", "No login.", ""))
    (
        ended(hours_ago=25),
        ended(status="cancelled"),
        ended(parent=failed),
        ended(kind="chat"),
        ended(kind="check"),
    )
    ended(worktree=Worktree(path="/gone/t2", repository="/", base="abc", state="accepted"))
    news = [f"aahub tasks diff {reply}", f"aahub tasks show {failed}"]
    with monkeypatch.context() as patch:
        patch.setenv("CODEX_THREAD_ID", "an-agent")
        mark_seen(read_inbox())
    assert commands() == news
    mark_seen(read_inbox())
    assert [(item.kind, item.command) for item in read_inbox().items] == [("worktree", news[0])]


def test_it_shows_results_and_reasons_as_text_and_a_schedule_once(sandbox, ended):
    for hours_ago in (3, 2, 1):
        last = ended(
            name="nightly", hours_ago=hours_ago, result=f"[/done] {hours_ago}\x1b[2J\nAPI_KEY=abcd1234efgh"
        )
    spec = TaskSpec(prompt=[], cwd=str(sandbox.project))
    schedules.insert(
        id="s1", title="site", created_at=0, spec=spec, timing="x", zone="UTC", last_error="HTTP 500"
    )
    schedules.record("s1", datetime.now(UTC), "failed", "HTTP 500")
    for number in range(9):
        ended(f"Job {number}", hours_ago=4)
    shown = sandbox.aahub().ok().stdout
    assert f"{last}  codex succeeded 3 times: [/done] 1" in shown and shown.count("schedule: nightly") == 1
    assert "abcd1234" not in shown and "\x1b" not in shown and "and 2 more" in shown
    assert "s1  failed: HTTP 500" in shown and "aahub schedule show s1" in shown
    assert sandbox.aahub().ok().stdout.startswith("Nothing needs you.")


def test_it_reads_no_old_task(ended):
    def steps():
        counted = []
        connect().set_progress_handler(lambda: counted.append(1), 1)
        store.ended_since(datetime.now(UTC) - timedelta(days=1), 10), store.with_open_worktree()
        connect().set_progress_handler(None, 1)
        return len(counted)

    ended()
    few = steps()
    for _ in range(200):
        ended(hours_ago=48)
    assert steps() < few + 50


def test_tasks_names_the_project_and_the_schedule_and_filters(sandbox, ended):
    mine = ended("Sum up", name="nightly", usage=Usage(input_tokens=900, output_tokens=100, cost_usd=0.25))
    ended("Elsewhere", cwd=sandbox.tmp)
    assert re.search(r"tmp +Elsewhere.*\n.*project +\[nightly\] Sum up", sandbox.aahub("tasks").ok().stdout)
    here = sandbox.aahub("tasks", "--here", "--limit", "1", "--json").ok().json
    assert [task["id"] for task in here["tasks"]] == [mine]
    shown = sandbox.aahub("tasks", "show", mine).ok().stdout
    assert re.search(r"1000: 900 in, 100 out\nCost +\$0.2500 at API prices", shown)


@pytest.mark.real_cli
def test_a_session_that_its_quota_cut_off_shows_without_hooks_until_it_is_handed_on(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    sandbox.install("codex", model)
    assert "Agents: claude-code (default), codex\n\n" in sandbox.aahub().ok().stdout
    model.script(Quota(), api="anthropic")
    model.script(Say("Taken over."), api="openai-responses")
    sandbox.bare("claude-code", "Add a CSV export.")
    shown = sandbox.aahub().ok().stdout
    assert "Add a CSV export." in shown and "claude-code is degraded. Its quota is spent" in shown
    ref = re.search(r"aahub handoff (\S+) --to codex", shown)[1]
    sandbox.aahub("run", "--from", ref, "--agent", "codex", "--yes").ok()
    shown = sandbox.aahub().ok().stdout
    assert "Cut off" not in shown and "codex succeeded: Taken over." in shown
