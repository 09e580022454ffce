"""The database: one connection per thread, WAL, and migrations that only go forward."""

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hub.config.folders import data_folder
from hub.config.paths import data_dir, private_dir
from schemas.errors import HubError

MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 30
_LARGE_TABLES = ("task_events", "task_prompts", "thread_steps")

_local = threading.local()
_stand_in = threading.Event()


class _Closer:
    """Closes a connection when its thread ends. It is in a cycle, which may never be collected."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __del__(self) -> None:
        with suppress(sqlite3.ProgrammingError):  # at exit, from another thread
            self._connection.close()


def database_path() -> Path:
    return data_dir() / "aahub.db"


def connect() -> sqlite3.Connection:
    """This thread's connection, in autocommit mode. Write inside `transaction()`."""
    folder = data_folder()  # to make a Path of it would cost more than most queries
    if getattr(_local, "folder", None) != folder:
        close()
        _local.connection = (_open_stand_in if _stand_in.is_set() else _open)(database_path())
        _local.folder = folder
        _local.closer = _Closer(_local.connection)
    connection: sqlite3.Connection = _local.connection
    return connection


@atexit.register
def close() -> None:
    """The last to close folds the WAL into the file, so that a copy of that file alone is whole."""
    if getattr(_local, "folder", None):
        _local.folder = None
        _local.connection.close()


@contextmanager
def transaction(connection: sqlite3.Connection | None = None) -> Iterator[sqlite3.Connection]:
    """Take the write lock at once: a reader that turns writer cannot wait for it. Never await inside."""
    connection = connection or connect()
    if connection.in_transaction:
        yield connection
        return
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield connection
        connection.commit()
    except BaseException:
        connection.rollback()
        raise


@contextmanager
def stand_in() -> Iterator[None]:
    """Inside, the database is a copy in memory of what can still be read. What is written to it is lost."""
    close()
    _stand_in.set()
    try:
        yield
    finally:
        _stand_in.clear()
        close()


def is_standing_in() -> bool:
    return _stand_in.is_set()


def give_space_back() -> None:
    """Shrink the file once a quarter of it is unused. With no room to do so, it stays as it is."""
    connection = connect()
    unused, pages = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("freelist_count", "page_count")
    )
    if 4 * unused > pages:
        erase_deleted()


def erase_deleted() -> None:
    """Write the file anew, since deleted rows linger in its unused pages and in the log."""
    with suppress(sqlite3.OperationalError):
        connect().execute("VACUUM")
        connect().execute("PRAGMA wal_checkpoint(TRUNCATE)")


def storage_error(error: sqlite3.Error) -> HubError:
    path = database_path()
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    has_garbled_row = str(error).startswith(("Could not decode", "malformed JSON"))
    if has_garbled_row:
        error = sqlite3.DatabaseError("a row is damaged")  # the message would quote it
    if has_garbled_row or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        recovery = "Move it away, with its -wal and -shm files, to start afresh or to restore a backup."
    elif code == sqlite3.SQLITE_BUSY:
        recovery = "Another program holds it. Close that program and try again."
    else:
        recovery = "Check that the disk has room and that you can write there, or set AAHUB_HOME."
    return HubError(f"Cannot use the database {path}: {error}.", recovery=recovery, error_class="storage")


def _open(path: Path) -> sqlite3.Connection:
    private_dir()
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
    try:
        connection.row_factory = sqlite3.Row
        _migrate(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        connection.close()
        raise
    return connection


def _open_stand_in(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect("file::memory:", uri=True, timeout=1, isolation_level=None)
    connection.row_factory = sqlite3.Row
    _migrate(connection)
    tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    if _attach_for_reading(connection, path):
        for table in tables:
            if table in _LARGE_TABLES:
                connection.execute(f"DROP TABLE main.{table}")  # its name now means the stored one
            else:
                with suppress(sqlite3.Error):
                    connection.execute(f"INSERT INTO main.{table} SELECT * FROM stored.{table}")
    return connection


def _attach_for_reading(connection: sqlite3.Connection, path: Path) -> bool:
    # A plain reader writes the index of the WAL. The second way keeps it in memory, and the third has no WAL.
    for way in ("mode=ro", "mode=ro&readonly_shm=1", "mode=ro&immutable=1"):
        with suppress(sqlite3.Error):
            connection.execute("ATTACH ? AS stored", (f"{path.as_uri()}?{way}",))
            if connection.execute("PRAGMA stored.user_version").fetchone()[0] == _version(connection):
                return True
        with suppress(sqlite3.Error):
            connection.execute("DETACH stored")
    return False


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: sqlite3.Connection) -> None:
    scripts = sorted(MIGRATIONS.glob("*.sql"))
    version = _version(connection)
    if version > len(scripts):
        raise HubError(
            f"The database {database_path()} is from a newer aahub (format {version}; this one reads "
            f"up to {len(scripts)}). It was left untouched.",
            recovery="Upgrade aahub, or set AAHUB_HOME to another folder.",
            error_class="storage",
        )
    if version == len(scripts):
        return
    _use_wal(connection)
    with transaction(connection):
        for script in scripts[_version(connection) :]:  # another process may have been first
            for statement in _statements(script.read_text(encoding="utf-8")):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(scripts)}")


def _use_wal(connection: sqlite3.Connection) -> None:
    """The switch ignores the busy timeout, so it is retried."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, and so give up the write lock."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
