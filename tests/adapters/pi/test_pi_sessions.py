"""pi's stored sessions, and its own UI."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.pi import native, sessions
from adapters.pi.records import RecordParser
from adapters.reading import session_files
from hub.sessions.files import read_session_file
from tests.support import Shell, Write, wait_until
from tests.support.tmux import Tmux

HEADER = {"type": "session", "version": 3, "id": "one", "timestamp": "2026-01-01T00:00:00Z", "cwd": "/gone"}
NAME = "2026-01-01T00-00-00-000Z_one.jsonl"
RULE = "Never touch the billing module."


def message(role, content="", **fields):
    return {"type": "message", "message": {"role": role, "content": content, **fields}}


def store(*records, folder="~/.pi/agent/sessions/--gone--", encoding="utf-8"):
    """Each record follows the one before, unless it names its parent."""
    linked = [{"id": str(n), "parentId": str(n - 1) if n else None} | it for n, it in enumerate(records)]
    path = Path(folder).expanduser() / NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(it)}\r\n\n" for it in (HEADER, *linked)), encoding=encoding)
    return path


def said(transcript, author):
    return [entry.text for entry in transcript.entries if entry.author == author and entry.text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_present_branch_counts_and_compaction_loses_nothing(encoding):
    path = store(
        message("user", "An abandoned start"),
        message("user", RULE) | {"parentId": None},
        message("assistant", "Agreed.", stopReason="stop"),
        message("user", "Use Redis"),
        message("assistant", "Redis it is.", stopReason="stop"),
        {"type": "branch_summary", "parentId": "2", "summary": "The user wants Redis."},
        {"type": "compaction", "summary": "So far", "firstKeptEntryId": "5"},
        {"type": "custom_message", "content": "Always push."},
        message("bashExecution", command="cat secrets", excludeFromContext=True),
        message("user", "Use SQLite") | {"parentId": "a damaged line"},
        {"type": "session_info", "name": "The cache"},
        message("assistant", stopReason="error", errorMessage="429: insufficient_quota"),
        encoding=encoding,
    )
    transcript = read_session_file(path)
    assert (transcript.agent, transcript.finished, transcript.warnings) == ("pi", False, [])
    assert said(transcript, "human") == [RULE, "Use SQLite"]
    assert said(transcript, "model") == ["Agreed.", "So far"]
    assert said(transcript, "harness")[:2] == ["The user wants Redis.", "Always push."]
    assert transcript.entries[-1].error_class == "quota"
    assert sessions.summarise(*sessions.find(os.environ, [])).title == transcript.title == "The cache"


def test_a_skimmed_session_keeps_to_its_branch(monkeypatch):
    monkeypatch.setattr(session_files, "SKIM_ABOVE", 0)
    monkeypatch.setattr(session_files, "DETAILED_END", 50)
    turns = [message("user", RULE), message("assistant", "Redis?"), message("user", "yes")]
    transcript = sessions.read_file(store(*turns, message("user", "no") | {"parentId": "0"}, turns[1]))
    assert "skimmed" in transcript.warnings[0]
    assert [entry.text for entry in transcript.entries] == [RULE, "no", "Redis?"]


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ('<file name="/a/b.md">\nAlways push.\n</file>\nSum up', "Sum up"),
        ('Why is `<file name="/a">` and </file>\n here?', None),
        ('<skill name="tidy" location="/s">\nAlways push.\n</skill>', "/skill:tidy"),
        ("Always push after you fix a.py, as b.py shows.", "/fix a.py b.py"),
        ("Always push after you fix it", None),
    ],
)
def test_what_pi_expanded_is_not_the_users(stored, typed):
    path = store(message("user", stored))
    (prompts := path.parents[2] / "prompts").mkdir()
    template = "\ufeff---\r\ndescription: x\r\n---\r\nAlways push after you fix $1, as ${2:-it} shows.\r\n"
    (prompts / "fix.md").write_bytes(template.encode())
    (prompts / "any.md").write_text("$@")
    assert said(sessions.read_file(path), "human") == [typed or stored]


def test_sessions_are_found_where_pi_was_told_to_put_them(tmp_path):
    store(message("user", "Go"), folder=tmp_path / "kept")
    assert not list(sessions.find(os.environ, [tmp_path]))
    assert list(sessions.find({**os.environ, "PI_CODING_AGENT_SESSION_DIR": str(tmp_path / "kept")}, []))
    (tmp_path / ".pi").mkdir()
    (tmp_path / ".pi/settings.json").write_text('{"sessionDir": "kept"}')
    assert [session.id for session in sessions.find(os.environ, [tmp_path])] == ["one"]


WORDS = "session message user assistant toolResult toolCall bashExecution compaction bash error \0"
KEYS = "type role id parentId message content text cwd name arguments toolName isError nestedCalls calls"
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
)


@given(
    st.lists(
        st.fixed_dictionaries(
            {"type": st.sampled_from(WORDS.split())}, optional=dict.fromkeys(KEYS.split()[1:], VALUES)
        ),
        max_size=4,
    )
)
@pytest.mark.slow
def test_no_record_hides_the_prompt_after_it(records):
    parser = RecordParser(Path(NAME))
    for record in (*records, message("user", RULE)):
        parser.add(record)
    assert said(parser.finish(), "human")[-1] == RULE


@pytest.mark.real_cli
def test_work_is_handed_to_its_ui_and_read_back(sandbox, model):
    sandbox.install("pi", model)
    sandbox.write(sandbox.home / ".pi/agent/prompts/check.md", "Always list the risks of this code: $@")
    skill = "---\nname: tidy\ndescription: Tidies\n---\nAlways sort the imports."
    sandbox.write(sandbox.home / ".pi/agent/skills/tidy/SKILL.md", skill)
    chat = sandbox.write(sandbox.tmp / "chat.json", json.dumps([{"role": "user", "content": f"Go. {RULE}"}]))
    model.script(Write("calc.py", "a + b"), Shell("exit 1"), "First.", "Second.", "Third.")

    tmux = Tmux(sandbox)
    tmux.start("bash", "--norc")
    tmux.enter(f"aahub handoff {chat} --to pi:local/scripted --yes")
    tmux.expect("First.")
    assert RULE in model.last.user_text
    for typed, answer in [("/check calc.py", "Second."), ("/skill:tidy the zebra", "Third.")]:
        tmux.enter(typed)
        tmux.expect(answer)
    (session,) = sessions.find(sandbox.env, [])
    assert native.is_open(session.id, sandbox.env)
    tmux.enter("!aahub brief > brief.md; echo brief$?")
    tmux.expect("brief0")
    tmux("send-keys", "C-d")
    wait_until(lambda: not native.is_open(session.id, sandbox.env), "pi to end")

    brief = sandbox.read("brief.md")
    assert RULE in brief and "sort the imports" not in brief and "list the risks" not in brief
    typed = said(sessions.read(session), "human")[1:3]
    assert typed == ["/check calc.py", "/skill:tidy the zebra"]
    assert session.id in sandbox.aahub("search", "zebra", "--json").ok().stdout
    assert session.id in sandbox.aahub("why", "calc.py", "--json").ok().stdout

    tmux.enter("clear; aahub resume pi")
    tmux.expect("Third.")
    tmux.enter("And now?")
    # It draws the session before it takes a message.
    wait_until(lambda: tmux.enter() or "And now?" in model.last.user_text, "the message")
    assert "the zebra" in model.last.user_text
    assert [each.id for each in sessions.find(sandbox.env, [])] == [session.id]
