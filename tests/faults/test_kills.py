"""`kill -9` at seeded points. tests/schedules kills a tick at every one of its steps."""

import json
import signal
import sys
import tomllib
from pathlib import Path

import pytest

from tests.faults.checks import assert_nothing_runs, assert_store_is_whole
from tests.faults.seeds import cases, chance
from tests.runtime.long_chat import assert_calls_are_paired, is_summary_request
from tests.support import AGENTS, Say, Shell

pytestmark = [pytest.mark.slow, pytest.mark.posix("POSIX signals")]

RULE = "Never edit anything under vendor/."
LANDMARKS = {
    "migration": "CREATE TABLE",
    "row": "INSERT INTO tasks",
    "start": "'started'",
    "call": "'tool_call'",
    "result": "'tool_result'",
    "end": "'done'",
    "prompt": "'said'",
    "reply": "'reply'",
    "command": "'began'",
    "output": "'returned'",
    "compaction": "'compacted'",
}


def points(*landmarks, each=1, salt=""):
    """(landmark, steps after it). The quick part stays near its landmark."""
    return [
        (name, steps) for name in landmarks for steps in chance(name + salt).sample(range(4 * each), each)
    ]


def kill(sandbox, landmark, steps, *arguments):
    done = sandbox.run(sys.executable, Path(__file__).with_name("killed.py"), landmark, steps, *arguments)
    assert done.code == -signal.SIGKILL, done
    assert_nothing_runs(sandbox)  # with no help from another aahub
    return done


@pytest.mark.real_cli
@pytest.mark.parametrize(
    ("cli", "place", "steps"),
    cases(
        [("claude-code", *point) for point in points("row", "call")],
        [
            (cli, *point)
            for cli in AGENTS
            for point in points("migration", "row", "start", "call", "result", "end", salt=cli)
        ],
    ),
)
def test_a_killed_task_is_lost_leaves_nothing_and_can_be_taken_up(sandbox, model, cli, place, steps):
    sandbox.install(cli, model)
    model.script(Shell("setsid sleep 600 >/dev/null 2>&1 & echo made > made"), "Made.")
    arguments = ("run", f"Make it. {RULE}", "--agent", cli, "--auto-approve", "--mode", "json")
    shown = kill(sandbox, LANDMARKS[place], steps, *arguments).events
    tasks = sandbox.aahub("tasks", "--json").ok().json["tasks"]
    assert_store_is_whole(sandbox)
    assert len(tasks) == 1 or not (shown or model.requests)
    for task in tasks:
        assert task["status"] == "succeeded" or task["error"]["class"] == "lost"
        assert RULE in sandbox.aahub("brief", task["id"]).ok().stdout
    if any(event["type"] == "started" for event in shown):
        assert tasks[0]["session_id"]


@pytest.mark.parametrize(
    ("place", "steps"),
    cases(points("compaction"), points("prompt", "reply", "command", "output", "compaction", each=4)),
)
def test_a_killed_thread_resumes_with_its_steps_and_rules(sandbox, model, place, steps):
    sandbox.install("hub", model, context_window=8_000)
    model.aside(is_summary_request, Say("Files were counted."))
    # Long replies, which pruning cannot shorten, so that a summary is needed.
    model.script(
        *([Say(f"Part {n}. " + "I keep counting. " * 300), Shell(f"echo {n} >> log")] for n in range(12))
    )
    kill(sandbox, LANDMARKS[place], steps, "chat", "-p", f"Count. {RULE}", "--auto-approve")
    stored = sandbox.sql("SELECT type, data FROM thread_steps ORDER BY position")
    log = sandbox.project / "log"
    ran = log.read_text().split() if log.exists() else []
    assert len(ran) <= [kind for kind, _ in stored].count("began")

    model.script("Resumed.")
    resume = ("--resume", "hub") if stored else ()
    assert sandbox.aahub("chat", "-p", "Go on", *resume, "--auto-approve").ok().stdout == "Resumed.\n"
    assert sandbox.sql("SELECT type, data FROM thread_steps ORDER BY position")[: len(stored)] == stored
    assert (log.read_text().split() if log.exists() else []) == ran
    assert RULE in model.last.text or not stored
    assert_calls_are_paired(model.last)
    assert_store_is_whole(sandbox)


@pytest.mark.parametrize("steps", cases(chance("config").sample(range(7), 2), range(9)))
def test_a_killed_import_leaves_the_old_settings_or_the_new(sandbox, steps):
    config = sandbox.write(sandbox.aahub_home / "config.toml", "# mine\nmax_steps = 3\n")
    new = {"max_steps": 4, "model_retries": 9}
    kill(sandbox, "config.toml", steps, "config", "import", sandbox.write("new.json", json.dumps(new)))
    assert sandbox.read(config).startswith("# mine\n")
    assert tomllib.loads(sandbox.read(config)) in ({"max_steps": 3}, new)
    sandbox.aahub("config", "set", "max_steps", "5").ok()
    assert not list(config.parent.glob(".*.tmp"))
