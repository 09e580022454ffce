"""The sessions that the agents have stored, newest first."""

import heapq
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from adapters.registry import Adapter
from adapters.stored import Origin, SessionReader, StoredSession, UnknownStoreError
from hub.agents.catalog import all_adapters, find_adapter
from hub.sessions.cache import SummaryCache
from hub.sessions.kept import KeptSessions, forgotten_ids
from hub.sessions.projects import Project
from hub.sessions.redaction import safe_titles
from hub.sessions.task_accounts import stored_sessions
from hub.store.tasks import is_tasks_session
from schemas.errors import HubError
from schemas.transcript import SessionSummary

Warn = Callable[[str], None]

_REDACTED_AT_ONCE = 100
_SILENT_ONES_READ = 3


@dataclass(slots=True)
class Found:
    reader: SessionReader
    stored: StoredSession
    summary: SessionSummary

    def belongs_to(self, project: Project) -> bool:
        return project.holds_session(self.summary.cwd, self.summary.agent, self._origin)

    def _origin(self) -> Origin | None:
        with suppress(OSError, ValueError, HubError):
            reader = find_adapter(self.summary.agent).origins
            return reader.origin(self.stored) if reader and not self.summary.is_kept else None
        return None


def reader_of(session: SessionSummary) -> SessionReader:
    reader = KeptSessions(session.agent) if session.is_kept else find_adapter(session.agent).sessions
    assert reader
    return reader


def log_warning(warning: str) -> None:
    logging.getLogger("aahub").debug("%s", warning)


def list_sessions(
    cwd: Path,
    *,
    everywhere: bool = False,
    agent: str | None = None,
    search: str | None = None,
    limit: int | None = None,
    subagents: bool = False,
    tasks: bool = True,
    warn: Warn = log_warning,
) -> list[SessionSummary]:
    """This project's sessions, with redacted titles. One that cannot be read is left out, with a warning."""
    project = Project(cwd)
    sessions: Iterable[Found] = (
        found
        for found in find_sessions(
            [find_adapter(agent)] if agent else all_adapters(), project.folders, warn=warn
        )
        if (subagents or not found.summary.is_subagent) and (everywhere or found.belongs_to(project))
    )
    sessions = (found for found in map(_marked, sessions) if tasks or not found.summary.is_task)
    if search and search.strip():
        from hub.sessions.search import mentions

        sessions = (it for it in sessions if mentions(it.reader, it.stored, it.summary, search, warn))
    return [found.summary for found in islice(sessions, limit and min(limit, 1 << 30))]


def has_unreadable_sessions(agent: str) -> bool:
    warnings: list[str] = []
    with suppress(OSError, sqlite3.Error):  # a fault of aahub's own database is not the agent's
        next(find_sessions([find_adapter(agent)], [], warn=warnings.append), None)
    return bool(warnings)


def began_as_task(session: SessionSummary) -> bool:
    with suppress(OSError, sqlite3.OperationalError):  # a listing works without the database
        return is_tasks_session(session.agent, session.id)
    return False


def _marked(found: Found) -> Found:
    found.summary.is_task = began_as_task(found.summary)
    return found


def title_of_session(ref: str, cwd: Path) -> str | None:
    """Of the session `AGENT:ID`, if it is stored."""
    agent, _, session_id = ref.partition(":")
    adapters = [adapter for adapter in all_adapters() if session_id and adapter.id == agent]
    return next((found.summary.title for found in find_sessions(adapters, [cwd], prefix=session_id)), None)


