"""What a later version of each CLI might store is reported, and never taken for "no sessions"."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from hub.sessions.listing import list_sessions

ID = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000"
STEMS = {
    "claude-code": f".claude/projects/p/{ID}",
    "codex": f".codex/sessions/2027/01/01/rollout-2027-01-01T00-00-00-{ID}",
    "gemini": ".gemini/tmp/p/chats/session-2027-01-01T00-00-0199aaaa",
}
NEW_RECORDS = "".join(json.dumps({"type": "utterance", "id": text, "text": text}) + "\n" for text in "ab")


def put(path, text=NEW_RECORDS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (4e9, 4e9))


def add_table(home, name):
    (folder := home / ".local/share/opencode").mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as db:
        db.execute(f"CREATE TABLE {name} (id, body)")


def listed(project, agent):
    warnings = []
    return list_sessions(project, agent=agent, warn=warnings.append), " ".join(warnings)


@pytest.mark.parametrize("agent", STEMS)
@pytest.mark.parametrize(("suffix", "sign"), [(".jsonl", "records such as utterance"), (".pb", ".pb)")])
def test_new_records_or_files_are_reported_beside_the_old_sessions(project, home, agent, suffix, sign):
    before, silence = listed(project, agent)
    put(home / f"{STEMS[agent]}{suffix}")
    for _ in ("afresh", "from the cache"):
        sessions, warning = listed(project, agent)
        assert (sessions, silence) == (before, "") and before
        assert "does not recognise" in warning and sign in warning


@pytest.mark.parametrize("agent", STEMS)
def test_an_empty_session_and_its_backup_are_no_new_format(project, home, agent):
    put(home / f"{STEMS[agent]}.jsonl", '{"type": "new-setting"}\n')
    put(home / f"{STEMS[agent]}.jsonl.bak")
    assert listed(project, agent)[1] == ""


def test_new_tables_are_reported_beside_the_old_sessions(project, home):
    add_table(home, "session_v3")
    sessions, warning = listed(project, "opencode")
    assert sessions and "session_v3" in warning


def test_every_command_says_so(sandbox):
    add_table(sandbox.home, "conversation")
    shown = sandbox.aahub("sessions").ok().stderr
    assert "does not recognise" in shown and "No sessions" not in shown
    assert "OpenCode" in sandbox.aahub("sessions", "--json").ok().json["warnings"][0]
    assert "does not recognise" in sandbox.aahub("brief", "--json").json["error"]["message"]
    report = sandbox.aahub("doctor", "--json").ok().json
    assert [agent["id"] for agent in report["agents"] if agent["unreadable_sessions"]] == ["opencode"]
    assert "does not recognise" in report["markdown"]
