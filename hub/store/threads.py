"""The built-in agent's threads: one row a step, so that storage grows with a thread's length alone."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from adapters.host import system
from hub.config.paths import private_dir
from hub.store.db import connect, database_path, transaction
from schemas.codec import from_data, from_json, to_json
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.thread import STEP_FORMAT, STEP_TYPES, Step, ThreadInfo

_PAGE = 100


def new_thread(cwd: Path, *, origin: str | None = None, is_subagent: bool = False) -> ThreadInfo:
    """It is not stored until it has a step."""
    now = datetime.now(UTC)
    return ThreadInfo(
        id=str(uuid.uuid4()),
        cwd=str(cwd),
        created_at=now,
        updated_at=now,
        origin=origin,
        is_subagent=is_subagent,
    )


def save_thread(info: ThreadInfo, steps: Sequence[Step] = (), *, start: int = 0) -> None:
    """Store `info`, and `steps` from the position `start` on, all or none."""
    with transaction() as db:
        db.execute(
            "INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " title = excluded.title, cwd = excluded.cwd, updated_at = excluded.updated_at,"
            " compaction_instructions = excluded.compaction_instructions, role = excluded.role",
            (
                *(info.id, info.title, info.cwd, info.created_at.isoformat(), info.updated_at.isoformat()),
                *(info.origin, info.is_subagent, info.compaction_instructions, info.role),
            ),
        )
        db.executemany(
            "INSERT INTO thread_steps VALUES (?, ?, ?, ?, ?)",
            [(info.id, at, STEP_FORMAT, step.type, to_json(step)) for at, step in enumerate(steps, start)],
        )


def list_threads(prefix: str = "") -> list[ThreadInfo]:
    return list(newest_threads(prefix))


def newest_threads(prefix: str = "") -> Iterator[ThreadInfo]:
    """Read in pages, so that a caller who wants a few does not pay for all."""
    if not database_path().exists():
        return
    among = "id >= :prefix AND id < :prefix || '~'" if prefix else "(updated_at, id) < (:time, :id)"
    query = f"SELECT * FROM threads WHERE {among} ORDER BY updated_at DESC, id DESC LIMIT :most"
    page = {"prefix": prefix, "time": "~", "id": "", "most": -1 if prefix else _PAGE}
    while True:
        rows = connect().execute(query, page).fetchall()
        yield from (from_data(ThreadInfo, dict(row)) for row in rows)
        if len(rows) != page["most"]:
            return
        page |= {"time": rows[-1]["updated_at"], "id": rows[-1]["id"]}


def find_thread(ref: str) -> ThreadInfo:
    """By its id or a unique prefix, with or without `hub:`."""
    prefix = ref.lower().removeprefix(f"{BUILT_IN}:")
    found = list_threads(prefix) if prefix else []
    if len(found) != 1:
        raise HubError(
            f"{len(found)} threads start with {ref!r}." if found else f"There is no thread {ref!r}.",
            recovery="See `aahub chat threads`. Another agent's session goes with --from.",
            error_class="unknown_session",
        )
    return found[0]


def load_steps(thread_id: str) -> list[Step]:
    rows = connect().execute(
        "SELECT format, type, data FROM thread_steps WHERE thread = ? ORDER BY position", (thread_id,)
    )
    steps: list[Step] = []
    for version, kind, data in rows.fetchall():
        try:
            if version > STEP_FORMAT:
                raise KeyError(version)
            steps.append(from_json(STEP_TYPES[kind], data))
        except (KeyError, ValueError):
            raise HubError(
                f"Step {len(steps) + 1} of the thread {thread_id} is from a newer aahub, or damaged.",
                recovery="Upgrade aahub, or start a new thread. This one was left untouched.",
                error_class="storage",
            ) from None
    return steps


def fork_thread(info: ThreadInfo) -> ThreadInfo:
    fresh = new_thread(Path(info.cwd), origin=f"{BUILT_IN}:{info.id}")
    fork = replace(
        fresh, title=info.title, compaction_instructions=info.compaction_instructions, role=info.role
    )
    save_thread(fork, load_steps(info.id))
    return fork


def delete_thread(info: ThreadInfo) -> None:
    with locked(info.id), transaction() as db:
        db.execute("DELETE FROM threads WHERE id = ?", (info.id,))
    with suppress(OSError):
        _lock_file(info.id).unlink()


def delete_unless_open(thread_id: str) -> bool:
    with suppress(HubError):
        delete_thread(find_thread(thread_id))
        return True
    return False


def _lock_file(thread_id: str) -> Path:
    return private_dir("threads") / f"{thread_id}.lock"


@contextmanager
def locked(thread_id: str) -> Iterator[None]:
    """One writer at a time: two would interleave their steps."""
    descriptor = system.try_lock(_lock_file(thread_id))
    if descriptor is None:
        raise HubError(
            f"The thread {thread_id[:8]} is open in another chat or task.",
            recovery=f"End that first, or go on in a copy: `aahub chat --from hub:{thread_id[:8]}`.",
        )
    try:
        yield
    finally:
        os.close(descriptor)
