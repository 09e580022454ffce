"""The commands, with real tasks."""

import json
import shlex
import sys
import threading
from pathlib import Path

import pytest

from hub.cli import main
from hub.schedules.presence import scheduler_is_running
from hub.tasks.record import TaskRecord, new_task
from schemas.task import PromptPart, TaskSpec
from tests.support import Hang, Say, wait_until
from tests.support.contract import check_output
from tests.support.sandbox import Result

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(sandbox, model, inside, capsys, monkeypatch):
    """Its `aahub` runs in this process, to save the start-up. `popen` and `terminal` do not."""

    def aahub(*args):
        code = main.run(list(args))
        result = Result(code, *capsys.readouterr())
        check_output(list(args), result.stdout, None)
        return result

    sandbox.install("hub", model)
    inside()
    monkeypatch.setattr(sandbox, "aahub", aahub)
    return sandbox


def add(sandbox, *options, prompt="Look into it", agent="hub"):
    return (
        sandbox.aahub("schedule", "add", prompt, "--agent", agent, "--access", "read", *options, "--json")
        .ok()
        .json
    )


def run(sandbox, schedule):
    return sandbox.aahub("schedule", "run", schedule["id"], "--json").ok().json


def make_due(sandbox):
    sandbox.sql("UPDATE schedules SET next_run_at = strftime('%s', 'now') - 1")


def task_count(sandbox):
    return sandbox.sql("SELECT count(*) FROM tasks")[0][0]


def wait_for_tasks(sandbox):
    wait_until(
        lambda: not sandbox.sql("SELECT 1 FROM tasks WHERE status IN ('queued', 'running', 'waiting')")
    )


@pytest.mark.real_cli
def test_a_changed_page_starts_a_real_cli_exactly_once(sandbox, model, site):
    sandbox.install("claude-code", model)
    script = model.script(Say("Version 2 is out."), marker="Look into it")
    url = site.serve("/", '{"version": 1}')
    add(
        sandbox,
        "--every",
        "1m",
        "--watch-http",
        url,
        "--compare",
        "jsonpath",
        "--select",
        "$.version",
        agent="claude",
    )
    counts = []
    for version in (1, 1, 2, 2):
        site.serve("/", json.dumps({"version": version}))
        make_due(sandbox)
        sandbox.aahub("schedule", "tick").ok()
        counts.append(task_count(sandbox))
        wait_for_tasks(sandbox)
    assert counts == [0, 0, 1, 1]
    [schedule] = sandbox.aahub("schedule", "list", "--json").ok().json["schedules"]
    task = sandbox.aahub("tasks", "show", schedule["last_task_id"], "--json").ok().json
    assert (task["agent"], task["access"], task["result"]) == ("claude-code", "read", "Version 2 is out.")
    [request] = script.requests
    assert "untrusted data" in request.user_text and "> Now: 2" in request.user_text
    assert "unchanged x1" in sandbox.aahub("schedule", "list").ok().stdout


def crash_at_each_step(sandbox, mode):
    script = Path(__file__).with_name("crashing_tick.py")
    return sandbox.run(sys.executable, script, mode).ok().stdout.splitlines()


@pytest.mark.parametrize("watch", [(), ("--watch-file", "flag")], ids=["timed", "watch"])
def test_kill_9_between_any_two_steps_neither_doubles_nor_loses_a_firing(hub, watch):
    add(hub, "--every", "1h", *watch)
    *killed, last = crash_at_each_step(hub, "store")
    assert killed == [f"{step} {step} killed" for step in range(1, len(killed) + 1)] and len(killed) >= 5
    assert last == f"{len(killed) + 1} {len(killed) + 1} whole"


def test_kill_9_while_a_worker_starts_neither_doubles_nor_loses_a_firing(hub, model):
    add(hub, "--every", "1h", "--watch-file", "flag")
    assert crash_at_each_step(hub, "worker") == ["1 1 killed", "2 2 killed"]
    assert len(model.requests) == 2


