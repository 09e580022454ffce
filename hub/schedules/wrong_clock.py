"""Putting right the times that a wrong clock left in a schedule.

A clock that was corrected looks like one that has just gone wrong, so either jump must be safe to follow.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from hub.schedules.timing import find_zone, next_time
from hub.schedules.typed_times import parse_span
from hub.store import schedules as store
from hub.store.db import transaction
from hub.store.schedules import LARGEST_STEP_BACK, StoredSchedule
from schemas.errors import HubError
from schemas.schedule import Timing

JITTER = timedelta(minutes=5)
_NOTE = "The clock has gone back, so the next time was worked out again."


def correct(row: StoredSchedule, clock: Callable[[], datetime]) -> bool:
    """Whether the stored row may now differ from `row`."""
    if not _corrections(row, clock()):
        return False
    with transaction():
        now, current = clock(), store.load(row.id)
        if current and (columns := _corrections(current, now)):
            store.update(row.id, **columns)
            if current.next_run_at is None or columns["next_run_at"] < current.next_run_at:
                store.record(row.id, now, "edited", _NOTE)
    return True


def _corrections(row: StoredSchedule, now: datetime) -> dict[str, Any]:
    if row.damaged or row.timing is None:
        return {}
    with suppress(HubError):  # its turn reports that
        if row.timing.kind == "at":
            return _of_one_shot(row, row.timing, now)
        due = row.enabled and row.next_run_at and _due_time(row, row.timing, row.next_run_at, now)
        if due and due != row.next_run_at:
            return {"next_run_at": due}
    return {}


def _of_one_shot(row: StoredSchedule, timing: Timing, now: datetime) -> dict[str, Any]:
    """One that fired early stays done. One that was skipped, or still waits, gets its time back."""
    if row.next_run_at or row.starting_task_id:
        return {}
    if (moment := next_time(timing, find_zone(row.zone), now + JITTER)) is None:
        return {}
    if row.enabled or (
        row.missed == "skip" and any(last.kind == "missed" for last in store.history(row.id, 1))
    ):
        return {"enabled": True, "next_run_at": moment, "owed": None, "retry_at": None}
    return {}


def _due_time(row: StoredSchedule, timing: Timing, stored: datetime, now: datetime) -> datetime | None:
    """None where the stored time stands."""
    zone, horizon = find_zone(row.zone), now + _small_step(row, timing)
    if stored > horizon:
        has_skipped_ahead = (next_time(timing, zone, horizon, stored) or stored) < stored
        if row.watch_config:
            return now if has_skipped_ahead or row.last_checked_at is None else None
        if has_skipped_ahead or any(last.at > horizon for last in store.history(row.id, 1)):
            return next_time(timing, zone, store.last_handled(row.id, horizon) or now, stored)
    elif stored < now - JITTER and not row.watch_config:
        fired = store.last_firing(row.id, horizon)
        if fired and fired > stored:  # it fired before the clock fell behind, so that is not made up
            return next_time(timing, zone, fired, stored)
    return None


def _small_step(row: StoredSchedule, timing: Timing) -> timedelta:
    """A step back of up to this is waited out, so that no time fires twice. A check may safely repeat."""
    if row.watch_config:
        return JITTER
    if timing.kind == "every":
        return min(max(timedelta(seconds=parse_span(timing.value)), JITTER), LARGEST_STEP_BACK)
    return LARGEST_STEP_BACK
