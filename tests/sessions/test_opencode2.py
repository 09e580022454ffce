"""Version 2's tables, by themselves and beside version 1's."""

import json
import sqlite3
from contextlib import closing

import pytest

from adapters.opencode.tools import FEEDBACK, REFUSED
from briefs.build import build
from briefs.options import BriefOptions, Workspace
from hub.sessions.listing import list_sessions
from hub.sessions.reading import read_session
from tests.sessions.records import STORED, of_kind, said, work
from tests.sessions.test_opencode import MAIN, PROMPTS
from tests.support import Say, Shell

OWN = "ses_d4e5cfc4affeosZMKVLYUlkOC1"


@pytest.fixture
def load(tmp_path, home):
    """Stores a dump, after these statements, as the sessions of `tmp_path`."""

    def store(name, *statements):
        database = home / ".local/share/opencode/opencode.db"
        database.parent.mkdir(parents=True)
        dump = (STORED / "opencode2" / name).read_text(encoding="utf-8")
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(dump.replace("/home/dev/project", tmp_path.as_posix()))
            connection.executescript(";".join(statements))

    return store


def test_every_word_keeps_its_author(load, tmp_path):
    load("opencode.sql")
    template = {"template": "Review this code and list the risks: $ARGUMENTS"}
    (tmp_path / "opencode.json").write_text(json.dumps({"commands": {"check": template}}))
    transcript = read_session(OWN, tmp_path)

    assert said(transcript) == [
        "Never touch the billing module. Fix add() in calc.py. PLAY-fix",
        "Let a subagent make the marker. PLAY-task",
        "git status --short",
        "/check calc.py PLAY-sum",
        "Keep the signature as it is. PLAY-hello",
    ]
    assert [(name, outcome, code) for name, _, outcome, code in work(transcript)] == [
        ("edit_file", "ok", None),
        ("execute", "failed", 1),
        ("subagent", "ok", None),
        ("edit_file", "ok", None),
        ("execute", "ok", 0),
    ]
    assert (len(of_kind(transcript, "summary")), transcript.finished, transcript.warnings) == (1, True, [])
    child = read_session("ses_d4e5cdff", tmp_path)
    assert (child.entries[0].author, child.entries[0].text) == ("delegator", "Create made.txt. PLAY-write")
    (listed,) = list_sessions(tmp_path, search="signature")
    assert listed.id == OWN and listed.title.startswith("Never touch")


def test_undone_scheduled_and_unknown_messages(load, tmp_path):
    load(
        "opencode.sql",
        """UPDATE session_v2 SET revert = '{"messageID": "msg_2b1a36867001wYhpMiGK9BbN94"}'""",
        "UPDATE session_message SET data = json_set(data, '$.metadata.schedule', 1) WHERE seq IN (29, 51)",
        "UPDATE session_message SET type = 'hologram' WHERE type = 'shell'",
    )
    transcript = read_session(OWN, tmp_path)
    assert (len(said(transcript)), transcript.unknown_records) == (1, {"hologram": 1})


@pytest.mark.parametrize("reason", ["Never read it.", f"{REFUSED} {FEEDBACK} Never read it."])
def test_a_refusals_reason_is_carried_but_never_as_the_users(load, tmp_path, reason):
    state = {"status": "error", "error": {"type": "permission.rejected", "message": reason}}
    call = {
        "type": "tool",
        "id": "c",
        "name": "read",
        "state": state,
        "time": {"ran": 1, "completed": 9_000},
    }
    load(
        "opencode.sql", f"UPDATE session_message SET data = '{json.dumps({'content': [call]})}' WHERE seq = 6"
    )
    transcript = read_session(OWN, tmp_path)
    assert [(each.author, each.text) for each in of_kind(transcript, "feedback")] == [
        ("unknown", "Never read it.")
    ]
    brief = build(transcript, Workspace(), BriefOptions())
    assert [item.provenance for item in brief.items if "Never read it." in item.text] == ["observed"]


def test_a_store_of_both_versions_loses_no_turn_and_repeats_none(load, tmp_path):
    load("migrated.sql")
    titles = [session.title for session in list_sessions(tmp_path)]
    assert titles == ["new2", "Fix add() in calc.py", "v1later", "new", "Odd records"]
    assert "I will undo this" not in str(said(read_session("ses_d53db7ee", tmp_path)))

    forked = read_session(MAIN, tmp_path)
    assert said(forked)[:-1] == [*PROMPTS, "continued in v2 PLAY-hello"] and "v1" in said(forked)[-1]
    assert "Both versions" in forked.warnings[0]


def test_a_copy_that_only_version_2_continued_is_read_from_its_tables(load, tmp_path):
    load("migrated.sql", "DELETE FROM message WHERE time_created > 1798276487212")
    transcript = read_session(MAIN, tmp_path)
    assert (said(transcript), transcript.warnings) == ([*PROMPTS, "continued in v2 PLAY-hello"], [])


@pytest.mark.real_cli
def test_what_the_real_cli_stores_and_exports_reads_alike(sandbox, model, inside):
    sandbox.install("opencode", model, version=2)
    model.script(Shell("touch made; exit 1"), Say("All tests pass."))
    session = sandbox.bare("opencode", "Never touch billing.").ok().events[0]["sessionID"]
    export = sandbox.cli("opencode", "session", "export", "--standalone", session).ok().stdout
    inside()

    for ref in (session, str(sandbox.write(sandbox.tmp / "export.json", export))):
        transcript = read_session(ref, sandbox.project)
        assert (said(transcript), transcript.finished) == (["Never touch billing."], True)
        assert [step[2:] for step in work(transcript)] == [("failed", 1), ("ok", None)]
        assert (transcript.cwd, transcript.warnings) == (str(sandbox.project), [])
