"""The index's file. It is only a cache, so one that is damaged or of another version is built again."""

import os
import sqlite3
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from adapters.host.system import try_lock
from hub.config.paths import data_dir, private_dir
from hub.version import VERSION
from schemas.errors import HubError

T = TypeVar("T")

TOKENIZER = "porter unicode61 remove_diacritics 2"
SHELVES = ("asked", "said", "work")
"""The tables of words: the user's, the agents', and those of calls, their output and injected text."""
PATIENCE_SECONDS = 30

# Another version may read or redact differently, and words are deleted by splitting their text again.
_FORMAT = f"3 {VERSION} {unicodedata.unidata_version}"
_TABLES = """
CREATE TABLE format (name TEXT);
CREATE TABLE sessions (number INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT);
CREATE TABLE bundles (serial INTEGER PRIMARY KEY AUTOINCREMENT, first INT UNIQUE, digest INT, data BLOB);
CREATE TABLE files (session INTEGER, path TEXT, changes BLOB, PRIMARY KEY (session, path)) WITHOUT ROWID;
CREATE TABLE sweeps (secrets INTEGER PRIMARY KEY, serial INTEGER);
""" + "".join(
    f"CREATE VIRTUAL TABLE {shelf} USING fts5(text, content='', tokenize='{TOKENIZER}');" for shelf in SHELVES
)
_CANNOT_WRITE = (
    *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
)


class BusyError(HubError):
    def __init__(self) -> None:
        super().__init__(
            f"Another aahub has been updating the search index for over {PATIENCE_SECONDS} s.",
            recovery="Try again when it has ended.",
        )


class Index(sqlite3.Connection):
    is_private = False
    """Whether it is a copy that no other process sees."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The lock outlasts each commit inside, so that two runs do not read the same sessions."""
        with _lock(skip=self.is_private), self:
            yield

    def erase_deleted(self) -> None:
        """FTS5 keeps a deleted row's words until it merges their segment. Freed pages are zeroed."""
        for shelf in SHELVES:
            self.execute(f"INSERT INTO {shelf} ({shelf}) VALUES ('optimize')")


def index_path() -> Path:
    return data_dir() / "search.db"


def with_index(work: Callable[[Index], T], warn: Callable[[str], None]) -> T:
    """Where the file cannot be written, as in an agent's sandbox, `work` gets a temporary copy."""
    try:
        return with_index_file(work)
    except (sqlite3.Error, OSError) as error:
        if _code(error) == sqlite3.SQLITE_BUSY:
            raise BusyError from None
        reason = getattr(error, "strerror", None) or error
    warn(f"Cannot write the search index {index_path()}: {reason}. What is new is read again each time.")
    try:
        with suppress(sqlite3.DatabaseError), closing(_temporary(copied=True)) as index:
            return work(index)
        with closing(_temporary(copied=False)) as index:
            return work(index)
    except sqlite3.Error as error:
        raise HubError(
            f"Cannot keep a search index, even for now: {error}.",
            recovery="Check that the disk has room, and that this Python's SQLite has FTS5.",
        ) from None


def with_index_file(work: Callable[[Index], T]) -> T:
    try:
        with closing(_open()) as index:
            return work(index)
    except sqlite3.DatabaseError as error:
        if _code(error) in (*_CANNOT_WRITE, sqlite3.SQLITE_BUSY):
            raise
    with _lock():
        for suffix in ("-journal", ""):
            Path(f"{index_path()}{suffix}").unlink(missing_ok=True)
    with closing(_open()) as index:
        return work(index)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(target: Path | str) -> Index:
    """With a rollback journal, not WAL: it needs no writable folder to read, and keeps no deleted text."""
    index = sqlite3.connect(target, timeout=PATIENCE_SECONDS, factory=Index)
    index.execute("PRAGMA secure_delete = ON")
    return index


def _open() -> Index:
    path = index_path()
    if not path.exists():
        private_dir()
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    index = _connect(path)
    try:
        _prepare(index)
    except BaseException:
        index.close()
        raise
    return index


def _temporary(*, copied: bool) -> Index:
    index = _connect("")
    index.is_private = True
    if copied:
        with closing(sqlite3.connect(f"{index_path().as_uri()}?mode=ro", uri=True)) as stored:
            stored.backup(index)
    _prepare(index)
    return index


def _prepare(index: Index) -> None:
    def is_empty() -> bool:
        return not index.execute("SELECT 1 FROM sqlite_master").fetchall()

    if is_empty():
        with index.writing():
            if is_empty():
                index.executescript(f"BEGIN; {_TABLES} INSERT INTO format VALUES ('{_FORMAT}');")
    if index.execute("SELECT name FROM format").fetchall() != [(_FORMAT,)]:
        raise sqlite3.DatabaseError("it is from another version")


@contextmanager
def _lock(*, skip: bool = False) -> Iterator[None]:
    if skip:
        yield
        return
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (descriptor := try_lock(private_dir() / "search.lock")) is None:
        if time.monotonic() > deadline:
            raise BusyError
        time.sleep(0.05)
    try:
        yield
    finally:
        os.close(descriptor)
