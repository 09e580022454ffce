"""What the hooks tell the inbox, `notify_command` and the user's screen."""

import json
import os
import time
from datetime import UTC, datetime
from unittest import mock

import psutil
import pytest

from adapters.claude_code import hooks as claude
from adapters.opencode import hooks as opencode
from hub.agents.limits import current_limits
from hub.hooks.main import respond
from hub.sessions.handoff_ready import ready_handoffs
from hub.sessions.waiting import current_waits, wait_file
from hub.work.inbox import read_inbox
from hub.work.quota import last_cut_off
from tests.briefs.sessions import done
from tests.briefs.test_handoff import stored
from tests.support import wait_until
from tests.support.hooks import hook

ASKS = {"notification_type": "permission_prompt", "message": "Run `deploy --token=abcd1234efgh5678`?"}
SPENT = {"error": "rate_limit", "last_assistant_message": "You've hit your limit"}


@pytest.fixture
def send(sandbox, inside, capsys):
    inside()

    def send(event, cli=claude, agent="claude-code", **fields):
        payload = {"session_id": "s1", "cwd": str(sandbox.project), "hook_event_name": event, **fields}
        reply = respond(cli, cli.__name__.split(".")[1].replace("_", "-"), agent, payload)
        assert not capsys.readouterr().err
        return reply

    return send


def reasons():
    return [wait["reason"] for wait in current_waits()]


def change_wait(**changes):
    with open(wait_file("claude-code", "s1"), "r+", encoding="utf-8") as file:  # noqa: PTH123
        text = json.dumps(json.load(file) | changes)
        file.truncate(file.seek(0))
        file.write(text)


def test_a_wait_is_in_the_inbox_until_it_is_answered_or_the_session_ends(sandbox, send):
    stored(sandbox, "s1", done("Add a footer."))
    send("Notification", **ASKS)
    (item,) = read_inbox().items
    assert (item.kind, item.title) == ("waiting", "Add a footer.")
    assert "deploy" in item.detail and "abcd1234" not in item.detail
    send("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    assert reasons() == []
    send("Stop")
    send("Notification", notification_type="idle_prompt", message="Claude is waiting for your input")
    assert reasons() == ["turn_ended"]
    send("UserPromptSubmit", prompt="Go on.")
    assert reasons() == []
    send("Stop")
    send("SessionEnd")
    assert reasons() == []
    send("StopFailure", **SPENT)
    send("SessionEnd")
    assert [item.kind for item in read_inbox().items] == ["cut_off"]


def test_a_wait_leaves_with_no_hook_when_it_is_stale_answered_or_its_cli_is_gone(sandbox, send):
    transcript = sandbox.write(sandbox.tmp / "s1.jsonl", "")
    os.utime(transcript, (0, 0))
    for changes in ({"at": time.time() - 13 * 3600}, {"process": [os.getpid(), 0]}, {"at": "damaged"}, None):
        send("Notification", transcript_path=str(transcript), **ASKS)
        assert reasons() == ["asks"]
        change_wait(**changes) if changes else os.utime(transcript, (0, time.time() + 10))
        assert reasons() == []


@pytest.mark.slow
def test_notify_command_runs_once_for_a_wait_and_not_for_one_that_is_answered_soon(sandbox):
    log = sandbox.write(sandbox.tmp / "log", "")
    command = f'echo "$AAHUB_NOTIFY_SESSION $AAHUB_NOTIFY_STATUS $AAHUB_NOTIFY_TEXT" >> {log}'

    def run(delay, *events):
        sandbox.write(
            sandbox.aahub_home / "config.toml", f"notify_command = '{command}'\nnotify_after = {delay}"
        )
        for event, fields in events:
            hook(sandbox, "claude-code", event, **fields)
        wait_until(lambda: not sandbox.processes())
        return sandbox.read(log).splitlines()

    assert run(3000, ("Stop", {}), ("UserPromptSubmit", {"prompt": "Go on."})) == []
    (line,) = run(0, ("Notification", ASKS), ("Notification", ASKS))
    assert line.startswith(f"claude-code:s1 waiting Claude Code in {sandbox.project}: Run `deploy")
    assert "abcd1234" not in line


def test_a_screen_that_stored_no_error_is_known_to_be_cut_off_by_its_hooks(sandbox, send):
    stored(sandbox, "s1", done("Add a footer."))
    opened_at = datetime.now(UTC)
    assert last_cut_off("claude-code", opened_at, sandbox.project) is None
    send("StopFailure", **SPENT)
    assert last_cut_off("claude-code", opened_at, sandbox.project).id == "s1"
    assert last_cut_off("claude-code", opened_at, sandbox.tmp) is None
    assert last_cut_off("claude-code", datetime.now(UTC), sandbox.project) is None


def test_a_spent_quota_is_recorded_until_the_agent_works_again(send):
    reply = send("Error", opencode, "opencode", error="You exceeded your current quota")
    assert reply["notice"].startswith("No other agent has room") and current_limits("opencode", []).spent
    send("Stop", opencode, "opencode")
    assert current_limits("opencode", []) is None


def test_the_fullest_window_is_recorded_but_not_over_a_spent_quota(send):
    def report(**windows):
        send(
            "Status",
            at=time.time() * 1000,
            windows=[{"kind": k, "percentUsed": v} for k, v in windows.items()],
        )
        return current_limits("claude-code", []).used_percent

    assert report(five_hour=12, seven_day=61.5, seven_day_opus=99, other="?") == 61.5
    send("StopFailure", **SPENT)
    assert report(five_hour=97) == 61.5


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("aahub handoff", "is ready"),
        (" Aahub  handoff --to=codex --new\n", "to Codex is ready"),
        ("aahub handoff codx", "Did you mean `codex`"),
        ("aahub handoff is broken, fix it", None),
        ("aahub", None),
    ],
)
def test_only_the_command_itself_is_kept_from_the_model(sandbox, send, prompt, said):
    stored(sandbox, "s1", done("Add a footer."))
    reply = send("UserPromptSubmit", prompt=prompt)
    assert said in reply["reason"] if said else not reply
    assert [each.ref for each in ready_handoffs()] == (["claude-code:s1"] if "ready" in str(said) else [])


def test_a_request_is_over_once_a_command_of_that_session_runs(sandbox, send):
    for session, left in (("another", ["asks"]), ("s1", [])):
        send("Notification", **ASKS)
        sandbox.start("sleep", "600", env={"CODEX_THREAD_ID": session})
        now = time.time()
        change_wait(at=now - 10, process=[os.getpid(), psutil.Process().create_time()])
        with mock.patch("time.time", return_value=now + 10):
            assert reasons() == left


def test_opencode_tells_of_an_answer(send):
    send("Notification", opencode, "opencode", message="OpenCode has a question")
    assert reasons() == ["asks"]
    send("Answered", opencode, "opencode")
    assert reasons() == []


def test_a_screen_with_no_session_hands_off_no_other(sandbox, send):
    stored(sandbox, "s1", done("Add a footer."))
    assert "nothing to hand off" in send("Command", session_id=None, words="handoff")["reason"]
