"""Finding session files, and making a listing's row from the start and the end of one."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from adapters.shapes import as_time
from adapters.stored import StoredSession, UnknownStoreError
from schemas.transcript import Entry, SessionSummary, Transcript, is_prompt

_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=-)[0-9a-f]{8}(?=\.)")
_TIME = re.compile(rb'"(?:timestamp|lastUpdated)": ?"([^"]{10,40})"')
_unreadable: ContextVar[list[OSError]] = ContextVar("unreadable")


def file_end(path: str, size: int = 1 << 16) -> bytes:
    with io.FileIO(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read(size)


def last_time(end: bytes) -> datetime | None:
    """The time of the last record. A file's own time changes when it is copied or merely opened."""
    position = len(end)
    while position > 0:
        start = end.rfind(b"\n", 0, position - 1) + 1
        if found := _TIME.findall(end, start, position):
            return as_time(max(found).decode("ascii", "replace"))
        position = start
    return None


@contextmanager
def noting_unreadable() -> Iterator[list[OSError]]:
    """The errors that `children` and `stored_file` pass over, so that they are not taken for a deletion."""
    token = _unreadable.set([])
    try:
        yield _unreadable.get()
    finally:
        _unreadable.reset(token)


def _note(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        _unreadable.get([]).append(error)


def children(folder: Path | str) -> list[os.DirEntry[str]]:
    """A folder's entries by name; none if it cannot be read."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        _note(error)
        return []


def stored_file(entry: os.DirEntry[str], session_id: str) -> StoredSession | None:
    try:
        if not entry.is_file():
            return None
        status = entry.stat()
    except OSError as error:
        _note(error)
        return None
    stamp = f"{status.st_size}:{status.st_mtime_ns}"
    return StoredSession(
        id=session_id, place=entry.path, file=entry.path, stamp=stamp, modified=status.st_mtime
    )


def has_conversation(entries: list[Entry]) -> bool:
    return any(entry.author == "model" or is_prompt(entry) for entry in entries)


def summary_of(transcript: Transcript, session: StoredSession, updated_at: datetime | None) -> SessionSummary:
    return SessionSummary(
        agent=transcript.agent,
        id=transcript.id,
        title=session.title or transcript.title,
        cwd=session.cwd or transcript.cwd,
        updated_at=updated_at or datetime.fromtimestamp(session.modified, UTC),
        is_subagent=transcript.is_subagent,
        parent_id=transcript.parent_id,
    )


def refuse_unknown_files(others: list[os.DirEntry[str]], found: list[StoredSession]) -> None:
    """Among the `others` that `find` passed over, a file that is named for a session and is newer than all
    that were found is the sign of a new format. A backup or another tool's note on a session is not.
    """
    known, newest = {session.id for session in found}, max((session.modified for session in found), default=0)
    for entry in others:
        if (
            (named := _SESSION_ID.search(entry.name))
            and (file := stored_file(entry, named[0]))
            and file.id not in known
            and file.modified > newest
        ):
            raise UnknownStoreError(f"files such as {entry.name}")
