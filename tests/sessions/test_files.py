import codecs
import copy
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.claude_code import sessions as claude_code
from adapters.codex import sessions as codex
from adapters.gemini import sessions as gemini
from adapters.stored import StoredSession
from hub.sessions.files import read_session_file
from hub.work.person import Person
from hub.work.takeover import Takeover
from schemas.codec import from_json, to_json
from schemas.errors import HubError
from schemas.task import TaskSpec
from schemas.transcript import Transcript
from tests.sessions.records import (
    STORED,
    chained,
    said,
    stored_file,
    user,
    work,
    write_lines,
)

JSONL = ["eb36ab80*", "*f6dd*", "*a6f0a78c*"]
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "User", "content": [{"type": "text", "text": "不要改公共 API"}, {"type": "image_url"}]},
    {
        "role": "assistant",
        "content": "Fine.",
        "tool_calls": [{"id": "1", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "a.py"},
]
SAVED_AS = {
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE without a BOM": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("pattern", [*JSONL, "export.json"])
def test_a_file_saved_another_way_reads_the_same(tmp_path, pattern, save):
    original = stored_file(pattern)
    (tmp_path / "copy.txt").write_bytes(save(original.read_text(encoding="utf-8")))
    transcript = read_session_file(tmp_path / "copy.txt")
    assert (transcript.entries, transcript.warnings) == (read_session_file(original).entries, [])


@pytest.mark.parametrize("pattern", JSONL)
def test_damage_gives_warnings_and_the_rest(tmp_path, pattern):
    original = stored_file(pattern)
    lines = original.read_bytes().splitlines(keepends=True)
    novel = b'{"type": "hologram", "payload": {}}\n'
    (tmp_path / "s").write_bytes(
        b"".join([*lines[:3], b"\xff{oops\n", b"[" * 9999 + b"\n", novel, *lines[3:], lines[3][:20]])
    )
    transcript = read_session_file(tmp_path / "s")
    assert said(transcript) == said(read_session_file(original))
    assert transcript.unknown_records == {"hologram": 1}
    assert [warning.split(",")[0] for warning in transcript.warnings] == [
        "Skipped damaged line 4",
        "Skipped the last line",
        "Skipped records of unknown types: hologram.",
    ]


@pytest.mark.parametrize("first", ["[oops", '{"cut": 1,', "oops"])
def test_a_damaged_first_line_does_not_hide_the_format(tmp_path, first):
    (tmp_path / "s").write_text(f"{first}\n{json.dumps(user('Go.'))}\n", encoding="utf-8")
    assert said(read_session_file(tmp_path / "s")) == ["Go."]


def test_a_lone_surrogate_is_replaced(read):
    assert said(read([user("half \ud83d of it\u2028and more")])) == ["half \ufffd of it\u2028and more"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT),
        json.dumps(CHAT, indent=2),
        json.dumps({"messages": CHAT}),
        json.dumps({"messages": CHAT}, indent=2),
        "\n".join(map(json.dumps, CHAT)),
        "[\n" + ",\n".join(map(json.dumps, CHAT)) + "\n]",
    ],
)
def test_a_plain_list_of_messages(tmp_path, text):
    (tmp_path / "talk.json").write_text(text, encoding="utf-8")
    transcript = read_session_file(tmp_path / "talk.json")
    assert (transcript.agent, transcript.id, transcript.warnings) == ("chat", "talk", [])
    assert (said(transcript), said(transcript, "harness")) == (["不要改公共 API"], ["Be brief."])
    assert work(transcript) == [("execute", "ls", "unknown", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"# Notes\n", "it is not JSON"),
        (b"\x89PNG\0\0\0", "it is binary data"),
        (b'{"name": "package"}', "no format that aahub knows"),
        (b"[1, 2]", "no format that aahub knows"),
        (b"[]", "it holds no messages"),
        (b'{\n "messages": [', "damaged or incomplete"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_session_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "s").write_bytes(content)
    with pytest.raises(HubError, match=cause) as caught:
        read_session_file(tmp_path / "s")
    assert caught.value.failure.exit_code == 2


ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        1e300,
        2**70,
        "",
        "\ud800",
        "<",
        "user",
        [],
        [None],
        [[]],
        [{}],
        {},
        {"text": {}},
        {"type": []},
    ]
)
FUZZED = [*sorted(STORED.rglob("*.jsonl")), STORED / "opencode/export.json"]


def places_in(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    ):
        yield value, key
        yield from places_in(value[key])


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.sampled_from([*FUZZED, None]),
    st.randoms(use_true_random=True),
    st.lists(ODD_VALUES, min_size=1, max_size=6),
)
def test_any_value_anywhere_gives_a_valid_transcript_or_a_clear_error(tmp_path, file, random, values):
    text = file.read_text(encoding="utf-8") if file else json.dumps({"messages": CHAT})
    records = [
        json.loads(part) for part in (text.splitlines() if file and file.suffix == ".jsonl" else [text])
    ]
    places = list(places_in(records))
    for owner, key in random.sample(places, len(places) // random.choice([5, 20])):
        owner[key] = copy.deepcopy(random.choice(values))
    path = write_lines(tmp_path / "fuzzed.jsonl", records)
    for reader in (claude_code, codex, gemini):
        reader.summarise(StoredSession(id="s", place=str(path)))
    try:
        transcript = read_session_file(path)
    except HubError as error:
        assert error.failure.exit_code == 2
    else:
        assert len(from_json(Transcript, to_json(transcript)).entries) == len(transcript.entries)


@pytest.mark.posix("a pipe with a name")
def test_a_piped_session_does_not_choose_the_folder_of_a_task(tmp_path, home):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(json.dumps(chained(user("Tidy up."), cwd=str(home))[0]))
    with os.fdopen(reading):
        takeover = Takeover(f"/dev/fd/{reading}", tmp_path, Person())
    assert takeover.source.cwd == str(home)
    assert takeover.place(TaskSpec(prompt=[], cwd=str(tmp_path)), "same").cwd == str(tmp_path)
