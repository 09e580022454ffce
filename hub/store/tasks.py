"""Rows of tasks, their events, their prompts and the answers to their requests."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from hub.config.accounts import accounts_like, cli_of, places_in
from hub.store.db import connect, transaction
from schemas.codec import from_json, parse_json, to_json
from schemas.policy import Decision
from schemas.task import PromptPart, Task, TaskSpec, Worktree

if TYPE_CHECKING:
    from schemas.events import Event

LIVE = "status IN ('queued', 'running', 'waiting')"
FORGOTTEN_CHECK = "watch check"
"""Stands for the task's id in the rows that outlive a check."""
_PRUNED = "pruned task"
# Here and below, a + before a column keeps SQLite from choosing that column's index over a better one.
_BEGAN_ITS_SESSION = (
    "+kind != 'chat' AND json_extract(spec, '$.resume') IS NULL AND NOT json_extract(spec, '$.reply')"
)
_PAGE = 500
_LISTED = "(SELECT value FROM json_each(?1))"
_FOLDER = "coalesce(json_extract(task, '$.worktree.repository'), json_extract(task, '$.cwd'))"
# Spelled as in their indexes, or those would not be used.
_ENDED_AT = "CASE WHEN json_valid(task) THEN julianday(json_extract(task, '$.ended_at')) END"
WORKTREE_STATE = "CASE WHEN json_valid(task) THEN json_extract(task, '$.worktree.state') END"


def new_task_id() -> str:
    """The `t` keeps it apart from a prefix of a session's id."""
    return "t" + os.urandom(5).hex()


def insert(task: Task, spec: TaskSpec, worker_started: float | None) -> None:
    kept = spec.variables.get(cli_of(task.agent))
    places = None if kept is None else to_json(places_in(task.agent, kept))
    with transaction() as db:
        db.execute(
            "INSERT INTO tasks"
            " (id, agent, status, name, kind, parent, previous, worker_started, places, task, spec)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(task.id, task.agent, task.status, task.name, spec.kind, task.parent, task.previous),
                *(worker_started, places, to_json(task), to_json(spec)),
            ),
        )


def save(task: Task) -> None:
    with transaction() as db:
        db.execute(
            "UPDATE tasks SET agent = ?, status = ?, session_id = ?, task = ? WHERE id = ?",
            (task.agent, task.status, task.session_id, to_json(task), task.id),
        )


def delete(*task_ids: str) -> None:
    """The rows of their prompts stay, and still tell that a task began the session."""
    with transaction() as db:
        db.executemany(
            "UPDATE prompt_authors SET task = ?1 WHERE task = ?2"
            f" AND EXISTS (SELECT 1 FROM tasks WHERE id = ?2 AND json_valid(spec) AND {_BEGAN_ITS_SESSION})",
            ((_PRUNED, task_id) for task_id in task_ids),
        )
        db.executemany("DELETE FROM tasks WHERE id = ?", zip(task_ids))


def _select(where: str, *values: object, limit: int = -1) -> list[Task]:
    rows = connect().execute(
        f"SELECT task FROM tasks WHERE {where} ORDER BY rowid DESC LIMIT ?", (*values, limit)
    )
    return [from_json(Task, text) for (text,) in rows]


def get(task_id: str) -> Task | None:
    return next(iter(_select("id = ?", task_id)), None)


def matching(start: str) -> list[Task]:
    """Some of the tasks whose id starts so."""
    return _select("id >= ? AND id < ?", start, f"{start}~", limit=5) if start else []


def top_level(condition: str = "1") -> Iterator[tuple[str, str, str | None]]:
    """Newest first, each one's id, its folder or its worktree's repository, and its worktree's path.

    Subagents and watches' checks are left out.
    """
    yield from connect().execute(
        f"SELECT id, {_FOLDER}, json_extract(task, '$.worktree.path') FROM tasks"
        f" WHERE +parent IS NULL AND +kind != 'check' AND ({condition}) ORDER BY rowid DESC"
    )


def folders() -> Iterator[tuple[str, str]]:
    """Newest first, each task's id, and its folder or its worktree's repository."""
    yield from connect().execute(f"SELECT id, {_FOLDER} FROM tasks ORDER BY rowid DESC")


def newest(limit: int | None = None) -> list[Task]:
    return _select("1", limit=-1 if limit is None else limit)


def live(besides: str = "") -> list[Task]:
    return _select(f"{LIVE} AND id != ?", besides)


