"""Staying in control of a task from other processes, on each of the four real CLIs."""

import json
import os
import signal

import psutil
import pytest

from tests.support import Hang, Say, Shell, Wait, Write, wait_until
from tests.support.clis import skip_first_run_screens

# One process leaves the group; another also loses its parent and its whole environment.
ESCAPING = "setsid sleep 601 & (env -i $(which setsid) $(which sleep) 602 &); touch started; sleep 603"


def sleepers(sandbox):
    return sandbox.processes(lambda process: process.name() == "sleep")


def test_a_detached_task_waits_for_each_answer(agent, run, sandbox, model):
    log = sandbox.tmp / "notified"
    notify = f'echo "$AAHUB_NOTIFY_TASK $AAHUB_NOTIFY_STATUS" >> {log}'
    sandbox.aahub("config", "set", "notify_command", notify).ok()
    model.script(
        Shell("echo again >> counted"),
        Shell("echo again >> counted"),
        Write(sandbox.project / "refused.txt", "a new line\n"),
        Shell("touch original"),
        Say("Finished."),
    )
    task_id = run("Go", "--detach").ok().json["id"]
    follower = sandbox.popen("tasks", "log", task_id, "--follow")

    first = sandbox.waiting_task(task_id)["pending"][0]
    assert first["tool_call"]["command"] == "echo again >> counted"
    assert "echo again >> counted" in sandbox.aahub("tasks", "show", "last").stdout
    assert task_id in sandbox.aahub().stdout
    refused = sandbox.aahub("tasks", "approve", task_id, "--json", env={"AAHUB_TASK": task_id})
    assert refused.json["error"]["class"] == "denied"
    sandbox.aahub("tasks", "approve", task_id, "--always").ok()

    second = sandbox.waiting_task(task_id)["pending"][0]
    assert "+a new line" in second["tool_call"]["diff"]
    sandbox.aahub("tasks", "deny", task_id, "--feedback", "KEEP-IT-IN-MEMORY").ok()

    third = sandbox.waiting_task(task_id)["pending"][0]
    edited = sandbox.aahub("tasks", "approve", task_id, "--command", "touch edited")
    can_edit = "edit" in third["allowed_decisions"]
    assert edited.code == (0 if can_edit else 2)
    if not can_edit:
        sandbox.aahub("tasks", "approve", task_id).ok()

    task = sandbox.aahub("tasks", "wait", task_id, "--json").ok().json
    assert task["changed_files"] == ["counted", "edited" if can_edit else "original"]
    assert sandbox.read("counted") == "again\nagain\n"
    assert "KEEP-IT-IN-MEMORY" in model.last.text
    stored = sandbox.aahub("sessions", "show", f"{agent}:{task['session_id']}", "--json").json["entries"]
    assert {entry["text"] for entry in stored if entry["author"] == "human"} <= {"Go", "KEEP-IT-IN-MEMORY"}
    assert "Finished." in follower.communicate()[0]
    wait_until(lambda: log.read_text().count("\n") == 4)
    assert log.read_text().split("\n")[:4] == [
        f"{task_id} {status}" for status in (*["waiting"] * 3, "succeeded")
    ]


def test_cancel_ends_the_whole_tree(run, sandbox, model):
    model.script(Shell(ESCAPING), Hang())
    task_id = run("Go", "--auto-approve", "--detach").ok().json["id"]
    wait_until(lambda: len(sleepers(sandbox)) == 3)
    task = sandbox.aahub("tasks", "cancel", task_id, "--json").ok().json
    assert (task["status"], task["changed_files"]) == ("cancelled", ["started"])
    assert sleepers(sandbox) == []
    assert sandbox.aahub("tasks", "wait", task_id).code == 130
    wait_until(lambda: not sandbox.processes())


def test_a_killed_worker_takes_its_children_with_it_unwatched(run, sandbox, model):
    model.script(Shell(ESCAPING), Hang())
    task = run("Go", "--auto-approve", "--detach").ok().json
    wait_until(lambda: len(sleepers(sandbox)) == 3)
    wait_until(lambda: {process.pid for process in sleepers(sandbox)} <= followed(sandbox))
    os.kill(task["worker_pid"], signal.SIGKILL)
    wait_until(lambda: not sandbox.processes(), "the task's processes to end")
    done = sandbox.aahub("tasks", "wait", task["id"], "--json")
    assert (done.code, done.json["status"], done.json["error"]["class"]) == (1, "failed", "lost")
    types = [event["type"] for event in sandbox.aahub("tasks", "log", "last", "--json").json["events"]]
    assert "tool_call" in types and types[-1] == "error" and types.count("error") == 1


def test_a_cli_that_dies_is_a_crash_and_leaves_nothing(run, sandbox, model):
    model.script(Shell(ESCAPING), Hang())
    task = run("Go", "--auto-approve", "--detach").ok().json
    wait_until(lambda: len(sleepers(sandbox)) == 3)
    for process in psutil.Process(task["worker_pid"]).children():
        if process.name() != "sleep" and "tasks.guard" not in process.cmdline():
            os.killpg(process.pid, signal.SIGKILL)
    done = sandbox.aahub("tasks", "wait", task["id"], "--json")
    assert (done.code, done.json["error"]["class"], sleepers(sandbox)) == (1, "crashed", [])
    assert "tool_call" in sandbox.aahub("doctor", "--task", task["id"]).ok().stdout


