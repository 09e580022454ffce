"""The ACP, Gemini CLI and OpenCode translators, on what the real CLIs sent."""

import copy
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.acp import events as acp
from adapters.driver.api_errors import api_failure, says_quota_is_spent
from adapters.gemini import events as gemini
from adapters.gemini import stream_json
from adapters.gemini.live_session import LiveSession
from adapters.opencode import events as opencode
from adapters.shapes import as_dict
from schemas.codec import to_json
from schemas.errors import HubError
from tests.adapters.task_driver import Seen
from tests.support.contract import validate

RECORDINGS = Path(__file__).parent / "recordings"
RECORDED_AT = datetime(2026, 12, 25, 7, 40, 35, tzinfo=UTC)


def load(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_bytes().splitlines()]


def replay(name, lines):
    """Gemini's stored session is not there, as when its recording is off."""
    run, live = Seen(), LiveSession(RECORDINGS)
    if "/acp" in name:
        translator = gemini.Translator(live) if name.startswith("gemini") else acp.Translator("Agent")
        for line in lines:
            params = as_dict(as_dict(line.get("message")).get("params"))
            run.events += translator.translate(as_dict(params.get("update")))
            if "toolCall" in params:
                call, events = translator.asked(as_dict(params["toolCall"]))
                run.asked.append(call)
                run.events += events
        run.events += translator.late_events(final=True) + translator.finish({})
        response = as_dict(as_dict(lines[-1].get("message")).get("result"))
        return run, lambda: translator.outcome({"stopReason": "end_turn"} | response)
    if name.startswith("gemini"):
        translator = stream_json.Translator(live)
        run.events = [event for line in lines for event in translator.translate(line)]
        return run, lambda: translator.outcome(0, "")
    if "/run" in name:
        translator = opencode.Translator()
        run.events = [event for line in lines for event in translator.translate_line(line)]
        return run, translator.outcome
    session = re.search(r"ses_\w+", json.dumps(load(name)))[0]
    translator = opencode.Translator(session)
    for line in lines:
        run.events += translator.translate(as_dict(line.get("event")), RECORDED_AT)
    return run, translator.outcome


def ending(outcome):
    try:
        found = outcome()
    except HubError as error:
        found = error
    return found.failure.class_ if isinstance(found, HubError) else found.result


CASES = {
    "gemini/acp-429": ([], "agent_error"),
    "gemini/empty-reply": ([], "agent_error"),
    "gemini/failing-command": ([("unknown", None)], "All tests pass."),
    "opencode/serve-permission": ([("ok", 0)], "I wrote made.txt."),
    "opencode/serve-abort": ([("interrupted", None)], "agent_error"),
    "opencode/serve-401": ([], "auth"),
    "opencode/serve-429": ([], "quota"),
    "opencode/run-false-pass": ([("failed", 1)], "All tests pass."),
    "opencode/run-denied": ([("rejected", None)], "agent_error"),
}


@pytest.mark.parametrize("name", CASES)
def test_recording_has_its_true_ending(name):
    run, outcome = replay(name, load(name))
    assert (run.results, ending(outcome)) == CASES[name]


ENDINGS = {
    "gemini/acp-answer": "Final.",
    "gemini/acp-empty-after-call": "",
    "gemini/acp-thinking-only": "agent_error",
    "gemini/acp-cut": "network",
    "gemini/acp-cut-after-call": "network",
    "gemini/acp-content-filter": "agent_error",
    "gemini/acp-hook-blocks-prompt": "agent_error",
    "gemini/acp-hook-stops-model": "agent_error",
    "gemini/acp-loop": "step_limit",
    "gemini/hook-blocks-prompt": "blocked",
    "gemini/hook-after-call": "agent_error",
    "gemini/loop": "step_limit",
    "opencode/serve-empty-after-call": "",
    "opencode/serve-cut": "network",
    "opencode/serve-overflow": "context_overflow",
    "opencode/serve-content-filter": "agent_error",
    "opencode/serve-length": "agent_error",
}


@pytest.mark.parametrize("name", ENDINGS)
def test_only_what_the_model_said_last_of_its_own_accord_is_an_answer(name):
    assert ending(replay(name, load(name))[1]) == ENDINGS[name]


