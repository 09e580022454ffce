"""No schema and no answer can hang a task, and what a schema means stays Python's."""

import json
import signal

import anyio
import pytest

from adapters.protocol import Outcome
from hub.tasks import structured
from schemas.errors import HubError
from tests.support import Call, Say, wait_until

pytestmark = pytest.mark.slow

WORDS = "^([a-z]+ ?)*$"
ENDLESS = "^(?=.)([a-z]+ ?)*$"  # no linear engine has the lookahead
SENTENCE = "the quick brown fox jumps over the lazy dog again and again and again."
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
OBJECTS = [{"n": number} for number in range(20_000)]
DOUBLING = {
    "$defs": {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": False},
    "$ref": "#/$defs/d0",
}


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def checked(schema, answer):
    return anyio.run(structured.structured_result, Outcome(result=json.dumps(answer)), schema)


FITTING = {
    "lookahead": ({"pattern": r"^(?=.*\d)(\w)\1"}, "éé1"),
    "a match after a runaway": ({"pattern": r"^(\w+ ?)*$|é\.$"}, f"{SENTENCE[:-1]} café."),
    "patternProperties": ({"patternProperties": {WORDS: False}}, {SENTENCE: 1}),
    "many objects": (DRAFT_7 | {"uniqueItems": True, "items": {"$ref": "#"}}, [OBJECTS]),
    "true is not 1": ({"uniqueItems": True}, [1, True, [0], [False], {"a": 1}, {"a": True}, {}, []]),
    "as deep as may be": ({}, nested(structured.MOST_LEVELS)),
}
UNFITTING = {
    "pattern": ({"pattern": WORDS}, SENTENCE),
    "Unicode": ({"items": {"pattern": r"^(\w+ ?)*$"}, "maxItems": 9}, ["日本語 é", f"é {SENTENCE}"]),
    "propertyNames": ({"propertyNames": {"pattern": WORDS}}, {SENTENCE: 1}),
    "additionalProperties": (
        {"patternProperties": {WORDS: {}}, "additionalProperties": False},
        {SENTENCE: 1},
    ),
    "unevaluated": ({"patternProperties": {WORDS: {}}, "unevaluatedProperties": False}, {SENTENCE: 1}),
    "a repeated object": ({"uniqueItems": True}, [*OBJECTS, {"n": 7.0}]),
}


@pytest.mark.posix("a timer that interrupts")
@pytest.mark.parametrize("name", FITTING)
def test_an_answer_that_fits(name):
    schema, answer = FITTING[name]
    assert checked(schema, answer) == answer


@pytest.mark.posix("a timer that interrupts")
@pytest.mark.parametrize("name", UNFITTING)
def test_an_answer_that_does_not_fit(name):
    with pytest.raises(HubError, match="does not fit"):
        checked(*UNFITTING[name])


@pytest.mark.parametrize("schema", [{"pattern": ENDLESS}, DOUBLING], ids=["lookahead", "anyOf"])
def test_a_check_without_end_is_given_up(schema, monkeypatch):
    monkeypatch.setattr(structured, "CHECK_SECONDS", 1)
    with pytest.raises(HubError, match="could not be checked") as raised:
        checked(schema, SENTENCE)
    assert raised.value.failure.class_ == "bad_output"


def test_what_could_not_be_read_back_is_never_stored():
    with pytest.raises(HubError, match="nested over"):
        checked({}, nested(300))
    with pytest.raises(HubError, match="nested over"):
        structured.check_schema({"const": nested(300)})


def test_a_schema_is_itself_checked_in_linear_time():
    structured.check_schema({"$schema": "http://json-schema.org/draft-04/schema#", "enum": OBJECTS})
    with pytest.raises(HubError, match="malformed"):
        structured.check_schema({"pattern": "a{99999999999}"})


@pytest.mark.real_cli
@pytest.mark.parametrize(("way", "code"), [("timeout", 124), ("SIGTERM", 130), ("cancel", 130)])
def test_a_task_stops_while_its_answer_is_checked(sandbox, model, way, code):
    sandbox.install("claude-code", model)
    model.script(Say(json.dumps(SENTENCE)))
    schema = sandbox.write(sandbox.tmp / "schema.json", json.dumps({"pattern": ENDLESS}))
    flags = ("--timeout", 6) if way == "timeout" else ()
    run = sandbox.popen("run", "Go", "--agent", "claude", "--schema", schema, *flags)
    if way != "timeout":
        wait_until(lambda: model.requests)
        wait_until(lambda: sandbox.processes(lambda process: "tasks.schema_checker" in process.cmdline()))
        run.send_signal(signal.SIGTERM) if way == "SIGTERM" else sandbox.aahub("tasks", "cancel", "last").ok()
    assert run.wait(15) == code
    assert not sandbox.processes()


@pytest.mark.real_cli
def test_a_cli_that_checks_the_answer_itself_cannot_pass_a_bad_one(claude, sandbox, model):
    model.script(Call("StructuredOutput", {"text": SENTENCE}))
    model.default = json.dumps({"text": SENTENCE})
    schema = {"type": "object", "properties": {"text": {"type": "string", "pattern": WORDS}}}
    task = claude("Go", "--schema", sandbox.write(sandbox.tmp / "schema.json", json.dumps(schema))).json
    assert task["error"]["class"] == "bad_output"
