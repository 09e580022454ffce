"""The rows of the session listing, kept so that only a changed session is opened again."""

import logging
import os
import sqlite3
from collections.abc import Collection
from datetime import datetime
from zlib import crc32

from adapters.stored import StoredSession
from hub.store.db import connect, transaction
from hub.version import VERSION
from schemas.text import well_formed
from schemas.transcript import SessionSummary


class SummaryCache:
    """Where the database cannot be written, as in an agent's sandbox, nothing is cached."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._changed: list[tuple[object, ...]] = []
        try:
            rows = connect().execute("SELECT * FROM session_cache WHERE agent = ?", [agent]).fetchall()
        except (OSError, sqlite3.OperationalError) as error:
            logging.getLogger("aahub").debug("the session cache cannot be read: %s", error)
            rows = []
        self._rows = {os.fsdecode(row["place"]): row for row in rows}

    def has(self, session: StoredSession) -> bool:
        row = self._rows.get(session.place)
        return row is not None and row["stamp"] == _stamp(session)

    def get(self, session: StoredSession) -> SessionSummary | None:
        _, _, _, session_id, title, cwd, updated_at, is_subagent, parent_id = self._rows[session.place]
        if session_id is None:
            return None
        return SessionSummary(
            agent=self._agent,
            id=session_id,
            title=title,
            cwd=cwd,
            updated_at=datetime.fromisoformat(updated_at),
            is_subagent=bool(is_subagent),
            parent_id=parent_id,
        )

    def put(self, session: StoredSession, summary: SessionSummary | None) -> None:
        """The title must be redacted already."""
        if session.stamp is None:
            return
        values: tuple[object, ...] = (None, None, None, None, False, None)
        if summary:
            cwd, parent_id = (text and well_formed(text) for text in (summary.cwd, summary.parent_id))
            updated_at = summary.updated_at.isoformat()
            values = (well_formed(summary.id), summary.title, cwd, updated_at, summary.is_subagent, parent_id)
        self._changed.append((self._agent, os.fsencode(session.place), _stamp(session), *values))

    def save(self, existing: Collection[str]) -> None:
        """Write what changed, and forget the sessions that are gone."""
        gone = [(self._agent, os.fsencode(place)) for place in self._rows if place not in existing]
        if not (gone or self._changed):
            return
        try:
            with transaction() as db:
                db.executemany("DELETE FROM session_cache WHERE agent = ? AND place = ?", gone)
                db.executemany("REPLACE INTO session_cache VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self._changed)
        except (OSError, sqlite3.OperationalError) as error:
            logging.getLogger("aahub").debug("the session cache cannot be written: %s", error)


def forget_summary(agent: str, session_id: str) -> None:
    with transaction() as db:
        db.execute("DELETE FROM session_cache WHERE agent = ? AND id = ?", (agent, session_id))


def _stamp(session: StoredSession) -> str:
    """Another version may redact differently, and a title or folder can change outside the session."""
    outside = crc32(f"{session.title}\0{session.cwd}".encode(errors="replace"))
    return f"{VERSION}:{session.stamp}:{outside}"
