import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import schemas
from schemas.catalog import PUBLISHED, json_schema
from schemas.codec import from_json, parse_json, to_json
from schemas.errors import Failure
from schemas.text import decode, printable, visible

COMMITTED = Path(schemas.__file__).parent / "json"


def test_the_committed_schemas_are_current():
    committed = {path.stem: path.read_text(encoding="utf-8") for path in COMMITTED.glob("*.json")}
    assert committed == {name: json_schema(name) for name in PUBLISHED}, "run `python -m schemas.catalog`"


def test_the_command_prints_a_schema_by_any_spelling(sandbox):
    assert json.loads(sandbox.aahub("schema", "agent-status").ok().stdout)["title"] == "AgentStatus"
    unknown = sandbox.aahub("schema", "nope")
    assert unknown.code == 2 and "Task" in unknown.stderr


def test_a_record_survives_json_even_with_a_lone_surrogate():
    moment = datetime(2026, 1, 2, tzinfo=UTC)
    text = to_json(Failure("auth", "bad \ud83d", "log in", moment))
    assert json.loads(text)["class"] == "auth"
    assert from_json(Failure, text) == Failure("auth", "bad \ufffd", "log in", moment)


def test_foreign_json_is_mended_or_refused_as_a_value_error():
    assert parse_json(b'{"a": "\\ud83d \xff"}') == {"a": "\ufffd \ufffd"}
    with pytest.raises(ValueError, match="deeply"):
        parse_json(b"[" * 100_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_decode_however_they_were_saved(encoding):
    assert decode('{"a": "中文"}'.encode(encoding)) == '{"a": "中文"}'


@given(st.text(st.sampled_from("\x1b[]0;m\x07\\\x9b\u202e\r\n\ta\ud800")))
def test_no_control_character_reaches_a_terminal(text):
    for shown in (printable(text), visible(text)):
        assert not set(shown) & set("\x1b\x07\x9b\u202e\r\ud800")
