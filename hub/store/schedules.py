"""The schedules table and its history. A damaged row is read as far as it goes, and never rewritten whole."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from hub.store.db import connect, transaction
from schemas.codec import from_json, parse_json, to_json
from schemas.schedule import HistoryEntry, HistoryKind, Missed, Timing, WatchConfig, WatchState
from schemas.task import TaskSpec

HISTORY_KEPT = 50
DAY = timedelta(days=1)
RETRY_AFTER = timedelta(minutes=1)
LARGEST_STEP_BACK = timedelta(hours=3)
"""A clock that goes back further was wrong, and what was stored by it is not waited for."""

_JSON_COLUMNS: dict[str, Any] = {
    "spec": TaskSpec,
    "timing": Timing,
    "watch_config": WatchConfig,
    "last_state": WatchState,
    "owed": list[str],
}
_TIME_COLUMNS = ("next_run_at", "last_run_at", "last_checked_at", "retry_at")
# SQLite lets any column hold any type. These are read as their blank value if they hold another.
_PLAIN_COLUMNS = {"title": "", "zone": "", "missed": "once", "max_per_day": 0, "consecutive_unchanged": 0}


@dataclass(slots=True, kw_only=True)
class StoredSchedule:
    """One row. `damaged` names the columns that could not be read; each of those is None or blank."""

    id: str
    title: str
    revision: int
    spec: TaskSpec | None
    timing: Timing | None
    zone: str
    missed: Missed
    max_per_day: int | None
    enabled: bool
    next_run_at: datetime | None
    last_run_at: datetime | None
    last_task_id: str | None
    last_error: str | None
    watch_config: WatchConfig | None
    last_state: WatchState | None
    last_checked_at: datetime | None
    consecutive_unchanged: int
    owed: list[str] | None
    starting_task_id: str | None
    retry_at: datetime | None
    damaged: list[str]


_COLUMNS = [name for name in StoredSchedule.__dataclass_fields__ if name != "damaged"]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM schedules"


def _decode(row: sqlite3.Row) -> StoredSchedule:
    values, damaged = dict(row), []
    for name in (*_JSON_COLUMNS, *_TIME_COLUMNS):
        if (stored := values[name]) is None:
            continue
        try:
            kind = _JSON_COLUMNS.get(name)
            values[name] = from_json(kind, stored) if kind else datetime.fromtimestamp(stored, UTC)
        except (ValueError, TypeError, OverflowError, OSError):
            values[name] = None
            damaged.append(name)
    for name, blank in _PLAIN_COLUMNS.items():
        if values[name] is not None and type(values[name]) is not type(blank):
            values[name] = blank
            damaged.append(name)
    values["enabled"] = bool(values["enabled"])
    return StoredSchedule(**values, damaged=damaged)


def _encode(name: str, value: Any) -> Any:
    if isinstance(value, datetime):
        return value.timestamp()
    if value is not None and (name in _JSON_COLUMNS or name == "watch_memo"):
        return to_json(value)
    return value


def insert(**columns: Any) -> None:
    with transaction() as db:
        db.execute(
            f"INSERT INTO schedules ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
            [_encode(name, value) for name, value in columns.items()],
        )


def update(schedule_id: str, /, **columns: Any) -> None:
    with transaction() as db:
        db.execute(
            f"UPDATE schedules SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?",
            [*(_encode(name, value) for name, value in columns.items()), schedule_id],
        )


def delete(schedule_id: str) -> None:
    with transaction() as db:
        db.execute("DELETE FROM schedules WHERE id = ?", (schedule_id,))


def load(schedule_id: str) -> StoredSchedule | None:
    row = connect().execute(f"{_SELECT} WHERE id = ?", (schedule_id,)).fetchone()
    return _decode(row) if row else None


def revision_of(schedule_id: str) -> int | None:
    row = connect().execute("SELECT revision FROM schedules WHERE id = ?", (schedule_id,)).fetchone()
    return row[0] if row else None


def load_all() -> list[StoredSchedule]:
    return [_decode(row) for row in connect().execute(f"{_SELECT} ORDER BY created_at, rowid").fetchall()]


def ids_starting_with(prefix: str) -> list[str]:
    rows = connect().execute("SELECT id FROM schedules WHERE substr(id, 1, length(?1)) = ?1", (prefix,))
    return [row[0] for row in rows]


def due_ids(now: datetime) -> list[str]:
    """Those with no check come first, and those whose last check failed, perhaps slowly, last."""
    query = (
        "SELECT id FROM schedules WHERE enabled AND next_run_at <= ? "
        "ORDER BY watch_config IS NOT NULL, last_error IS NOT NULL, next_run_at"
    )
    return [row[0] for row in connect().execute(query, (now.timestamp(),))]


def owed_ids(now: datetime) -> list[str]:
    rows = connect().execute("SELECT id, retry_at FROM schedules WHERE enabled AND owed IS NOT NULL")
    return [key for key, retry_at in rows if not is_resting(retry_at, now)]


def is_resting(retry_at: object, now: datetime) -> bool:
    """A retry that is further off than any is ever set was set by a wrong clock."""
    seconds = _encode("retry_at", retry_at)
    return isinstance(seconds, float) and 0 < seconds - now.timestamp() <= 2 * RETRY_AFTER.total_seconds()


def load_memo(schedule_id: str) -> dict[str, Any]:
    """The memo only saves work, so a damaged one counts as none."""
    row = connect().execute("SELECT watch_memo FROM schedules WHERE id = ?", (schedule_id,)).fetchone()
    try:
        memo = parse_json(row[0]) if row and row[0] else None
    except ValueError:
        return {}
    return memo if isinstance(memo, dict) else {}


def record(
    schedule_id: str, at: datetime, kind: HistoryKind, detail: str = "", task_id: str | None = None
) -> None:
    """Add to the history. The last day's firings are never trimmed: the daily cap counts them."""
    with transaction() as db:
        db.execute(
            "INSERT INTO schedule_history (schedule_id, at, kind, detail, task_id) "
            "SELECT id, ?, ?, ?, ? FROM schedules WHERE id = ?",
            (at.timestamp(), kind, detail, task_id, schedule_id),
        )
        db.execute(
            "DELETE FROM schedule_history WHERE schedule_id = ?1 AND NOT (kind = 'fired' AND at > ?2) "
            "AND seq <= "
            "(SELECT seq FROM schedule_history WHERE schedule_id = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?3)",
            (schedule_id, (at - DAY).timestamp(), HISTORY_KEPT),
        )