def ended_since(moment: datetime, limit: int) -> list[Task]:
    """Runs and reviews, without their children."""
    where = f"rowid IN (SELECT rowid FROM tasks WHERE {_ENDED_AT} > julianday(?))"
    return _select(
        f"{where} AND +parent IS NULL AND +kind IN ('run', 'review')", moment.isoformat(), limit=limit
    )


def newest_findings(limit: int) -> list[object]:
    """The list of each of the newest reviews that gave one."""
    query = (
        "SELECT json_extract(task, '$.structured.findings') FROM tasks WHERE kind = 'review'"
        " ORDER BY rowid DESC LIMIT ?"
    )
    return [parse_json(found) for (found,) in connect().execute(query, (limit,)) if found]


def with_open_worktree() -> list[Task]:
    return _select(f"{WORKTREE_STATE} = 'open' AND json_extract(task, '$.worktree.empty') IS NOT 1")


def newest_in_session(agent: str, session_id: str) -> Task | None:
    """The task of this id, or else the last one that ran in the agent's session of this id."""
    where = f"agent IN {_LISTED} AND session_id = ?2"
    return get(session_id) or next(
        iter(_select(where, to_json(accounts_like(agent)), session_id, limit=1)), None
    )


def sessions_elsewhere(agent: str, places: dict[str, str]) -> list[tuple[dict[str, str], set[str]]]:
    """The ids of the sessions that its tasks stored under other variables than these, by those variables."""
    rows = connect().execute(
        "SELECT places, json_group_array(DISTINCT session_id) FROM tasks"
        " WHERE agent = ? AND places != ? AND session_id IS NOT NULL GROUP BY places",
        (agent, to_json(places)),
    )
    return [(parse_json(other), set(parse_json(ids))) for other, ids in rows]


def places_of_live() -> list[tuple[str, dict[str, str]]]:
    rows = connect().execute(f"SELECT DISTINCT agent, places FROM tasks WHERE {LIVE} AND places IS NOT NULL")
    return [(agent, parse_json(places)) for agent, places in rows]


def continuations(task_id: str) -> list[Task]:
    return _select("previous = ?", task_id)


def worktree(worktree_id: str) -> Worktree | None:
    """As the task that it was made for has it. A later task's copy may be out of date."""
    task = get(worktree_id)
    return task.worktree if task else None


def save_worktree(worktree: Worktree) -> None:
    """In the task that it was made for, and in all that went on in it."""
    with transaction() as db:
        db.execute(
            "WITH RECURSIVE line(id) AS"
            " (SELECT ? UNION SELECT tasks.id FROM tasks JOIN line ON tasks.previous = line.id)"
            " UPDATE tasks SET task = json_set(task, '$.worktree', json(?))"
            " WHERE id IN line AND json_extract(task, '$.worktree.path') = ?",
            (worktree.id, to_json(worktree), worktree.path),
        )


def is_tasks_session(agent: str, session_id: str) -> bool:
    """Whether a task began it, chats apart, and the user has not gone on with it in a chat or its own UI.

    Of a task that is gone, its prompt's row tells.
    """
    return tasks_session_test(agent)(session_id)


def tasks_session_test(agent: str) -> Callable[[str], bool]:
    """`is_tasks_session` for many ids in a row: to find the accounts costs more than the query."""
    db, accounts = connect(), accounts_like(agent)
    # With UNION, EXCEPT or json_each, SQLite would make temporary tables for each id.
    agents = ", ".join(f"?{number}" for number in range(4, 4 + len(accounts)))
    in_it = f"SELECT 1 FROM tasks WHERE agent IN ({agents}) AND session_id = ?1"
    query = (
        f"SELECT (EXISTS ({in_it} AND {_BEGAN_ITS_SESSION})"
        " OR EXISTS (SELECT 1 FROM prompt_authors WHERE session_id = ?1 AND +task IN (?2, ?3)))"
        " AND NOT EXISTS (SELECT 1 FROM adopted_sessions WHERE session_id = ?1)"
        f" AND NOT EXISTS ({in_it} AND +kind = 'chat')"
    )
    return lambda session: bool(
        db.execute(query, (session, FORGOTTEN_CHECK, _PRUNED, *accounts)).fetchone()[0]
    )


def may_be_adopted(agent: str, session_id: str, updated_at: datetime) -> bool:
    """Whether it is a task's session, and has changed since its last task ended."""
    if not is_tasks_session(agent, session_id):
        return False
    task = newest_in_session(agent, session_id)
    return task is None or bool(task.ended_at and task.ended_at < updated_at)


