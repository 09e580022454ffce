"""However a session is too large, it is read in bounded memory or refused."""

import json

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from adapters.reading import builder, session_files
from hub.sessions import long_messages
from hub.sessions.briefing import make_brief
from hub.sessions.files import read_session_file
from schemas import codec
from schemas.errors import HubError
from schemas.text import well_formed

RULE = "Never touch the migrations."
TURNS = [
    pair for n in range(3_000) for pair in (("user", RULE if n == 5 else "Go. " * 60), ("assistant", "Done."))
]
PLAIN = [{"role": role, "content": text} for role, text in TURNS]
DOCUMENTS = {
    "list": PLAIN,
    "wrapped": {"messages": PLAIN},
    "gemini": {
        "sessionId": "a",
        "projectHash": "b",
        "messages": [
            {"type": "user" if role == "user" else "gemini", "content": text} for role, text in TURNS
        ],
    },
    "opencode": {
        "info": {"id": "a"},
        "messages": [
            {"info": {"role": role}, "parts": [{"type": "text", "text": text}]} for role, text in TURNS
        ],
    },
}
LINE = json.dumps(PLAIN[0]).encode() + b"\n"


@pytest.fixture(params=[None, 1], ids=["one line", "indented"])
def write(request, tmp_path):
    def write(document):
        (tmp_path / "chat.json").write_text(json.dumps(document, indent=request.param))
        return tmp_path / "chat.json"

    return write


@pytest.mark.parametrize("limit", ["SKIM_AFTER_LINES", "SKIM_ABOVE"])
@pytest.mark.parametrize("name", DOCUMENTS)
@pytest.mark.slow
def test_a_large_document_is_skimmed_as_jsonl_is(write, monkeypatch, name, limit):
    monkeypatch.setattr(session_files, limit, 2_000)
    path = write(DOCUMENTS[name])
    skimmed, whole = read_session_file(path), read_session_file(path, whole=True)
    assert len(whole.entries) == len(TURNS) > len(skimmed.entries) and not whole.warnings
    assert "skimmed" in skimmed.warnings[0] and skimmed.entries[-2:] == whole.entries[-2:]
    assert [entry.turn for entry in skimmed.entries if entry.text == RULE] == [6]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_of_too_many_values_is_refused(write, monkeypatch, name):
    monkeypatch.setattr(codec, "MOST_VALUES", 10_000)
    with pytest.raises(HubError, match="keys and values"):
        read_session_file(write(DOCUMENTS[name]))


def test_what_stands_inside_strings_is_not_counted(monkeypatch):
    monkeypatch.setattr(codec, "MOST_VALUES", 10)
    monkeypatch.setattr(codec, "_CHUNK", 7)
    value = ["\\", '",[{:' * 50, '\\",,,,,,,,,,,']
    assert codec.parse_json(json.dumps(value)) == value
    with pytest.raises(codec.TooManyValuesError):
        codec.parse_json(json.dumps([*value, [[]] * 5]))


@given(st.lists(st.sampled_from(["\\", "ud83d", "ude00", "\ud83d", "\ude00", "😀", "a"])).map("".join))
def test_only_lone_surrogates_are_replaced(text):
    written = json.dumps([text, "\udc00"])
    assert codec.parse_json(written) == list(map(well_formed, json.loads(written)))


@pytest.mark.parametrize("filler", [b"\n", b"a", LINE], ids=["lines", "one line", "messages"])
@pytest.mark.slow
def test_a_compressed_bomb_is_refused(tmp_path, monkeypatch, filler):
    monkeypatch.setattr(session_files, "ALWAYS_UNPACKED", 2**22)
    path = tmp_path / "chat.jsonl.zst"
    path.write_bytes(zstandard.compress(LINE + filler * (2**20 // len(filler))))
    assert read_session_file(path).entries
    path.write_bytes(zstandard.compress(LINE + filler * (2**23 // len(filler))))
    with pytest.raises(HubError, match="times its size"):
        read_session_file(path)


def test_endless_entries_and_endless_damage_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "MOST_ENTRIES", 100)
    monkeypatch.setattr(session_files, "MOST_DAMAGED_LINES", 100)
    for line, words in ((LINE, "too many to hold"), (b"{\n", "lines are damaged")):
        (tmp_path / "chat.jsonl").write_bytes(LINE + line * 101)
        with pytest.raises(HubError, match=words):
            read_session_file(tmp_path / "chat.jsonl", whole=True)


def test_endless_blank_lines_are_refused_but_not_double_spacing(tmp_path, monkeypatch):
    monkeypatch.setattr(session_files, "MOST_BLANK_LINES", 100)
    path = tmp_path / "chat.jsonl"
    path.write_bytes((LINE + b"\r\n") * 200)
    assert len(read_session_file(path).entries) == 200
    for content in (LINE + b"\n" * 200, b" \n" * 200 + LINE):
        path.write_bytes(content)
        with pytest.raises(HubError, match="blank lines"):
            read_session_file(path)


def test_a_vast_message_keeps_its_ends_and_costs_the_others_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(long_messages, "MOST_SENTENCES", 2_000)
    filler = "It is so. "
    said = [f"{filler * 200}{RULE} {filler * 200}", f"{filler * 3_000}Always run the linter."]
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": text} for text in said]))
    brief = make_brief("chat.json", tmp_path)
    assert RULE in brief.markdown and "Always run the linter." in brief.markdown
    assert any("very long messages: 1" in warning for warning in brief.warnings)
