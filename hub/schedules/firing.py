"""One schedule's turn: check, persist, then act.

A firing is first owed, then given a task id, then started. Each step is committed before the next begins, and
starting one id twice starts one task, so a crash at any point neither loses nor doubles it. A lock keeps two
schedulers from taking the same schedule's turn at once.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import anyio

from adapters.host import system
from hub.config.paths import private_dir
from hub.failures import explain
from hub.schedules import prompts, watches, wrong_clock
from hub.schedules.checks.probe import Observation, Probe, excerpt
from hub.schedules.last_task import last_of
from hub.schedules.service_file import with_service_variables
from hub.schedules.timing import find_zone, next_time, times_after
from hub.schedules.watches import state_line
from hub.store import schedules as store
from hub.store.db import transaction
from hub.store.schedules import RETRY_AFTER, StoredSchedule
from schemas.errors import Failure, HubError
from schemas.schedule import HistoryEntry, HistoryKind, Timing
from schemas.task import TaskSpec

ON_TIME = timedelta(minutes=5)
"""A firing that is later than this was missed."""
_MISSED_COUNTED = 1_000
_NOT_STARTED = "Its task could not start: "

Clock = Callable[[], datetime]


def real_time() -> datetime:
    return datetime.now(UTC)


def lock_path(schedule_id: str) -> Path:
    return private_dir("schedules") / f"{schedule_id}.lock"


def damage(row: StoredSchedule) -> str | None:
    if not row.damaged:
        return None
    return (
        f"The stored {' and '.join(row.damaged)} is malformed. "
        f"Set it again with `aahub schedule edit {row.id}`, or remove the schedule."
    )


@dataclass
class DueSchedule:
    """`forced` is `schedule run`: the same steps, whether or not they are due.

    `events` is what it did. `given_up` is why a firing that will not be tried again could not start.
    """

    schedule_id: str
    forced: bool = False
    clock: Clock = real_time
    events: list[HistoryEntry] = field(default_factory=list)
    given_up: Failure | None = None

    async def take(self) -> bool:
        """False if it has to be taken again: another process has it, or the schedule was edited meanwhile."""
        lock = system.try_lock(lock_path(self.schedule_id))
        if lock is None:
            return False
        try:
            return await self._steps()
        finally:
            os.close(lock)

    async def _steps(self) -> bool:
        row = self._load()
        if row and wrong_clock.correct(row, self.clock):
            row = self._load()
        if row and row.starting_task_id and not row.damaged:  # a crash came between the commit and the start
            await self._start(row)
            row = self._load()
        if row is None:
            return True
        try:
            if not await self._when_due(row):
                return False
        except HubError as error:
            self._set_aside(row, error.failure)
            return True
        if row.starting_task_id and (row := self._load()) and row.starting_task_id:  # unless edited since
            await self._start(row)
        return True

    def _load(self) -> StoredSchedule | None:
        row = store.load(self.schedule_id)
        return row if row and (row.enabled or self.forced) else None

    async def _when_due(self, row: StoredSchedule) -> bool:
        if row.damaged or row.spec is None or row.timing is None:
            raise HubError(damage(row) or "The stored schedule is malformed.", recovery="")
        now, due_at = self.clock(), row.next_run_at
        is_due = due_at is not None and due_at <= now
        is_retry = not store.is_resting(row.retry_at, now)
        if not (is_due or self.forced or (row.owed is not None and is_retry)):
            return True
        following = next_time(row.timing, find_zone(row.zone), now, due_at) if is_due else due_at
        outcome = None
        if row.watch_config and (is_due or self.forced):
            outcome = await self._check(row, row.spec, row.timing)
        wants_task = row.owed is not None or not row.watch_config or _is_change(row, outcome)
        last = last_of(row.last_task_id) if wants_task else None
        running = last.id if last and last.is_live else None
        with transaction():
            if (revision := store.revision_of(row.id)) != row.revision:
                return revision is None
            if outcome:
                self._persist_check(row, outcome)
            elif is_due or self.forced:
                self._owe_timed_firing(row, row.timing, now, running)
            if is_due:
                self._set(row, next_run_at=following)
            self._commit_firing(row, running)
            self._retire_if_finished(row)
        return True

    async def _check(self, row: StoredSchedule, spec: TaskSpec, timing: Timing) -> Observation | Failure:
        assert row.watch_config
        try:
            config = watches.checked_watch(row.watch_config, timing)
            timeout = config.timeout or watches.DEFAULT_TIMEOUT[config.kind]
            memo = store.load_memo(row.id)
            spec = with_service_variables(spec) if config.kind == "agent" else spec
            return await watches.observe(
                Probe(config=config, spec=spec, timeout=timeout, previous=row.last_state, memo=memo)
            )
        except Exception as error:  # whatever one check does, the others go on
            return explain(error)

    def _persist_check(self, row: StoredSchedule, outcome: Observation | Failure) -> None:
        now = self.clock()
        if isinstance(outcome, Failure):
            self._fail(row, outcome, last_checked_at=now)
            return
        unchanged = 0
        if row.last_state is None:
            self._record("baseline", state_line(row.watch_config, outcome.state))
        elif _is_change(row, outcome):
            self._record("changed", outcome.change)
            self._set(row, owed=prompts.with_change(row.owed or [], outcome.change))
        else:
            unchanged = row.consecutive_unchanged + 1
        is_stuck = row.owed is not None and _could_not_start(row)
        store.update(row.id, watch_memo=outcome.memo or None)
        self._set(
            row,
            last_state=outcome.state,
            last_checked_at=now,
            last_error=row.last_error if is_stuck else None,
            consecutive_unchanged=unchanged,
        )

    def _owe_timed_firing(
        self, row: StoredSchedule, timing: Timing, now: datetime, running: str | None
    ) -> None:
        wanted = self.forced
        if row.next_run_at and row.next_run_at <= now:
            zone, first = find_zone(row.zone), row.next_run_at
            later = takewhile(lambda moment: moment <= now, times_after(timing, zone, first, first))
            passed = 1 + sum(1 for _ in islice(later, _MISSED_COUNTED + 1))
            recent = next_time(timing, zone, now - ON_TIME, first)
            on_time = recent is not None and recent <= now
            wanted |= on_time or row.missed == "once"
            if missed := passed - on_time:
                count = f"Over {_MISSED_COUNTED:,}" if missed > _MISSED_COUNTED else f"{missed:,}"
                since = f"{first.astimezone(zone):%Y-%m-%d %H:%M %Z}"
                outcome = "they collapse into one" if row.missed == "once" else "none is made up"
                outcome = "it is made up now" if passed == 1 and wanted else outcome
                self._record("missed", f"{count} missed since {since}; {outcome}.")
        if not wanted:
            return
        is_last_chance = timing.kind == "at" and not self.forced
        if not is_last_chance and (obstacle := self._obstacle(row, running)):
            self._record("skipped", obstacle)
        else:
            self._set(row, owed=row.owed or [])

    def _obstacle(self, row: StoredSchedule, running: str | None) -> str | None:
        if running:
            return f"Its last task, {running}, is still running."
        if row.max_per_day and store.firings_in_last_day(row.id, self.clock()) >= row.max_per_day:
            return f"It has reached its daily cap of {row.max_per_day} in 24 hours."
        return None

    def _commit_firing(self, row: StoredSchedule, running: str | None) -> None:
        if row.owed is None or row.starting_task_id:
            return
        if obstacle := self._obstacle(row, running):
            newest = store.history(row.id, 1)
            if self.forced or not newest or (newest[0].kind, newest[0].detail) != ("held", obstacle):
                self._record("held", obstacle)
            if not running:
                self._set(row, retry_at=self.clock() + RETRY_AFTER)
            return
        from hub.store.tasks import new_task_id

        self._set(row, starting_task_id=new_task_id(), retry_at=None)

    async def _start(self, row: StoredSchedule) -> None:
        from hub.tasks.detach import start_detached

        assert row.spec
        spec, task_id = prompts.firing_spec(row.spec, row.title, row.owed or []), row.starting_task_id
        failure = None
        try:
            await anyio.to_thread.run_sync(
                lambda: start_detached(with_service_variables(spec), task_id=task_id)
            )
        except Exception as error:
            if last_of(task_id) is None:
                failure = explain(error)
                if not os.path.isdir(spec.cwd):  # noqa: PTH112  # this never raises
                    failure.recovery = f"Name its new place: aahub schedule edit {row.id} --cwd DIR"
        with transaction():
            if (current := store.load(row.id)) is None:
                return
            now = self.clock()
            if failure is None:
                self._record("fired", task_id=task_id)
                self._set(current, owed=None, starting_task_id=None, last_task_id=task_id, last_run_at=now)
                if not current.watch_config or _could_not_start(current):
                    self._set(current, last_error=None)
            else:
                # A change or a one-shot has no later firing to stand in for it, so it stays owed.
                stays_owed = bool(current.watch_config) or (current.next_run_at is None and current.enabled)
                failure.message = f"{_NOT_STARTED}{failure.message}"
                owed, self.given_up = (current.owed, None) if stays_owed else (None, failure)
                self._fail(current, failure, owed=owed, starting_task_id=None, retry_at=now + RETRY_AFTER)
            self._retire_if_finished(current)

    def _retire_if_finished(self, row: StoredSchedule) -> None:
        if row.enabled and row.next_run_at is None and row.owed is None:
            self._set(row, enabled=False)

    def _set_aside(self, row: StoredSchedule, failure: Failure) -> None:
        """Mark a row that cannot be used, and look at it again later."""
        later = self.clock() + RETRY_AFTER
        with transaction():
            if (current := store.load(row.id)) and current.revision == row.revision:
                due_at = current.next_run_at
                self._fail(current, failure, retry_at=later, next_run_at=due_at and max(due_at, later))

    def _fail(self, row: StoredSchedule, failure: Failure, **columns: Any) -> None:
        error = excerpt(f"{failure.message} {failure.recovery}", 600)
        if self.forced or row.last_error != error:
            self._record("failed", error)
        self._set(row, last_error=error, **columns)

    def _set(self, row: StoredSchedule, **columns: Any) -> None:
        store.update(row.id, **columns)
        for name, value in columns.items():
            setattr(row, name, value)

    def _record(self, kind: HistoryKind, detail: str = "", task_id: str | None = None) -> None:
        entry = HistoryEntry(at=self.clock(), kind=kind, detail=detail, task_id=task_id)
        store.record(self.schedule_id, entry.at, kind, detail, task_id)
        self.events.append(entry)


def _could_not_start(row: StoredSchedule) -> bool:
    return (row.last_error or "").startswith(_NOT_STARTED)


def _is_change(row: StoredSchedule, outcome: Observation | Failure | None) -> bool:
    if not isinstance(outcome, Observation) or row.last_state is None:
        return False
    return outcome.state.fingerprint != row.last_state.fingerprint
