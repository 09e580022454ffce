"""Every way in which the user's terminal, or whoever reads the output, can go away."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.embedding.mcp_client import Client
from tests.support import Hang, Say, Shell, Wait, wait_until
from tests.support.waiting import PATIENCE

pytestmark = [pytest.mark.real_cli, pytest.mark.posix("signals and a pseudo-terminal")]

RUN = "aahub run Go --agent claude"
CANCELLED, DENIED, SUCCEEDED = ("cancelled", "cancelled"), ("failed", "denied"), ("succeeded", None)


@pytest.fixture(autouse=True)
def agents(claude, sandbox, model):
    sandbox.install("hub", model)


def shell(sandbox, line):
    return sandbox.terminal("-c", line, program=sandbox.bin / "bash")


def endings(sandbox):
    """Of each task, once nothing runs any more."""
    wait_until(lambda: not sandbox.processes(), "the last process to end", timeout=60)
    tasks = sandbox.aahub("tasks", "--json").ok().json["tasks"]
    assert not (sandbox.project / "made").exists()
    return [(task["status"], task["error"] and task["error"]["class"]) for task in tasks]


def deciders(sandbox):
    events = sandbox.aahub("tasks", "log", "last", "--json").ok().json["events"]
    return [event["by"] for event in events if event["type"] == "decision"]


def held(model, *steps):
    model.script(wait := Wait(), *steps)
    return wait


@pytest.mark.parametrize(
    ("line", "ending", "by"),
    [
        (f"exec {RUN}", [CANCELLED], []),
        (f"echo data | {RUN}; true", [CANCELLED], []),
        ("exec aahub compare Go --agent claude --agent claude", [CANCELLED] * 2, []),
        (f"trap '' HUP; exec {RUN}", [DENIED], ["nobody"]),
    ],
)
def test_a_window_closed_at_a_question_is_no_answer(sandbox, model, line, ending, by):
    model.default = lambda request: Say("Gave up.") if request.tool_results else Shell("touch made")
    terminal = shell(sandbox, line)
    terminal.expect("Allow?")
    terminal.send("y")
    terminal.close()
    assert (endings(sandbox), deciders(sandbox)) == (ending, by)
    assert "exec" not in line or terminal.wait() == (4 if by else 130)


def test_ctrl_d_at_a_question_is_not_the_users_refusal(sandbox, model):
    model.script(Shell("touch made"))
    terminal = shell(sandbox, RUN)
    terminal.expect("Allow?")
    terminal.send("\x04")
    assert (terminal.wait(), endings(sandbox), deciders(sandbox)) == (4, [DENIED], ["nobody"])
    assert "rejected" not in model.last.tool_results[0]


def test_what_is_piped_in_never_answers_for_a_terminal_that_has_gone(sandbox, model):
    wait = held(model, Shell("touch made"))
    late_yes = "until [ -e ~/go ]; do sleep 0.1; done; while echo y; do sleep 0.1; done"
    terminal = shell(sandbox, f"trap '' HUP; ({late_yes}) | {RUN}")
    assert wait.reached.wait(PATIENCE)
    terminal.close()
    (sandbox.home / "go").touch()
    wait.release()
    assert (endings(sandbox), deciders(sandbox)) == ([DENIED], ["nobody"])


@pytest.mark.parametrize("line", [f"trap '' HUP; exec {RUN}", f"exec nohup {RUN}"])
def test_a_task_that_is_meant_to_outlive_its_terminal_does(sandbox, model, line):
    wait = held(model, Shell("ls"), "Listed.")
    terminal = shell(sandbox, line)
    assert wait.reached.wait(PATIENCE)
    terminal.close()
    wait.release()
    assert (terminal.wait(), endings(sandbox)) == (0, [SUCCEEDED])


@pytest.mark.parametrize("how", ["ctrl-backslash", "shell killed"])
def test_other_ends_of_a_review_cancel_it(sandbox, model, how):
    sandbox.write("README.md", "Changed\n")
    model.script(hang := Hang())
    terminal = shell(sandbox, "aahub review --agent claude; true")
    assert hang.reached.wait(PATIENCE)
    terminal.process.kill() if how == "shell killed" else terminal.send("\x1c")
    assert endings(sandbox) == [CANCELLED] and "Traceback" not in terminal.text


def test_ctrl_z_pauses_a_task_and_a_question_and_leaves_a_cursor(sandbox, model):
    wait = held(model, Shell("touch allowed"))
    terminal = sandbox.terminal("--norc", "-i", program=sandbox.bin / "bash")
    terminal.send(f"{RUN}; echo code=$?\r")
    assert wait.reached.wait(PATIENCE)
    for _ in ("at work", "at the question"):
        terminal.send("\x1a")
        terminal.expect("Stopped")
        assert terminal.raw.rfind("\x1b[?25h") > terminal.raw.rfind("\x1b[?25l")
        wait.release()
        terminal.send("fg\r")
        terminal.expect("Allow?")
    terminal.send("y\r")
    terminal.expect("succeeded")
    assert (sandbox.project / "allowed").exists() and deciders(sandbox) == ["user"]


@pytest.mark.parametrize(
    ("line", "code", "ending"),
    [
        (f"{RUN} --mode json | true", 130, CANCELLED),
        (f"{RUN} 2>&1 | true", 130, CANCELLED),
        (f"{RUN} 2> >(true)", 4, DENIED),
        (f"{RUN} --json | true", 4, DENIED),
        (f"{RUN} <&- >&- 2>&-", 4, DENIED),
        (f"{RUN} --detach; aahub tasks cancel last; aahub tasks wait last --json | true", 130, CANCELLED),
    ],
)
def test_the_exit_code_is_the_tasks_whoever_stops_reading(sandbox, model, line, code, ending):
    model.script(Shell("touch made"), Hang() if ending == CANCELLED else "Gave up.")
    done = sandbox.run("bash", "-o", "pipefail", "-c", line)
    assert (done.code, endings(sandbox)) == (code, [ending]) and "Error" not in done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_result_that_cannot_be_written_is_an_error_and_is_kept(sandbox):
    done = sandbox.run("bash", "-c", f"{RUN} --json >/dev/full")
    assert done.code == 1 and done.stderr.startswith("error: No space left on device: stdout")
    assert endings(sandbox) == [SUCCEEDED]


def test_a_reader_that_has_stalled_does_not_hold_up_a_signal(sandbox, model):
    model.script([Say("word " * 60_000), Shell("ls")], Hang())
    process = sandbox.popen("run", "Go", "--agent", "claude", "--mode", "json")
    while "word word" not in os.read(process.stdout.fileno(), 1000).decode():
        pass
    process.terminate()
    assert (process.wait(30), endings(sandbox)) == (130, [CANCELLED])


# One character, since the screen may draw a word in pieces.
@pytest.mark.parametrize(("step", "shown"), [(Shell("touch made"), "Allow?"), (Hang("§"), "§")])
def test_a_chat_ends_with_its_terminal_even_without_the_signal(sandbox, model, step, shown):
    model.script(step)
    terminal = shell(sandbox, "trap '' HUP; exec aahub chat")
    terminal.answer("Ctrl-D leaves", "Go")
    terminal.expect(shown)
    terminal.close()
    assert (terminal.wait(), endings(sandbox), deciders(sandbox)) == (130, [CANCELLED], [])


@pytest.mark.parametrize("how", ["closed", "closed, no signal", "terminated"])
def test_the_dashboard_ends_its_chat_and_gives_the_terminal_back(sandbox, model, how):
    model.script(hang := Hang())
    terminal = shell(sandbox, "trap '' HUP; " * how.endswith("signal") + "exec aahub ui chat")
    terminal.answer("A message.", "Go")
    assert hang.reached.wait(PATIENCE)
    terminal.process.terminate() if how == "terminated" else terminal.close()
    assert (terminal.wait(), endings(sandbox)) == (130, [CANCELLED])
    assert how != "terminated" or "\x1b[?1049l" in terminal.raw


def test_an_rpc_client_that_dies_at_a_request_has_refused_nothing(sandbox, model):
    model.script(Shell("touch made"), Hang())
    server = sandbox.popen("chat", "--mode", "rpc", stdin=subprocess.PIPE)
    print(json.dumps({"type": "session.start", "prompt": "Go"}), file=server.stdin, flush=True)
    while json.loads(server.stdout.readline())["type"] != "interrupt":
        pass
    server.stdout.close()
    server.stdin.close()
    assert (server.wait(PATIENCE), server.stderr.read()) == (130, "")
    assert (endings(sandbox), deciders(sandbox)) == ([CANCELLED], ["nobody"])


def test_a_task_in_the_background_outlives_its_mcp_server_and_its_watchers(sandbox, model):
    wait = held(model, "Still here.")
    client = Client(sandbox)
    client.call("delegate", agent="claude-code", prompt="Go")
    assert wait.reached.wait(PATIENCE)
    closed, spared = (shell(sandbox, f"{how}exec aahub tasks wait last") for how in ("", "trap '' HUP; "))
    wait_until(lambda: "-c" not in psutil.Process(spared.process.pid).cmdline())  # past its `trap`
    os.killpg(client.process.pid, signal.SIGHUP)
    closed.close()
    spared.close()
    wait.release()
    assert (spared.wait(), endings(sandbox), client.process.stderr.read()) == (0, [SUCCEEDED], "")
