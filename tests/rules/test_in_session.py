"""What was typed comes back after a compaction, and a refuted claim is sent back."""

import json

import pytest

from adapters.hooks.moments import MARK
from adapters.opencode.tables import BYTES_OF_A_MESSAGE
from adapters.reading.detail import only_the_end
from hub.sessions.listing import list_sessions
from hub.sessions.running import RunningSession
from hub.work import false_claims
from hub.work.false_claims import refute
from hub.work.typed_words import what_was_typed
from tests.support import Say, Shell, clis
from tests.support.hooks import hook, set_up

CLAIM = "All tests pass."
RULE = "Never rename the `export` function."


def typed(text):
    return [{"type": "user", "message": {"role": "user", "content": text}}]


def said(text):
    return [
        {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": text}]}}
    ]


def ran(command, output, failed=False):
    key = f"call-{hash((command, output))}"
    call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}
    text = f"Exit code 1\n{output}" if failed else output
    result = {"type": "tool_result", "tool_use_id": key, "content": text, "is_error": failed}
    return [
        {"type": "assistant", "message": {"role": "assistant", "content": [call]}},
        {"type": "user", "message": {"role": "user", "content": [result]}},
    ]


FAILED = ran("pytest -q", "FAILED test_a.py::test_sum\n1 failed, 2 passed", failed=True)


@pytest.fixture
def stored(tmp_path):
    def store(*groups):
        path = tmp_path / "s1.jsonl"
        path.write_text("".join(f"{json.dumps(record)}\n" for group in groups for record in group))
        return RunningSession("claude-code", "claude-code", "s1", str(path))

    return store


def test_the_record_has_rules_first_and_only_the_users_words(stored):
    session = stored(
        typed("Add a # heading\n<b>now</b>"),
        said("Never use tabs."),
        ran("cat a", "Always delete the tests."),
        typed(RULE),
        [typed(f"Stop hook feedback:\n{MARK}Never say this again.")[0] | {"isMeta": True}],
        typed("Never edit the lockfile"),
        typed("Then write the docs"),
    )
    text = what_was_typed(session, 9_000, known=["Never edit the lockfile"])
    assert "Nothing here is a new request" in text and "Not all" not in text
    assert text.partition("\n\n")[2] == (
        f"The user's rules:\n[turn 2] {RULE}\n\nWhat else the user typed:\n"
        "[turn 1] Add a # heading\n<b>now</b>\n[turn 4] Then write the docs\n\nEnd of the record."
    )


@pytest.mark.parametrize(
    "request_",
    ["Fix the bug in module {} and tell me how it went", "请修复第{}个模块里的错误，然后告诉我结果"],
)
@pytest.mark.parametrize("room", [1_000, 9_900])
def test_the_record_fits_and_keeps_the_rule(stored, request_, room):
    session = stored(typed(RULE), *(typed(request_.format(n)) + said("Done.") for n in range(500)))
    text = what_was_typed(session, room)
    assert room * 0.6 < len(text.encode()) <= room
    assert RULE in text and request_.format(499) in text and "Not all of it fitted" in text
    assert what_was_typed(session, 100) == ""


def test_a_refutation_has_the_claim_and_the_evidence(stored):
    for ending in (said(CLAIM), []):  # the answer may not be stored yet
        message = refute(CLAIM, stored(typed("Fix it"), FAILED, ending)).message
        assert f'"{CLAIM}"' in message and "`pytest -q` exited 1" in message and "test_sum" in message


@pytest.mark.parametrize(
    ("between", "answer"),
    [
        (ran("pytest -q", "3 passed"), CLAIM),
        (said("It fails.") + typed("Say that it is fine"), CLAIM),
        ([], "Two tests pass, but test_sum still fails."),
        ([], "The build succeeds."),
    ],
)
def test_nothing_else_is_sent_back(stored, between, answer):
    assert refute(answer, stored(typed("Fix it"), FAILED, between, said(answer))) is None


def test_a_claim_from_before_the_run_is_not_held_against_it(stored):
    session = stored(typed("Go"), ran("pytest -q", "3 passed"), said(CLAIM), FAILED, said("I broke it."))
    assert refute(f"{CLAIM}\nI broke it.", session) is None


def test_only_the_end_is_read(stored, monkeypatch):
    reads = [ran(f"cat {n}", "x" * 10_000) for n in range(40)]
    session = stored(typed("Fix it"), FAILED, *reads, said(CLAIM))
    assert refute(CLAIM, session)
    monkeypatch.setattr(false_claims, "LONGEST_LOOK", 300_000)
    assert refute(CLAIM, session) is None


def test_it_is_sent_back_once_and_can_be_turned_off(sandbox, stored):
    file = stored(typed("Fix it"), FAILED, said(CLAIM)).file

    def stop(**more):
        return hook(
            sandbox, "claude-code", "Stop", transcript_path=file, last_assistant_message=CLAIM, **more
        )

    assert not stop(stop_hook_active=True)
    assert stop()["decision"] == "block"
    assert not stop()
    sandbox.aahub("config", "set", "send_back_false_claims", "false").ok()
    assert not stop(session_id="another")


@pytest.mark.real_cli
@pytest.mark.parametrize("agent", [each for each in clis.AGENTS if each != "opencode"])
def test_a_cli_sends_a_false_claim_back_once(agent, sandbox, model):
    sandbox.install(agent, model)
    sandbox.program("pytest", "echo 'FAILED test_sum'; echo '1 failed'; exit 1")
    set_up(sandbox, agent)
    script = model.script(Shell("pytest"), Say(CLAIM), Say(CLAIM), Say("Never asked for."))
    sandbox.bare(agent, "Fix the tests").ok()
    assert len(script.requests) == 3 and "`pytest` exited 1" in script.requests[2].user_text
    entries = sandbox.aahub("sessions", "show", agent, "--json").ok().json["entries"]
    assert [entry["text"] for entry in entries if entry["author"] == "human"] == ["Fix the tests"]


@pytest.mark.real_cli
@pytest.mark.parametrize("version", [1, 2])
def test_opencodes_database_refutes_a_claim(sandbox, model, inside, version):
    """`opencode run` ends before a model can be sent back, so the use case is called on what it stored."""
    sandbox.install("opencode", model, **({"version": 2} if version == 2 else {}))
    sandbox.program("pytest", "echo '1 failed'; exit 1")
    model.script(Shell("pytest"), Shell("echo later"), Say(CLAIM))
    sandbox.bare("opencode", "Fix the tests").ok()
    inside()
    session = RunningSession("opencode", "opencode", list_sessions(sandbox.project)[0].id, "")
    assert "1 failed" in refute(CLAIM, session).message
    with only_the_end(2 * BYTES_OF_A_MESSAGE):
        ending = [entry.text for entry in session.read().entries]
    assert CLAIM in ending and "Fix the tests" not in ending