def test_open_takes_over_and_a_reply_leaves_the_open_session_alone(run, sandbox, model):
    skip_first_run_screens(sandbox)
    model.script(Say("FIRST-ANSWER"))
    first = run("Go").ok().json
    terminal = sandbox.terminal("tasks", "open", "last")
    terminal.expect("FIRST-ANSWER")
    reply = sandbox.aahub("tasks", "reply", "last", "SECOND-REQUEST", "--json").json
    if reply["error"]:
        assert reply["error"]["class"] == "session_busy"
    else:  # it went on in a copy
        assert reply["session_id"] != first["session_id"] and "FIRST-ANSWER" in model.last.text
    stored = sandbox.aahub("sessions", "show", f"{first['agent']}:{first['session_id']}").ok().stdout
    assert "FIRST-ANSWER" in stored and "SECOND-REQUEST" not in stored


def followed(sandbox):
    return set(map(int, json.loads(sandbox.sql("SELECT processes FROM tasks")[0][0])))


def test_a_reply_queues_then_continues_the_session_with_no_more_access(agent, run, sandbox, model):
    pause = Wait()
    model.script(pause, Say("FIRST-ANSWER"), Shell("touch regained"), Say("Second answer."))
    first = run("Remember the FIRST-REQUEST.", "--auto-approve", "--detach").ok().json
    assert pause.reached.wait(120)
    reply = sandbox.aahub("tasks", "reply", "last", "SECOND-REQUEST", "--access", "read", "--json").ok().json
    assert (reply["status"], reply["previous"]) == ("queued", first["id"])
    pause.release()

    second = sandbox.aahub("tasks", "wait", reply["id"], "--json").ok().json
    assert (second["result"], second["changed_files"]) == ("Second answer.", [])
    assert second["session_id"] == sandbox.aahub("tasks", "show", first["id"], "--json").json["session_id"]
    assert second["usage"]["output_tokens"] == 20
    assert all(word in model.last.text for word in ("FIRST-REQUEST", "FIRST-ANSWER", "SECOND-REQUEST"))
    items = sandbox.aahub("brief", second["id"], "--json").ok().json["items"]
    said = " ".join(item["text"] for item in items if item["provenance"] == "user_facts")
    assert "FIRST-REQUEST" in said and "SECOND-REQUEST" in said

    sent = len(model.requests)
    forget_sessions(sandbox)
    lost = sandbox.aahub("tasks", "reply", "last", "Third", "--json")
    assert (lost.code, lost.json["error"]["class"], len(model.requests)) == (2, "unknown_session", sent)


def forget_sessions(sandbox):
    for pattern in (
        ".claude/projects/**/*.jsonl",
        ".codex/**/*.jsonl",
        ".gemini/tmp/**/*.jsonl",
        "**/opencode.db*",
    ):
        for path in sandbox.home.glob(pattern):
            path.unlink()


@pytest.mark.real_cli
@pytest.mark.parametrize("how", ["ctrl-c", "hang-up", "timeout"])
def test_other_ways_to_stop(how, claude, sandbox, model):
    model.script(Shell(ESCAPING), Hang())
    limit = ("--timeout", "8") if how == "timeout" else ()
    process = sandbox.popen("run", "Go", "--agent", "claude", "--auto-approve", *limit)
    if not limit:
        wait_until(lambda: len(sleepers(sandbox)) == 3)
        os.killpg(process.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGHUP)
    assert process.wait() == (124 if limit else 130)
    assert sandbox.processes() == []


@pytest.mark.real_cli
def test_a_stopped_worker_is_killed_by_cancel(claude, sandbox, model):
    hang = Hang()
    model.script(hang)
    task = claude("Go", "--detach").ok().json
    assert hang.reached.wait(120)
    os.kill(task["worker_pid"], signal.SIGSTOP)
    assert sandbox.aahub("tasks", "cancel", "last", "--json").ok().json["status"] == "cancelled"
    wait_until(lambda: not sandbox.processes())


@pytest.mark.real_cli
def test_an_unanswered_request_is_denied_after_its_timeout(claude, sandbox, model):
    model.script(Shell("touch made"), Say("Gave up."))
    claude("Go", "--detach", "--approval-timeout", "0.3").ok()
    done = sandbox.aahub("tasks", "wait", "last", "--json")
    assert (done.code, done.json["result"], done.json["changed_files"]) == (4, "Gave up.", [])


@pytest.mark.real_cli
def test_session_references_can_be_left_out(claude, sandbox):
    sandbox.aahub("config", "set", "keep_session_refs", "false").ok()
    assert claude("Go").ok().json["session_id"] is None
    (session,) = (sandbox.home / ".claude/projects").glob("*/*.jsonl")
    assert not [
        path
        for path in sandbox.aahub_home.rglob("*")
        if path.is_file() and session.stem.encode() in path.read_bytes()
    ]
    assert (
        sandbox.aahub("tasks", "reply", "last", "More", "--json").json["error"]["class"] == "unknown_session"
    )