def test_a_gateway_that_counts_no_tokens_does_not_make_geminis_answer_look_cut():
    lines = [line for line in load("gemini/acp-answer") if "usage_update" not in json.dumps(line)]
    assert ending(replay("gemini/acp", lines)[1]) == "Final."


@pytest.mark.parametrize("name", ["serve-cut", "serve-overflow"])
def test_opencode_is_not_left_to_try_for_ever(name):
    lines = load(f"opencode/{name}")
    translator = opencode.Translator(re.search(r"ses_\w+", json.dumps(lines))[0])
    for line in lines:
        translator.translate(line["event"], RECORDED_AT)
    assert translator.has_ended and "idle" not in json.dumps(lines)


@pytest.mark.parametrize(
    ("reason", "expected"),
    [("end_turn", "Half"), ("max_turn_requests", "step_limit")]
    + [(reason, "agent_error") for reason in ("max_tokens", "refusal", "cancelled", "paused", None)],
)
def test_an_acp_agent_must_say_that_its_turn_has_ended(reason, expected):
    translator = acp.Translator("Agent")
    translator.translate(
        {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Half"}}
    )
    translator.finish({})
    assert ending(lambda: translator.outcome({"stopReason": reason})) == expected


def test_gemini_commands_are_known_without_the_stored_session_but_not_called_successful():
    run, _ = replay("gemini/acp", load("gemini/acp-exchange"))
    assert (run.asked[0].name, run.asked[0].command) == ("execute", "echo made > made.txt")
    assert [outcome for outcome, _ in run.results] == ["unknown", "failed", "unknown", "unknown"]


def test_gemini_mode_changes_and_retries_are_not_the_models_words():
    modes, _ = replay("gemini/acp", load("gemini/acp-modes"))
    retries, _ = replay("gemini/acp", load("gemini/acp-429"))
    assert modes.of("message") and not any("MODE_UPDATE" in event.text for event in modes.of("message"))
    assert ("rejected", None) in modes.results
    assert retries.of("token") == []
    assert retries.notices("retry").splitlines()[0] == "Retry 1/10 in 4 s: You exceeded your current quota"


def test_a_title_cannot_pass_a_call_off_as_harmless():
    translator = acp.Translator("Agent")
    command, _ = translator.asked(
        {"toolCallId": "1", "kind": "execute", "title": "ls", "rawInput": {"x": "rm"}}
    )
    other, _ = translator.asked({"toolCallId": "2", "kind": "think", "title": "read_file"})
    assert (command.name, command.command, other.name) == ("execute", None, "other")


@pytest.mark.parametrize(
    ("message", "status", "expected"),
    [
        ('{"error": {"message": "API key not valid. Please pass a valid API key."}}', 400, "auth"),
        ("Your credit balance is too low", 400, "quota"),
        ("exception TypeError: fetch failed sending request", 500, "network"),
        ("Cannot connect to API: Unable to connect.", None, "network"),
        (
            "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            400,
            "context_overflow",
        ),
        ("Overloaded", 529, "network"),
        ("The model is overloaded.", 503, "network"),
        ("Cannot read properties of undefined", 500, "agent_error"),
    ],
)
def test_provider_errors_get_their_class(message, status, expected):
    assert api_failure("Agent", message, status).failure.class_ == expected


def test_a_limit_per_minute_is_not_a_spent_quota():
    assert not says_quota_is_spent("You exceeded your current quota. Please retry in 21.5s.")
    assert says_quota_is_spent("You have exhausted your capacity. Your quota will reset after 3h20m5s.")


def slots(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from slots(inner)


ALL = {
    name: load(name) for name in (*CASES, *ENDINGS, "gemini/acp-exchange", "gemini/acp-modes", "opencode/acp")
}
JUNK = st.sampled_from([None, True, -1, 1.5, 10**18, "", "x", [], [None, {}], {}, {"type": []}])


@given(st.sampled_from(list(ALL)), st.randoms(use_true_random=True), JUNK)
def test_damaged_messages_give_valid_events_or_none(name, random, junk):
    lines = copy.deepcopy(ALL[name])
    places = [slot for line in lines for slot in slots(line)]
    for holder, key in random.sample(places, len(places) // 10):
        holder[key] = junk
    run, outcome = replay(name, lines)
    for event in run.events:
        validate(json.loads(to_json(event)), "Event")
    with suppress(HubError):
        outcome()
