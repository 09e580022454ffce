"""The sessions that the agents have stored, newest first."""

import heapq
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from adapters.reading.listing import noting_unreadable
from adapters.registry import Adapter
from adapters.stored import SessionReader, StoredSession, UnknownStoreError
from hub.agents.catalog import all_adapters, find_adapter
from hub.sessions.cache import SummaryCache
from hub.sessions.found import Found
from hub.sessions.kept import KeptSessions, forgotten_ids
from hub.sessions.projects import Project
from hub.sessions.redaction import safe_titles
from hub.sessions.task_accounts import stored_sessions
from hub.store.tasks import adopt_session, may_be_adopted, tasks_session_test
from schemas.errors import HubError
from schemas.transcript import SessionSummary

Warn = Callable[[str], None]
_Row = tuple[StoredSession, SessionSummary | None]

_REDACTED_AT_ONCE = 100
_SILENT_ONES_READ = 3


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
    tasks: bool | Literal["last"] = True,
    warn: Warn = log_warning,
) -> list[SessionSummary]:
    """This project's sessions, with redacted titles. One that cannot be read is left out, with a warning.

    Those that tasks began can be left out, or come "last", in the room that the user's own leave.
    """
    project = Project(cwd)
    sessions: Iterable[Found] = (
        found
        for found in find_sessions(
            [find_adapter(agent)] if agent else all_adapters(), project.folders, warn=warn
        )
        if (subagents or not found.summary.is_subagent) and (everywhere or found.belongs_to(project))
    )
    sessions = (found for found in _marked(sessions) if tasks or not found.summary.is_task)
    if search and search.strip():
        from hub.sessions.mentions import mentions

        sessions = (it for it in sessions if mentions(it.reader, it.stored, it.summary, search, warn))
    if tasks == "last":
        sessions = _own_first(sessions, limit)
    return [found.summary for found in islice(sessions, limit and min(limit, 1 << 30))]


def has_unreadable_sessions(agent: str) -> bool:
    warnings: list[str] = []
    with suppress(OSError, sqlite3.Error):  # a fault of aahub's own database is not the agent's
        next(find_sessions([find_adapter(agent)], [], warn=warnings.append), None)
    return bool(warnings)


def began_as_task(
    session: SessionSummary, test_for: Callable[[str], Callable[[str], bool]] = tasks_session_test
) -> bool:
    with suppress(OSError, sqlite3.OperationalError):  # a listing works without the database
        return test_for(session.agent)(session.id)
    return False


def _marked(sessions: Iterable[Found]) -> Iterator[Found]:
    test_for = lru_cache(tasks_session_test)
    for found in sessions:
        found.summary.is_task = began_as_task(found.summary, test_for)
        yield found


def _own_first(sessions: Iterable[Found], limit: int | None) -> Iterator[Found]:
    of_tasks: list[Found] = []
    for found in sessions:
        if not found.summary.is_task:
            yield found
        elif len(of_tasks) != limit:
            of_tasks.append(found)
    yield from of_tasks


def title_of_session(ref: str, cwd: Path) -> str | None:
    """Of the session `AGENT:ID`, if it is stored."""
    agent, _, session_id = ref.partition(":")
    adapters = [adapter for adapter in all_adapters() if session_id and adapter.id == agent]
    return next((found.summary.title for found in find_sessions(adapters, [cwd], prefix=session_id)), None)


