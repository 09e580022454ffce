"""Which session's work went to which agent, so that it can come back to where it was."""

import json
from datetime import UTC, datetime
from pathlib import Path

from briefs.carry import earlier_sessions
from briefs.render import safe_name
from hub.config.settings import load_settings
from hub.sessions.handoff_files import follow_pointers
from hub.store import tasks
from hub.store.db import connect, transaction
from schemas.task import Task
from schemas.transcript import Transcript

_LONGEST_LINEAGE = 50


def record_handoff(
    source: Transcript,
    target_agent: str | None,
    *,
    cwd: Path | str,
    target_session: str | None = None,
) -> None:
    """`target_session` is known only when a session is resumed. A new one is known by the brief in it."""
    if not load_settings().keep_session_refs:
        return
    name = name_of(source)
    row = (
        name,
        resumable_id(name),
        json.dumps(lineage(source)),
        target_agent or "",
        target_session,
        str(cwd),
    )
    with transaction() as db:
        db.execute(
            "INSERT INTO handoffs (source, source_session, earlier, target_agent, target_session, "
            "cwd, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*row, datetime.now(UTC).isoformat()),
        )


def came_back_at(task: Task) -> datetime | None:
    """When the work last came back to this task's session, if that was before the task."""
    query = "SELECT created_at FROM handoffs WHERE target_agent = ? AND target_session = ?"
    times = (
        datetime.fromisoformat(row[0]) for row in connect().execute(query, (task.agent, task.session_id))
    )
    return max((time for time in times if time <= task.created_at), default=None)


def last_handed_off(agent: str, session_id: str) -> datetime | None:
    query = "SELECT max(created_at) FROM handoffs WHERE source = ?"
    moment = connect().execute(query, (safe_name(f"{agent}:{session_id}"),)).fetchone()[0]
    return datetime.fromisoformat(moment) if moment else None


def name_of(transcript: Transcript) -> str:
    """Its REF as a brief spells it, in `session_id`."""
    return safe_name(transcript.ref)


def lineage(transcript: Transcript) -> list[str]:
    """The sessions that this one's work came through, the latest first."""
    direct = earlier_sessions(follow_pointers(transcript).entries)
    names = []
    for name in direct:
        row = (
            connect()
            .execute("SELECT earlier FROM handoffs WHERE source = ? ORDER BY id DESC", (name,))
            .fetchone()
        )
        names += [name, *(json.loads(row[0]) if row else ())]
    return [name for name in dict.fromkeys(names) if name != name_of(transcript)][:_LONGEST_LINEAGE]


def resumable_id(name: str) -> str | None:
    """The agent's own id for a session, which differs from its name where a task ran it."""
    given = name.partition(":")[2]
    if task := tasks.get(given):
        return task.session_id
    query = "SELECT source_session FROM handoffs WHERE source = ? ORDER BY id DESC"
    row = connect().execute(query, (name,)).fetchone()  # the task may have been pruned
    return row[0] if row else given