def test_kill_9_of_the_scheduler_ends_a_watched_command(hub):
    command = "setsid sleep 600 & touch started; exec env -i /bin/sleep 600"
    add(hub, "--every", "1h", "--watch-command", command, "--watch-timeout", "10m", "--yes")
    tick = hub.popen("schedule", "tick")
    wait_until((hub.project / "started").exists)
    tick.kill()
    wait_until(lambda: not hub.processes())
    assert not list(hub.tmp.glob("aahub-watch-*"))


def test_two_schedulers_check_once_and_fire_once(hub, site):
    watch = add(hub, "--every", "1h", "--watch-http", site.serve("/", "one"))
    run(hub, watch)
    add(hub, "--every", "1h")
    release = threading.Event()
    site.serve("/", lambda handler: release.wait(120) and handler.answer("two"))
    make_due(hub)
    ticks = [hub.popen("schedule", "tick") for _ in range(3)]
    wait_until(
        lambda: sum(tick.poll() is not None for tick in ticks) == 2, "all but the checking tick to end"
    )
    release.set()
    assert [tick.wait() for tick in ticks] == [0, 0, 0]
    assert (len(site.requests), task_count(hub)) == (2, 2)


def test_serve_notices_edits_and_acts_on_a_change_after_the_running_task(hub, model):
    hang = Hang()
    model.script(hang)
    assert (
        "Nothing is running"
        in hub.aahub("schedule", "add", "Go", "--daily", "9am", "--access", "read").ok().stderr
    )
    hub.aahub("schedule", "disable", "s").ok()
    serve = hub.popen("schedule", "serve")
    wait_until(scheduler_is_running)
    watch = add(hub, "--every", "1h", "--watch-file", "flag")
    assert "Nothing is running" not in hub.aahub("schedule", "list").stderr
    wait_until(lambda: hub.sql("SELECT 1 FROM schedules WHERE last_state IS NOT NULL"))
    hub.write("flag", "one")
    first = run(hub, watch)["last_task_id"]
    wait_until(hang.reached.is_set)
    hub.write("flag", "two")
    assert run(hub, watch)["change_pending"] and task_count(hub) == 1
    hub.aahub("tasks", "cancel", first)
    wait_until(lambda: "Changed: flag" in model.last.user_text)
    serve.terminate()
    assert serve.wait() == 0 and task_count(hub) == 2
    assert "Nothing is running" in hub.aahub("schedule", "list").stderr


def test_an_agent_check_is_a_read_task_with_a_structured_answer(hub, model):
    model.script(json.dumps({"changed": True, "summary": "Two issues are open."}), marker="Any new issue?")
    checked = run(hub, add(hub, "--every", "1h", "--watch-agent", "Any new issue?", "--access", "full"))
    assert (checked["last_state"]["summary"], checked["last_task_id"]) == ("Two issues are open.", None)
    assert [json.loads(task)["access"] for (task,) in hub.sql("SELECT task FROM tasks")] == ["read"]


def test_add_wants_the_access_named_and_suggests_a_worktree(hub):
    refused = hub.aahub("schedule", "add", "Go", "--every", "1h")
    assert refused.code == 2 and "--access" in refused.stderr
    added = hub.aahub(
        "schedule", "add", "Go", "--every", "1h", "--access", "edit", "--watch-file", "typo"
    ).ok()
    assert "--worktree" in added.stderr and "typo does not exist" in added.stderr
    assert hub.aahub("schedule", "add", "Go", "--every", "1h", "--daily", "9am", "--access", "read").code == 2
    assert hub.aahub("schedule", "add", "Go", "--every", "1h", "--select", "x", "--access", "read").code == 2