def find_sessions(
    adapters: Iterable[Adapter],
    folders: Sequence[Path],
    *,
    prefix: str = "",
    warn: Warn = log_warning,
    on_unreadable: Callable[[str], None] = lambda agent: None,
) -> Iterator[Found]:
    """The sessions of every project whose id starts with `prefix`, in any letter case. The newest first.

    One that was forgotten, and that its agent still has, is found only by a prefix.
    `on_unreadable` is told of each agent whose store could not be read to its end.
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
            stored = _stored(adapter, reader, folders, warn, on_unreadable)
            sessions = _sessions_of(adapter, reader, stored, prefix.lower(), warn)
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


def _stored(
    adapter: Adapter,
    reader: SessionReader,
    folders: Sequence[Path],
    warn: Warn,
    on_unreadable: Callable[[str], None],
) -> list[StoredSession]:
    stored: list[StoredSession] = []
    with noting_unreadable() as errors:
        try:
            stored.extend(stored_sessions(adapter, reader, folders))
        except OSError as error:
            errors.append(error)
    if errors:
        place = f" in {errors[0].filename}" if errors[0].filename else ""
        warn(f"Cannot list the sessions of {adapter.label}{place}: {errors[0].strerror or errors[0]}.")
        if not isinstance(errors[0], UnknownStoreError):
            on_unreadable(adapter.id)
    return stored


def _sessions_of(
    adapter: Adapter, reader: SessionReader, stored: list[StoredSession], prefix: str, warn: Warn
) -> list[Found]:
    """A kept record stands in for a session that is gone, or of which its agent has only an empty shell."""
    cache, forgotten = SummaryCache(adapter.id), forgotten_ids(adapter.cli)

    def is_forgotten(summary: SessionSummary) -> bool:
        return summary.id in forgotten or summary.parent_id in forgotten

    def is_asked_for(session: StoredSession) -> bool:
        return prefix.startswith(session.id.lower()[: len(prefix)]) if prefix else session.id not in forgotten

    def summarised(reader: SessionReader, sessions: Iterable[StoredSession]) -> list[_Row]:
        known: list[_Row] = []
        fresh: list[_Row] = []
        for session in filter(is_asked_for, sessions):
            if cache.has(session):
                known.append((session, cache.get(session)))
                continue
            try:
                fresh.append((session, session.summary or reader.summarise(session)))
            except (OSError, ValueError, HubError) as error:
                reason = getattr(error, "strerror", None) or error
                warn(f"Skipped the session {adapter.id}:{session.id}: {reason}")
        titles = safe_titles([summary.title if summary else None for _, summary in fresh])
        for (session, summary), title in zip(fresh, titles, strict=True):
            if summary:
                summary.agent, summary.title = adapter.id, title
                _adopt_if_typed_in(Found(reader, session, summary))
            if not (summary and is_forgotten(summary)):
                cache.put(session, summary)
        return known + fresh

    own, records = summarised(reader, stored), KeptSessions(adapter.id)
    only_kept = records.besides([session for session, summary in own if summary])
    kept = summarised(records, only_kept)
    cache.save({session.place for session in stored + only_kept})
    if unknown := _unknown_format(reader, own):
        warn(f"Cannot list the newest sessions of {adapter.label}: {unknown}.")
    found = []
    for source, rows in ((reader, own), (records, kept)):
        for session, summary in rows:
            if summary and (summary.id.lower().startswith(prefix) if prefix else not is_forgotten(summary)):
                summary.is_kept = source is records
                found.append(Found(source, session, summary))
    return found


def _adopt_if_typed_in(found: Found) -> None:
    """A task's session becomes the user's own with a prompt that aahub did not send."""
    summary = found.summary
    with suppress(OSError, ValueError, HubError, sqlite3.OperationalError):
        if may_be_adopted(summary.agent, summary.id, summary.updated_at):
            from hub.sessions.authorship import has_typed_prompt

            if has_typed_prompt(found.reader.read(found.stored)):
                adopt_session(summary.id)


def _unknown_format(reader: SessionReader, sessions: list[_Row]) -> UnknownStoreError | None:
    """In a new format a session seems to hold no conversation, and is newer than all that do."""
    readable = max((session.modified for session, summary in sessions if summary), default=-1)
    silent = (session for session, _ in sessions if session.modified > readable)
    for session in heapq.nlargest(_SILENT_ONES_READ, silent, key=lambda session: session.modified):
        with suppress(OSError, ValueError, HubError):
            unknown = reader.read(session).unknown_records
            if sum(unknown.values()) > 1:  # a session that is really empty may have one of a new kind
                return UnknownStoreError(f"records such as {max(unknown, key=unknown.__getitem__)}")
    return None
