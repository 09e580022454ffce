"""The index follows the sessions, holds no secret, and recovers by itself."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
import zstandard

from hub.sessions.index import database, updating, workers, writing
from hub.sessions.index.database import SHELVES, index_path
from hub.sessions.index.search import search_sessions
from hub.sessions.index.updating import forget_sessions
from hub.sessions.index.why import file_history
from hub.store import db
from tests.sessions.records import assistant, result, store, use, user
from tests.support import Say, Shell, wait_until

KEY = "sk-ant-api03-Zq7xK2mPv9Lw4Rt8Yb3Nc6Hd1Fg5Js0A"


def found(words, cwd, **options):
    return [hit.id for hit in search_sessions(words, cwd, **{"warn": pytest.fail} | options)]


def everything_stored():
    """The file's bytes, its words, and its text unpacked, in lower case."""
    with closing(sqlite3.connect(index_path())) as index:
        packed = index.execute("SELECT data FROM bundles UNION ALL SELECT changes FROM files").fetchall()
        words = []
        for shelf in SHELVES:
            index.execute(f"INSERT INTO {shelf} ({shelf}) VALUES ('integrity-check')")
            index.execute(f"CREATE VIRTUAL TABLE temp.of_{shelf} USING fts5vocab(main, {shelf}, row)")
            words += [word.encode() for (word,) in index.execute(f"SELECT term FROM of_{shelf}")]
    unpacked = [zstandard.decompress(data) for (data,) in packed if data]
    return b" ".join([index_path().read_bytes(), *words, *unpacked]).lower().decode(errors="replace")


@pytest.fixture
def redacted(monkeypatch):
    """Every text that goes into the index."""
    texts, redact = [], writing.redact_texts
    monkeypatch.setattr(writing, "redact_texts", lambda some: texts.extend(some) or redact(some))
    return texts


def test_only_what_changed_is_read_and_added(empty, redacted):
    talk = [record for n in range(200) for record in (user(f"request {n}"), assistant(f"reply {n}"))]
    store("still", empty, user("quartz"))
    store("grows", empty, *talk)
    assert found("quartz", empty) == ["still"] and len(redacted) == 401
    redacted.clear()
    written = index_path().stat().st_mtime_ns
    assert found("quartz", empty, progress=pytest.fail) == ["still"]
    assert index_path().stat().st_mtime_ns == written

    store("grows", empty, *talk, user("lantern"))
    assert [(hit.id, hit.turn) for hit in search_sessions("lantern", empty)] == [("grows", 201)]
    assert len(redacted) == 401 % 64
    assert found('"request 3"', empty) == found('"request 199"', empty) == ["grows"]

    store("grows", empty, *talk[:10], user("rewound"))
    assert found("lantern", empty) == found('"request 199"', empty) == []
    assert found("rewound", empty) == ["grows"]


@pytest.mark.parametrize("they_work", [True, False])
@pytest.mark.slow
def test_workers_read_many_sessions_or_else_this_process_does(empty, monkeypatch, redacted, they_work):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    if not they_work:
        monkeypatch.setattr(workers, "internal_command", lambda _: [sys.executable, "-c", ""])
    (empty / "pickle.py").write_text("raise SystemExit")  # the user's project is never imported
    monkeypatch.chdir(empty)
    for number in range(45):
        store(f"s{number}", empty, user(f"quartz{number} {KEY}"))
    assert [found(f"quartz{number}", empty) for number in range(45)] == [[f"s{n}"] for n in range(45)]
    assert len(redacted) == (0 if they_work else 45)
    assert KEY.lower() not in everything_stored()


def test_a_session_that_its_cli_deleted_is_forgotten(empty):
    file = store("gone", empty, user("quartz"))
    assert found("quartz", empty) == ["gone"]
    file.unlink()
    store("next", empty, user("lantern"))  # takes its number
    assert found("quartz", empty) == []
    assert '"quartz"' not in everything_stored()


def test_a_store_that_cannot_be_read_is_not_taken_for_deleted(empty, monkeypatch):
    folder, scandir = str(store("one", empty, user("quartz")).parent), os.scandir
    assert found("quartz", empty) == ["one"]

    def refusing(path):  # modes do not stop root
        if str(path) == folder:
            raise PermissionError(13, "Permission denied", folder)
        return scandir(path)

    warnings = []
    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", refusing)
        assert found("quartz", empty, warn=warnings.append) == []
    assert warnings == [f"Cannot list the sessions of Claude Code in {folder}: Permission denied."]
    assert found("quartz", empty, progress=pytest.fail) == ["one"]


def test_forgetting_leaves_no_trace(empty):
    edit = use("c", "Write", file_path="xylophon.py"), result("c", "ok")
    store("kept", empty, user("lantern"))
    file = store("zanzibar", empty, user("quartz"), *edit)
    found("quartz", empty)
    store("zanzibar", empty, user("quartz"), *edit, user("wombat"))
    found("quartz", empty)
    words = ("quartz", "wombat", "xylophon", "zanzibar")
    assert all(word in everything_stored() for word in words)
    forget_sessions([("claude-code", "zanzibar")])
    assert not any(word in everything_stored() for word in words)
    assert [path.name for path in index_path().parent.glob("search.db*")] == ["search.db"]
    file.unlink()
    assert found("lantern", empty, progress=pytest.fail) == ["kept"]


