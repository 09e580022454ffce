import sqlite3
import stat
from contextlib import closing

import pytest

from hub.store import db, tasks
from tests.faults.releases import FIXTURES, restore


def test_a_new_database_is_private_and_at_the_last_migration():
    connection = db.connect()
    numbers = [int(script.name[:3]) for script in sorted(db.MIGRATIONS.glob("*.sql"))]
    assert numbers == list(range(1, connection.execute("PRAGMA user_version").fetchone()[0] + 1))
    assert stat.S_IMODE(db.database_path().stat().st_mode) == 0o600
    assert stat.S_IMODE(db.database_path().parent.stat().st_mode) == 0o700


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(db, "MIGRATIONS", tmp_path)
    (tmp_path / "001_first.sql").write_text("CREATE TABLE kept (x);\nINSERT INTO kept VALUES ('a;b');\n")
    db.connect()
    db.close()
    (tmp_path / "002_second.sql").write_text("DROP TABLE kept;\nNOT SQL;\n")
    with pytest.raises(sqlite3.OperationalError):
        db.connect()
    (tmp_path / "002_second.sql").write_text("ALTER TABLE kept ADD y DEFAULT 2;\n")
    assert tuple(db.connect().execute("SELECT * FROM kept").fetchone()) == ("a;b", 2)


@pytest.mark.parametrize(("state", "words"), [("newer", "newer aahub"), ("damaged", "not a database")])
def test_a_database_that_cannot_be_read_is_refused_untouched(sandbox, state, words):
    path = sandbox.write(sandbox.aahub_home / "aahub.db", "" if state == "newer" else "rubbish " * 1000)
    if state == "newer":
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    done = sandbox.aahub("tasks", "--json")
    assert (done.code, done.json["error"]["class"]) == (1, "storage")
    assert words in done.json["error"]["message"]
    assert path.read_bytes() == before


@pytest.mark.slow
def test_many_processes_can_be_the_first_at_once(sandbox):
    processes = [sandbox.popen("tasks", "--json") for _ in range(8)]
    assert [process.communicate() for process in processes] == [('{"tasks":[]}\n', "")] * 8


def test_a_task_of_the_first_release_gets_its_kind(sandbox, inside):
    restore(FIXTURES / "release-0.1.0", sandbox)
    chat, (other, *_) = (
        sandbox.sql(f"SELECT id FROM tasks WHERE name {test} 'chat'") for test in ("IS", "IS NOT")
    )
    sandbox.sql("UPDATE tasks SET name = 'review' WHERE id = ?", *other)  # as a schedule of that title did
    inside()
    assert [(tasks.kind_of(each), tasks.spec_of(each).kind) for (each,) in (chat[0], other)] == [
        ("chat",) * 2,
        ("run",) * 2,
    ]