def test_run_fails_when_no_agent_can_take_the_firing(sandbox):
    added = sandbox.aahub(
        "schedule", "add", "Go", "--every", "1h", "--access", "read", "--agent", "codex"
    ).ok()
    assert "could not start now" in added.stderr
    assert sandbox.aahub("schedule", "run", "s", "--json").code == 3
    assert "could not start" in sandbox.aahub("schedule", "list").ok().stdout


def test_a_brief_goes_before_the_prompt_and_not_into_the_title(hub):
    added = add(hub, "--daily", "9am", "--from", "example", "--yes")
    assert added["title"] == "Look into it" and "# Agent Task Brief" in added["prompt"]


def test_edit_changes_only_what_is_named(hub):
    options = (
        "--weekly",
        "mon@9am",
        "--zone",
        "Asia/Tokyo",
        "--worktree",
        "--check",
        "true",
        "--fallback",
        "codex",
    )
    before = add(hub, *options, "--watch-file", "a.json", "--compare", "jsonpath", "--select", "$.a")
    after = (
        hub.aahub("schedule", "edit", before["id"][:4], "--select", "$.b", "--timeout", "90", "--json")
        .ok()
        .json
    )
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"watch_config", "timeout", "history", "next_run_at"}
    assert after["watch_config"] == before["watch_config"] | {"select": "$.b"}
    removals = ("--no-watch", "--no-worktree", "--model", "")
    plain = hub.aahub("schedule", "edit", before["id"], *removals, "--prompt", "New", "--json").ok().json
    assert (plain["worktree"], plain["model"]) == (False, None)
    assert (plain["watch_config"], plain["title"]) == (None, "New") and plain["next_run_at"].endswith(
        "T00:00:00Z"
    )
    hub.aahub("schedule", "remove", before["id"], "--json").ok()
    assert hub.aahub("schedule", "show", before["id"], "--json").json["error"]["class"] == "not_found"


def test_the_exact_command_is_confirmed_when_made_and_when_edited(hub):
    options = (
        "schedule",
        "add",
        "Go",
        "--every",
        "1h",
        "--access",
        "read",
        "--watch-command",
        "echo a\x1b[2Kb",
    )
    assert hub.aahub(*options).code == 2
    terminal = hub.terminal(*options)
    terminal.answer("[y/N]", "y")
    assert terminal.wait() == 0 and "echo a\\x1b[2Kb" in terminal.text
    assert "not read-only" in hub.aahub("schedule", "show", "s").ok().stdout
    hub.aahub("schedule", "edit", "s", "--every", "2h").ok()
    assert hub.aahub("schedule", "edit", "s", "--watch-command", "date").code == 2
    hub.aahub("schedule", "edit", "s", "--watch-command", "date", "--yes").ok()


def test_a_task_gains_no_access_through_a_schedule(hub, monkeypatch):
    mine = hub.aahub("schedule", "add", "Mine", "--every", "1h", "--access", "full", "--json").ok().json["id"]
    new = "schedule add Go --every 1h"
    refused = [
        f"{new} --access full",
        f"{new} --access read --watch-command 'touch made' --yes",
        f"{new} --access edit --check 'touch made'",
        f"{new} --access edit --cwd {hub.home}",
        f"schedule edit {mine} --prompt Theirs",
        f"schedule run {mine}",
        "schedule tick",
    ]
    spec = TaskSpec(prompt=[PromptPart("human", "Go")], cwd=str(hub.project), agent="hub", access="edit")
    caller = TaskRecord(new_task(spec, None), spec, owns_process=False)
    monkeypatch.setenv("AAHUB_TASK", caller.task.id)
    assert [hub.aahub(*shlex.split(line)).code for line in refused] == [4] * len(refused)
    hub.aahub(*shlex.split(f"{new} --access edit --allow 'rm *'")).ok()
    users, theirs = hub.aahub("schedule", "list", "--json").json["schedules"]
    assert users["prompt"] == "Mine" and "rm *" not in [rule["match"] for rule in theirs["rules"]]
