"""Bringing the index up to date: with new and changed sessions, and without deleted ones or new secrets."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar
from zlib import crc32

from hub.agents.catalog import all_adapters
from hub.config.secrets import known_secrets
from hub.sessions.found import Found
from hub.sessions.index import bundles
from hub.sessions.index.database import BusyError, Index, index_path, with_index, with_index_file
from hub.sessions.listing import Warn, find_sessions
from hub.sessions.projects import Project
from hub.store.db import is_standing_in
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.transcript import SessionSummary

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Told how many of how many sessions have been read."""

_SECONDS_PER_COMMIT = 2


@dataclass(slots=True)
class Scope:
    """The sessions that a question is about, by their numbers in the index."""

    index: Index
    sessions: dict[int, SessionSummary]


def with_fresh_index(
    work: Callable[[Scope], T],
    project: Project,
    warn: Warn,
    progress: Progress | None,
    *,
    everywhere: bool,
    wanted: Callable[[SessionSummary], bool] = lambda session: True,
) -> T:
    """Only the sessions in scope are read, so a first search in one project does not wait for all others."""
    unreadable = set[str]()
    listed = {
        _name(found.summary.agent, found.summary.id): found
        for found in find_sessions(all_adapters(), project.folders, warn=warn, on_unreadable=unreadable.add)
    }
    if not everywhere:
        for found in listed.values():  # first, since one session's origin settles its whole folder
            found.belongs_to(project)
    stamps = {
        name: _stamp(found)
        for name, found in listed.items()
        if wanted(found.summary) and (everywhere or project.holds(found.summary.cwd))
    }

    def is_gone(name: bytes) -> bool:
        return name not in listed and name.partition(b":")[0].decode() not in unreadable

    def behind(known: dict[bytes, tuple[int, str | None]]) -> list[tuple[bytes, Found, str]]:
        stale = (name for name in reversed(stamps) if name not in known or known[name][1] != stamps[name])
        return [(name, listed[name], stamps[name]) for name in stale]

    def update(index: Index) -> None:
        _sweep(index)
        for name, (number, _) in _known(index).items():
            if is_gone(name):
                _delete(index, number)
        if left := behind(_known(index)):  # another run may have been first
            _write(index, left, warn, progress)
        _mark_swept(index)

    def refreshed(index: Index) -> T:
        known = _known(index)
        if behind(known) or any(map(is_gone, known)) or _unswept(index):
            try:
                with index.writing():
                    update(index)
            except BusyError as busy:
                warn(f"{busy.failure.message} Some sessions may be missing.")
            known = _known(index)
        index.execute("BEGIN")  # so that another run's commit does not come between two reads
        return work(Scope(index, {known[name][0]: listed[name].summary for name in stamps if name in known}))

    return with_index(refreshed, warn)


def forget_sessions(sessions: list[tuple[str, str]]) -> None:
    """By agent and id, with no trace left. If one is still listed, the next search reads it again."""

    def forget(index: Index) -> None:
        with index.writing():
            known = _known(index)
            for name in known.keys() & {_name(*session) for session in sessions}:
                _delete(index, known[name][0])
            index.erase_deleted()

    try:
        if index_path().exists():
            with_index_file(forget)
    except sqlite3.Error as error:
        raise HubError(
            f"Cannot take the session out of the search index {index_path()}: {error}.",
            recovery="Delete that file. The next search builds it again.",
        ) from None


def _name(agent: str, session_id: str) -> bytes:
    return f"{agent}:{session_id}".encode(errors="replace")


def _stamp(found: Found) -> str:
    stored = found.stored
    return f"{stored.stamp or found.summary.updated_at} {stored.modified} {_digest(found.summary.cwd)}"


def _digest(text: str | None) -> int:
    return crc32((text or "").encode(errors="replace"))


def _known(index: Index) -> dict[bytes, tuple[int, str | None]]:
    return {row[0]: row[1:] for row in index.execute("SELECT name, number, stamp FROM sessions")}


def _write(
    index: Index, behind: list[tuple[bytes, Found, str]], warn: Warn, progress: Progress | None
) -> None:
    from hub.sessions.index.workers import read_all
    from hub.sessions.index.writing import job_for, write_reading

    index.executemany("INSERT OR IGNORE INTO sessions (name) VALUES (?)", [[name] for name, _, _ in behind])
    known = _known(index)
    jobs = [job_for(index, known[name][0], found) for name, found, _ in behind]
    committed = time.monotonic()
    with closing(read_all(jobs)) as readings:
        for done, (name, _, stamp) in enumerate(behind):
            if progress:
                progress(done, len(behind))
            # Without aahub's database, a prompt that it sent may pass for the user's.
            if write_reading(index, jobs[done], next(readings), warn) and not is_standing_in():
                index.execute("UPDATE sessions SET stamp = ? WHERE name = ?", (stamp, name))
            if time.monotonic() > committed + _SECONDS_PER_COMMIT:
                _mark_swept(index)
                index.commit()
                committed = time.monotonic()
    if progress:
        progress(len(behind), len(behind))


def _delete(index: Index, number: int) -> None:
    query = "SELECT first FROM bundles WHERE first BETWEEN ? AND ? ORDER BY first"
    for (first,) in index.execute(query, bundles.rowids_of(number)).fetchall():
        bundles.delete_bundle(index, first)
    index.execute("DELETE FROM files WHERE session = ?", [number])
    index.execute("DELETE FROM sessions WHERE number = ?", [number])


def _secrets_mark() -> int:
    """Tells one environment's secrets from another's, and is too short to give any of them away."""
    return _digest("\0".join(known_secrets())) & 0xFFFFFF


def _unswept(index: Index) -> list[int]:
    """The sessions that were redacted without knowledge of the secrets that this environment has."""
    query = (
        f"SELECT DISTINCT first >> {bundles.SESSION_SHIFT} FROM bundles"
        " WHERE serial > (SELECT total(serial) FROM sweeps WHERE secrets = ?)"
    )
    return sorted(row[0] for row in index.execute(query, [_secrets_mark()])) if known_secrets() else []


def _mark_swept(index: Index) -> None:
    index.execute("REPLACE INTO sweeps SELECT ?, max(serial) FROM bundles", [_secrets_mark()])


def _sweep(index: Index) -> None:
    """A session that holds such a secret is dropped, and read again like a new one."""
    in_json = [to_json(secret)[1:-1].encode() for secret in known_secrets()]
    query = (
        "SELECT data FROM bundles WHERE first BETWEEN ? AND ?"
        " UNION ALL SELECT changes FROM files WHERE session = ? AND changes NOT NULL"
    )

    def leaks(number: int) -> bool:
        rows = index.execute(query, (*bundles.rowids_of(number), number)).fetchall()
        return any(any(map(bundles.unpacked_json(data).__contains__, in_json)) for (data,) in rows)

    leaking = list(filter(leaks, _unswept(index)))
    for number in leaking:
        _delete(index, number)
    if leaking:
        index.erase_deleted()