def test_it_holds_no_secret_even_one_that_is_named_later(empty, monkeypatch):
    plain = "hunterzwei"
    commit = use("g", "Bash", command=f"echo {KEY} > a.py; git commit -am 'Use {KEY}'")
    talk = [user(f"quartz {KEY} x{plain}"), assistant(KEY), commit, result("g", f"[main 1234abc] Use {KEY}")]
    store("s", empty, *talk)
    assert found(plain, empty) == [] and found(f"x{plain}", empty) == ["s"]
    assert "mpv9lw" not in everything_stored() and found(KEY, empty) == []

    for _ in range(2):  # again after a shell without the variable has indexed more
        monkeypatch.setenv("DB_PASSWORD", plain)
        (hit,) = search_sessions("quartz", empty)
        assert hit.snippet == hit.title == "quartz [REDACTED] x[REDACTED]"
        assert plain not in everything_stored() + str(file_history("a.py", empty))
        assert found("quartz", empty, progress=pytest.fail) == ["s"]
        monkeypatch.delenv("DB_PASSWORD")
        store("s", empty, *(talk := [*talk, user(f"More {len(talk)}")]))
        assert found(f"x{plain}", empty) == ["s"]


def run_sql(statement):
    with closing(sqlite3.connect(index_path())) as index, index:
        index.execute(statement)


@pytest.mark.parametrize(
    "damage",
    [
        lambda: index_path().write_bytes(b"not a database" * 500),
        lambda: index_path().write_bytes(b""),
        lambda: os.truncate(index_path(), 9_000),
        lambda: index_path().write_bytes(index_path().read_bytes()[:8192].ljust(200_000, b"\xff")),
        lambda: run_sql("UPDATE format SET name = 'older'"),
        lambda: run_sql("UPDATE bundles SET data = substr(data, 1, 20)"),
        lambda: run_sql("DELETE FROM bundles"),
        lambda: run_sql("DROP TABLE asked"),
    ],
)
def test_a_damaged_or_older_index_is_built_again(empty, damage, redacted):
    store("s", empty, user("quartz"))
    found("quartz", empty)
    damage()
    assert found("quartz", empty) == found("quartz", empty) == ["s"]
    assert redacted == ["quartz"] * 2


@pytest.mark.parametrize("is_older", [False, True])
def test_an_index_that_cannot_be_written_still_gives_everything(empty, monkeypatch, redacted, is_older):
    store("old", empty, user("quartz one"))
    found("quartz", empty)
    if is_older:
        run_sql("UPDATE format SET name = 'older'")
    before, connect = index_path().read_bytes(), sqlite3.connect

    def read_only(target, **options):
        if target == index_path():
            return connect(f"{target.as_uri()}?mode=ro", uri=True, **options)
        return connect(target, **options)

    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(sqlite3, "connect", read_only)
    monkeypatch.setattr(type(index_path()), "unlink", refuse)
    if not is_older:
        assert found("quartz", empty) == ["old"]
    store("new", empty, user("quartz two"), day=2)
    warnings = []
    assert found("quartz", empty, warn=warnings.append) == ["new", "old"]
    assert len(warnings) == 1 and "Cannot write the search index" in warnings[0]
    assert index_path().read_bytes() == before and redacted.count("quartz one") == 1 + is_older


def test_a_run_that_was_stopped_is_taken_up_where_it_committed(empty, monkeypatch, redacted):
    for day in range(1, 6):
        store(f"s{day}", empty, user(f"quartz {day}"), day=day)
    monkeypatch.setattr(updating, "_SECONDS_PER_COMMIT", -1)

    def stop(done, total):
        if (done, total) == (3, 5):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        found("quartz", empty, progress=stop)
    assert len(found("quartz", empty)) == len(redacted) == 5


def test_it_answers_from_what_is_there_while_another_run_keeps_the_index(empty, monkeypatch):
    store("old", empty, user("quartz"))
    found("quartz", empty)
    store("new", empty, user("quartz"))
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0)
    warnings = []
    with database._lock():
        assert found("quartz", empty, warn=warnings.append) == ["old"]
    assert "Some sessions may be missing" in warnings[0]


def test_authors_found_without_the_database_are_not_final(empty, redacted):
    store("s", empty, user("quartz"))
    with db.stand_in():
        found("quartz", empty)
    read = []
    found("quartz", empty, progress=lambda done, total: read.append(total))
    assert read


@pytest.mark.slow
@pytest.mark.posix("SIGKILL")
def test_runs_at_once_and_a_killed_one(sandbox, inside):
    inside()
    for number in range(60):
        store(f"s{number}", sandbox.project, *(user(f"quartz {number} {line} " * 50) for line in range(40)))
    runs = [sandbox.popen("search", "quartz", "--limit", "99") for _ in range(3)]
    wait_until(lambda: index_path().exists() and index_path().stat().st_size)
    runs[0].kill()
    assert [run.communicate()[0].count("human:") for run in runs][1:] == [60, 60]
    assert "quartz" in everything_stored()


@pytest.mark.slow
@pytest.mark.real_cli
def test_threads_second_accounts_and_what_aahub_sent(sandbox, model, inside):
    sandbox.install("hub", model)
    sandbox.install("claude-code", model)
    model.script(Shell("echo gecko > made.txt"), Say("The walrus is made."))
    first = sandbox.aahub("run", "Make the quartz", "--agent", "hub", "--access", "full", "--json").ok().json
    with (sandbox.aahub_home / "config.toml").open("a") as config:
        config.write(f'\n[agents.work]\nlike = "claude-code"\nhome = "{sandbox.home / "work"}"\n')
    (sandbox.home / "work").mkdir()
    sandbox.aahub("run", "Polish the lantern", "--agent", "work", "--from", first["id"], "--yes").ok()

    inside()

    def hits(word):
        return [(hit.agent, hit.author) for hit in search_sessions(word, sandbox.project)]

    assert hits("walrus") == [("hub", "model"), ("work", "harness")]
    assert hits("lantern") == [("work", "human")]
    (session,) = file_history("made.txt", sandbox.project).sessions
    assert (session.agent, session.changes[0].request) == ("hub", "Make the quartz")
