"""An agent's checks do not pile up, in aahub's store or in the agent's own."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hub.schedules.checks.agent import ANSWER
from hub.store import authorship, tasks, threads
from hub.store.db import connect
from hub.store.watch_checks import CHECKS_KEPT, forget_old_checks
from hub.tasks.follow_up import reply_spec
from hub.tasks.notify import notify
from hub.tasks.record import new_task
from schemas.events import Message
from schemas.task import PromptPart, TaskSpec
from schemas.thread import Said
from tests.support import Fail

ANSWERED = json.dumps({"changed": False, "summary": "None."})


def stored(question="Any news?", *, agent="hub", status="succeeded", age=60, **fields):
    """A task with its session."""
    prompt = [PromptPart("human", question), PromptPart("harness", "This is a recurring check.")]
    fields = {"kind": "check", "schema": ANSWER} | fields
    spec = TaskSpec(prompt=prompt, cwd="/project", agent=agent, access="read", **fields)
    ended = datetime.now(UTC) - timedelta(seconds=age) if status == "succeeded" else None
    thread = replace(threads.new_thread(Path(spec.cwd)), updated_at=datetime.now(UTC) - timedelta(hours=1))
    task = replace(new_task(spec), status=status, session_id=thread.id, ended_at=ended)
    if agent == "hub":
        threads.save_thread(thread, [Said(author="human", text=question)])
    tasks.insert(task, spec, None)
    tasks.save(task)
    tasks.append_events([Message(text=ANSWERED, task=task.id, seq=1)])
    tasks.add_prompt(task.id, 0, prompt)
    authorship.remember(task, prompt)
    return task


def test_each_watch_keeps_its_latest_checks_and_nothing_of_the_others():
    rare = stored("Is it out yet?")
    stored(kind="run", name="researcher", parent=stored().id)
    checks = [stored() for _ in range(450)]
    forget_old_checks()
    assert {task.id for task in tasks.newest()} == {task.id for task in (rare, *checks[-CHECKS_KEPT:])}
    for table in ("task_events", "task_prompts", "prompt_authors", "threads", "thread_steps"):
        assert connect().execute(f"SELECT count(*) FROM {table}").fetchone()[0] == CHECKS_KEPT + 1, table


def test_what_is_the_users_or_still_runs_stays():
    replied_to, chatted_in, on_a_cli = stored(), stored(), stored(agent="codex")
    staying = [
        replied_to,
        stored(kind="run", previous=replied_to.id),
        stored(kind="run", name="watch check"),
        stored(age=0),
        stored(status="running"),
    ]
    thread = threads.find_thread(chatted_in.session_id)
    threads.save_thread(replace(thread, updated_at=datetime.now(UTC)))
    staying += [stored() for _ in range(CHECKS_KEPT)]
    forget_old_checks()
    assert {task.id for task in tasks.newest()} == {task.id for task in staying}
    assert threads.load_steps(thread.id)
    assert tasks.is_tasks_session("codex", on_a_cli.session_id)
    assert authorship.sent_to("codex", on_a_cli.session_id, None)


def check_twice(sandbox, model, agent):
    sandbox.install(agent, model)
    flags = ("--every", "1m", "--watch-agent", "Any news?", "--agent", agent, "--access", "read", "--json")
    watch = sandbox.aahub("schedule", "add", "Go", *flags).ok().json["id"]
    model.default = ANSWERED
    assert sandbox.aahub("schedule", "run", watch, "--json").ok().json["last_state"]["summary"] == "None."
    model.script(Fail(400, times=99))
    assert sandbox.aahub("schedule", "run", watch, "--json").ok().json["last_error"]
    assert sandbox.aahub("sessions", "--all", "--json").ok().json["sessions"] == []
    assert not sandbox.sql("SELECT 1 FROM prompt_authors UNION SELECT 1 FROM tasks WHERE session_id NOT NULL")


def test_a_check_leaves_no_session_in_a_cli(agent, sandbox, model):
    check_twice(sandbox, model, agent)


@pytest.mark.posix("a shell")
def test_a_check_is_no_news_unless_it_waits_and_a_reply_starts_from_a_brief(sandbox, inside):
    inside()
    sandbox.write(sandbox.aahub_home / "config.toml", 'notify_command = "true"')
    assert notify(stored(kind="run")) and notify(stored(status="waiting"))
    check = stored()
    assert notify(check) is None
    sandbox.sql(
        "UPDATE tasks SET task = json_set(task, '$.session_id', NULL, '$.cwd', ?)", str(sandbox.project)
    )
    spec, _ = reply_spec(check.id, [PromptPart("human", "Why?")])
    assert (spec.reply, spec.prompt[0].author, spec.prompt[-1].text) == (False, "harness", "Why?")


@pytest.mark.slow
def test_a_check_leaves_no_thread_and_clears_away_older_ones(sandbox, model, inside):
    inside()
    old = [stored("Of a watch that is gone?", agent="codex") for _ in range(CHECKS_KEPT + 1)]
    sandbox.sql("DELETE FROM prompt_authors")
    sandbox.sql("UPDATE tasks SET session_id = NULL")
    check_twice(sandbox, model, "hub")
    assert tasks.get(old[0].id) is None and tasks.get(old[1].id)