def history(schedule_id: str, limit: int) -> list[HistoryEntry]:
    rows = connect().execute(
        "SELECT at, kind, detail, task_id FROM schedule_history "
        "WHERE schedule_id = ? ORDER BY seq DESC LIMIT ?",
        (schedule_id, limit),
    )
    return [
        HistoryEntry(at=datetime.fromtimestamp(at, UTC), kind=kind, detail=detail, task_id=task_id)
        for at, kind, detail, task_id in rows
    ]


def failed_since(moment: datetime) -> list[tuple[str, datetime]]:
    """Each schedule that failed since then, and when it last did."""
    query = "SELECT schedule_id, max(at) FROM schedule_history WHERE kind = 'failed' AND at > ? GROUP BY 1"
    return [
        (key, datetime.fromtimestamp(at, UTC)) for key, at in connect().execute(query, (moment.timestamp(),))
    ]


def firings_in_last_day(schedule_id: str, now: datetime) -> int:
    """A firing whose time is far ahead of now, or of a later entry, had a wrong clock and is left out."""
    query = (
        "SELECT count(*) FROM (SELECT kind, at, min(at) OVER (ORDER BY seq DESC) AS since"
        " FROM schedule_history WHERE schedule_id = ?)"
        " WHERE kind = 'fired' AND at > ? AND at <= min(since, ?) + ?"
    )
    values = (schedule_id, (now - DAY).timestamp(), now.timestamp(), LARGEST_STEP_BACK.total_seconds())
    return int(connect().execute(query, values).fetchone()[0])


def last_firing(schedule_id: str, until: datetime) -> datetime | None:
    query = "SELECT max(at) FROM schedule_history WHERE schedule_id = ?1 AND kind = 'fired' AND at <= ?2"
    return _moment(query, schedule_id, until.timestamp())


def last_handled(schedule_id: str, until: datetime) -> datetime | None:
    """Its latest entry up to `until`, or else its creation if no entry since then has been trimmed."""
    query = (
        "SELECT coalesce(max(at) FILTER (WHERE at <= ?2), CASE WHEN count(*) < ?3 THEN"
        " (SELECT created_at FROM schedules WHERE id = ?1 AND created_at <= ?2) END)"
        " FROM schedule_history WHERE schedule_id = ?1"
    )
    return _moment(query, schedule_id, until.timestamp(), HISTORY_KEPT)


def _moment(query: str, *values: object) -> datetime | None:
    seconds = connect().execute(query, values).fetchone()[0]
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