def find_sessions(
    adapters: Iterable[Adapter], folders: Sequence[Path], *, prefix: str = "", warn: Warn = log_warning
) -> Iterator[Found]:
    """The sessions of every project whose id starts with `prefix`, in any letter case. The newest first.

    One that was forgotten, and that its agent still has, is found only by a prefix.
    """
    stores: list[Iterable[Found]] = []
    # Where two accounts have one session, the first store wins: that of the account which has a name.
    clis = {}
    for adapter in sorted(adapters, key=lambda adapter: adapter.like is None):
        clis[adapter.id] = adapter.cli
        reader = adapter.sessions
        if reader and (ordered := adapter.ordered_reader):
            stores.append(_as_needed(reader, ordered.newest_first(prefix.lower())))
        elif reader:
            sessions = _sessions_of(adapter, reader, folders, prefix.lower(), warn)
            stores.append(sorted(sessions, key=_recency, reverse=True))
    seen = set[tuple[str, str]]()
    for found in heapq.merge(*stores, key=_recency, reverse=True):
        if (name := (clis[found.summary.agent], found.summary.id)) not in seen:
            seen.add(name)
            yield found


def _recency(found: Found) -> tuple[datetime, bool, float]:
    return found.summary.updated_at, not found.summary.is_kept, found.stored.modified


def _as_needed(reader: SessionReader, sessions: Iterable[StoredSession]) -> Iterator[Found]:
    rest = (Found(reader, session, session.summary) for session in sessions if session.summary)
    while some := list(islice(rest, _REDACTED_AT_ONCE)):
        for found, title in zip(some, safe_titles([found.summary.title for found in some]), strict=True):
            found.summary.title = title
            yield found


def _sessions_of(
    adapter: Adapter, reader: SessionReader, folders: Sequence[Path], prefix: str, warn: Warn
) -> list[Found]:
    stored: list[StoredSession] = []
    try:
        stored.extend(stored_sessions(adapter, reader, folders))
    except OSError as error:
        warn(f"Cannot list the sessions of {adapter.label}: {error.strerror or error}.")
    records = KeptSessions(adapter.id)
    only_kept = records.besides(stored)
    kept_places = {session.place for session in only_kept}
    stored += only_kept
    cache, forgotten = SummaryCache(adapter.id), forgotten_ids(adapter.cli)
    known: list[tuple[StoredSession, SessionSummary | None]] = []
    fresh: list[tuple[StoredSession, SessionSummary | None]] = []
    for session in stored:
        if prefix and not prefix.startswith(session.id.lower()[: len(prefix)]):
            continue
        if not prefix and session.id in forgotten:
            continue
        if cache.has(session):
            known.append((session, cache.get(session)))
            continue
        try:
            summarise = records.summarise if session.place in kept_places else reader.summarise
            fresh.append((session, session.summary or summarise(session)))
        except (OSError, ValueError, HubError) as error:
            warn(
                f"Skipped the session {adapter.id}:{session.id}: {getattr(error, 'strerror', None) or error}"
            )
    titles = safe_titles([summary.title if summary else None for _, summary in fresh])
    for (session, summary), title in zip(fresh, titles, strict=True):
        if summary:
            summary.agent, summary.title = adapter.id, title
        if not (summary and summary.id in forgotten):
            cache.put(session, summary)
    cache.save({session.place for session in stored})
    if unknown := _unknown_format(reader, [it for it in known + fresh if it[0].place not in kept_places]):
        warn(f"Cannot list the newest sessions of {adapter.label}: {unknown}.")
    found = []
    for session, summary in known + fresh:
        if summary and (summary.id.lower().startswith(prefix) if prefix else summary.id not in forgotten):
            summary.is_kept = session.place in kept_places
            found.append(Found(records if summary.is_kept else reader, session, summary))
    return found


def _unknown_format(
    reader: SessionReader, sessions: list[tuple[StoredSession, SessionSummary | None]]
) -> UnknownStoreError | None:
    """In a new format a session seems to hold no conversation, and is newer than all that do."""
    readable = max((session.modified for session, summary in sessions if summary), default=-1)
    silent = (session for session, _ in sessions if session.modified > readable)
    for session in heapq.nlargest(_SILENT_ONES_READ, silent, key=lambda session: session.modified):
        with suppress(OSError, ValueError, HubError):
            unknown = reader.read(session).unknown_records
            if sum(unknown.values()) > 1:  # a session that is really empty may have one of a new kind
                return UnknownStoreError(f"records such as {max(unknown, key=unknown.__getitem__)}")
    return None