def adopt_session(session_id: str) -> None:
    with transaction() as db:
        db.execute("REPLACE INTO adopted_sessions VALUES (?)", (session_id,))


def _column(task_id: str, name: str) -> str | float | None:
    row = connect().execute(f"SELECT {name} FROM tasks WHERE id = ?", (task_id,)).fetchone()
    return row[0] if row else None


def spec_of(task_id: str) -> TaskSpec:
    return from_json(TaskSpec, str(_column(task_id, "spec")))


def images_in_use() -> set[str]:
    query = "SELECT value FROM tasks, json_each(CASE WHEN json_valid(spec) THEN spec END, '$.images')"
    return {path for (path,) in connect().execute(query)}


def kind_of(task_id: str) -> str:
    return str(_column(task_id, "kind"))


def is_live(task_id: str) -> bool:
    return bool(_column(task_id, LIVE))


def progress(task_id: str) -> tuple[object, int]:
    """Changes whenever the task does in a way that a waiter cares about, and costs next to nothing."""
    return _column(task_id, "status"), last_seq(task_id)


def worker_started(task_id: str) -> float | None:
    started = _column(task_id, "worker_started")
    return None if started is None else float(started)


def request_cancel(task_id: str) -> None:
    with transaction() as db:
        db.execute("UPDATE tasks SET cancel_requested = 1 WHERE id = ?", (task_id,))


def cancel_requested(task_id: str) -> bool:
    return bool(_column(task_id, "cancel_requested"))


def save_processes(task_id: str, processes: dict[int, float]) -> None:
    with transaction() as db:
        db.execute("UPDATE tasks SET processes = ? WHERE id = ?", (to_json(processes), task_id))


def processes(task_id: str) -> dict[int, float]:
    return {
        int(pid): started for pid, started in parse_json(str(_column(task_id, "processes") or "{}")).items()
    }


def append_events(events: "Iterable[Event]") -> None:
    with transaction() as db:
        db.executemany(
            "INSERT INTO task_events VALUES (?, ?, ?, ?)",
            ((event.task, event.seq, event.type, to_json(event)) for event in events),
        )


def last_seq(task_id: str) -> int:
    return connect().execute("SELECT max(seq) FROM task_events WHERE task = ?", (task_id,)).fetchone()[0] or 0


def events(task_id: str, *, after: int = 0, tokens: bool = True) -> "Iterator[Event]":
    """Read in pages, so that a slow reader holds no snapshot open and a long task fits in memory."""
    from schemas.events import EVENT_TYPES

    query = "SELECT seq, type, event FROM task_events WHERE task = ? AND seq > ? AND (? OR type != 'token')"
    while (
        rows := connect().execute(f"{query} ORDER BY seq LIMIT {_PAGE}", (task_id, after, tokens)).fetchall()
    ):
        yield from (from_json(EVENT_TYPES[kind], text) for _, kind, text in rows if kind in EVENT_TYPES)
        after = rows[-1]["seq"]


def add_prompt(task_id: str, after_seq: int, parts: Sequence[PromptPart]) -> None:
    with transaction() as db:
        db.execute("INSERT INTO task_prompts VALUES (?, ?, ?)", (task_id, after_seq, to_json(parts)))


def prompts(task_id: str) -> list[tuple[int, list[PromptPart]]]:
    rows = connect().execute(
        "SELECT after_seq, parts FROM task_prompts WHERE task = ? ORDER BY rowid", (task_id,)
    )
    return [(after_seq, from_json(list[PromptPart], parts)) for after_seq, parts in rows]


def add_answer(task_id: str, approval_id: str, decision: Decision) -> bool:
    """False if someone else answered first."""
    with transaction() as db:
        values = (task_id, approval_id, to_json(decision))
        return db.execute("INSERT OR IGNORE INTO task_answers VALUES (?, ?, ?)", values).rowcount == 1


def forget_answers(task_id: str) -> None:
    with transaction() as db:
        db.execute("DELETE FROM task_answers WHERE task = ?", (task_id,))


def answer(task_id: str, approval_id: str) -> Decision | None:
    query = "SELECT decision FROM task_answers WHERE task = ? AND approval = ?"
    row = connect().execute(query, (task_id, approval_id)).fetchone()
    return from_json(Decision, row[0]) if row else None
