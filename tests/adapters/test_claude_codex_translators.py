"""Recorded output of Claude Code and Codex, whole and damaged."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.claude_code import events as claude_events
from adapters.codex import events as codex_events
from adapters.codex import failures, items
from adapters.codex.exec_events import as_notification
from adapters.codex.rollout import HiddenCalls, counts_in
from adapters.reading.tail import SessionTail
from adapters.shapes import as_dict, as_text
from schemas.codec import from_json, to_json
from schemas.errors import HubError
from tests.adapters.task_driver import Seen

RECORDINGS = Path(__file__).with_name("recordings")


def recording(folder, name):
    lines = map(json.loads, (RECORDINGS / folder / f"{name}.jsonl").read_bytes().splitlines())
    return [line.get("msg", line) for line in lines if line.get("dir") != "send"]


def replay_claude(lines):
    translator, seen = claude_events.Translator(resumed=True), Seen()
    for line in lines:
        seen.events += [] if translator.ended else translator.translate(line)
    seen.outcome, seen.failure = translator.outcome, translator.failure and translator.failure.failure
    return seen


def replay_codex(lines):
    translator, seen = codex_events.Translator(), Seen()
    for line in lines:
        match line:
            case {"method": str(method), "params": dict(params)}:
                notification = method, params
                translator.thread = translator.thread or as_text(params.get("threadId")) or None
            case _:
                notification = as_notification(line)
        if notification and not translator.ended:
            seen.events += translator.translate(*notification)
    seen.events += translator.unfinished()
    try:
        seen.outcome = translator.outcome()
    except HubError as error:
        seen.failure = error.failure
    return seen


REPLAY = {"claude-code": replay_claude, "codex": replay_codex}
CASES = [
    ("claude-code", "401", "auth", [], 0),
    ("claude-code", "not-logged-in", "auth", [], 0),
    ("claude-code", "429", "quota", [], 0),
    ("claude-code", "usage-limit", "quota", [], 0),
    ("claude-code", "resume-unknown", "unknown_session", [], 0),
    ("claude-code", "resume", None, [], 100),
    ("claude-code", "denied", None, [("rejected", None)], 200),
    ("claude-code", "false-pass", None, [("failed", 1)], 200),
    ("claude-code", "interrupted", "agent_error", [("interrupted", None)], 100),
    ("claude-code", "sigint", "agent_error", [("interrupted", None)], 100),
    ("claude-code", "structured", None, [("ok", None)], 100),
    ("claude-code", "subagent", None, [("ok", 0), ("ok", None)], 400),
    ("codex", "401", "auth", [], 0),
    ("codex", "missing-key", "auth", [], 0),
    ("codex", "429", "quota", [], 0),
    ("codex", "code-mode", None, [("failed", 1), ("ok", None)], 0),
    ("codex", "denied-approval", None, [("rejected", None)], 0),
    ("codex", "app-401", "auth", [], 0),
    ("codex", "app-429", "quota", [], 0),
    ("codex", "app-resume", None, [], 100),
    ("codex", "app-interrupted", "agent_error", [("interrupted", None)], 100),
    ("codex", "bridge-decline", None, [("rejected", None)], 200),
]
JUNK = st.sampled_from([None, True, -1, 1.5, 10**18, "", "x", [], [None], [{}], {}, {"type": []}])


@pytest.mark.parametrize(("agent", "name", "error_class", "results", "tokens"), CASES)
def test_recording(agent, name, error_class, results, tokens):
    seen = REPLAY[agent](recording(agent, name))
    assert (seen.failure and seen.failure.class_) == error_class
    assert (seen.results, seen.usage.input_tokens) == (results, tokens)
    if error_class in ("auth", "quota"):
        assert not seen.of("message")  # the CLI's error text is not the model's


ENDINGS = [
    ("claude-code", "hook-stops-prompt", "blocked"),
    ("claude-code", "hook-defers", "blocked"),
    ("claude-code", "hook-never-accepts", "blocked"),
    ("claude-code", "hook-stops-at-end", "Final."),
    ("claude-code", "max-turns", "step_limit"),
    ("claude-code", "overflow", "context_overflow"),
    ("claude-code", "refusal", "agent_error"),
    ("claude-code", "length", "agent_error"),
    ("claude-code", "length-once", "The answer is42."),
    ("claude-code", "thinking-only", ""),
    ("codex", "app-hook-stops-start", "blocked"),
    ("codex", "app-hook-after-call", "Final."),
    ("codex", "app-overflow", "context_overflow"),
    ("codex", "app-content-filter", "agent_error"),
    ("codex", "app-empty-after-call", ""),
    ("codex", "hook-blocks-prompt", "agent_error"),
    ("codex", "overflow", "context_overflow"),
]


@pytest.mark.parametrize(("agent", "name", "expected"), ENDINGS)
def test_only_what_the_model_said_last_of_its_own_accord_is_an_answer(agent, name, expected):
    seen = REPLAY[agent](recording(agent, name))
    assert (seen.failure.class_ if seen.failure else seen.outcome.result) == expected


@pytest.mark.parametrize(("reason", "is_finished"), [("a_new_reason", False), (None, True)])
def test_claude_codes_reason_must_be_known_unless_it_is_too_old_to_give_one(reason, is_finished):
    *lines, result = recording("claude-code", "resume")
    assert bool(replay_claude([*lines, result | {"terminal_reason": reason}]).outcome) == is_finished


def damage(value, random, junk):
    if random.random() < 0.04:
        return junk
    if isinstance(value, dict):
        return {key: damage(inner, random, junk) for key, inner in value.items() if random.random() > 0.02}
    return [damage(inner, random, junk) for inner in value] if isinstance(value, list) else value


def assert_valid(events):
    for event in events:
        assert from_json(type(event), to_json(event)) == event


@settings(max_examples=300)
@given(st.sampled_from(CASES + ENDINGS), st.randoms(use_true_random=True), JUNK)
def test_damaged_lines_give_valid_events(case, random, junk):
    agent, name, *_ = case
    lines = [damage(line, random, junk) for line in recording(agent, name)]
    assert_valid(REPLAY[agent]([line for line in lines if isinstance(line, dict)]).events)


BLOCKED = [
    {"type": "function_call", "call_id": "a", "name": "exec_command", "arguments": '{"cmd": "touch x"}'},
    {"type": "function_call_output", "call_id": "a", "output": "Process exited with code 1\nOutput:\nNo"},
    {"type": "item_completed", "item": {"id": "b", "command": ["sh", "-c", "ls"]}},
    {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": '({cmd: "touch \\y"})'},
    {
        "type": "custom_tool_call_output",
        "call_id": "c",
        "output": [{"text": '{"chunk_id":"1","exit_code":2}'}],
    },
    {
        "type": "token_count",
        "info": {"total_token_usage": {"input_tokens": 1}},
        "rate_limits": {"primary": {}},
    },
]


def hidden_in(payloads, streamed=()):
    hidden = HiddenCalls(streamed)
    return Seen(events=[event for payload in payloads for event in hidden.translate(payload)])


def test_only_calls_that_the_stream_left_out_are_taken_from_the_session():
    assert hidden_in(BLOCKED).results == [("failed", 1), ("failed", 2)]
    assert hidden_in(BLOCKED, streamed={"touch x"}).results == [("failed", 2)]


@given(st.randoms(use_true_random=True), JUNK)
def test_damaged_stored_records_give_valid_events(random, junk):
    payloads = [as_dict(damage(payload, random, junk)) for payload in BLOCKED * 3]
    assert_valid(hidden_in(payloads).events)
    counts = [{"method": method, "params": params} for p in payloads for method, params in counts_in(p)]
    assert_valid(replay_codex([{"type": "turn.started"}, *counts]).events)


def test_a_call_that_only_the_session_shows_outdates_the_answer_once_the_session_is_whole():
    def ended_on_call(*payloads):
        hidden = HiddenCalls(())
        for payload in payloads:
            hidden.translate(payload)
        return hidden.ended_on_call

    said, end = {"type": "message", "role": "assistant"}, {"type": "task_complete"}
    assert ended_on_call(said, BLOCKED[0], end)
    assert not ended_on_call(BLOCKED[0], said, end) and not ended_on_call(said, BLOCKED[0])


def test_a_followed_session_waits_for_a_torn_line_and_cuts_a_huge_one(tmp_path):
    path = tmp_path / "session.jsonl"
    start = b'{"n": 0, "huge": "' + b"x" * 10_000_000 + b'"}\n{"n": 1}\n{"n": '
    path.write_bytes(start)
    tail = SessionTail(path, from_start=True)
    huge, small = tail.new_records()
    assert len(huge["huge"]) < 100_000 and small == {"n": 1}
    path.write_bytes(start + b"2}\n")
    assert list(tail.new_records()) == [{"n": 2}]


@pytest.mark.parametrize(
    ("message", "info", "expected"),
    [
        ("Reconnecting... waiting for network", None, "network"),
        ("failed", {"httpConnectionFailed": {"httpStatusCode": None}}, "network"),
        ("unexpected status 503 Service Unavailable", None, "network"),
        ("unexpected status 404 Not Found: no such model", None, "agent_error"),
        ("exceeded retry limit, last status: 429 Too Many Requests", None, "rate_limit"),
        ("You've hit your usage limit. Try again at 9:36 AM.", None, "quota"),
        ("Out of room.", "contextWindowExceeded", "agent_error"),
    ],
)
def test_codex_errors(message, info, expected):
    assert failures.classify({"message": message, "codexErrorInfo": info}) == expected


def test_a_patch_shows_moved_and_deleted_files():
    changes = [
        {"path": "a", "kind": {"type": "update", "move_path": "b"}, "diff": "@@ -1 +1 @@\n-x\n+y\n"},
        {"path": "c", "kind": {"type": "delete"}, "diff": "gone\n"},
    ]
    call = items.call_of({"type": "fileChange", "id": "1", "changes": changes})
    assert call.paths == ["a", "b", "c"]
    assert items.diff_of(call) == (
        "--- a\n+++ b\n@@ -1 +1 @@\n-x\n+y\n--- c\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-gone\n"
    )
