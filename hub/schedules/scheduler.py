"""Giving each due schedule its turn, once (`tick`) or for as long as the process lives (`serve`)."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta

import anyio
from anyio.abc import TaskGroup

from adapters.child import task_group
from adapters.host import system
from hub.failures import explain
from hub.schedules import presence, wrong_clock
from hub.schedules.firing import Clock, DueSchedule, real_time
from hub.schedules.limits import refuse_if_limited
from hub.schedules.manage import resolve_id
from hub.sessions.keeping_times import keep_in_background
from hub.store import schedules as store
from hub.task_marker import refuse_inside_a_task
from schemas.errors import HubError
from schemas.schedule import HistoryEntry

Report = Callable[[str, HistoryEntry], None]

POLL_SECONDS = 1.0
CORRECT_EVERY = timedelta(seconds=30)
_RUN_THEM = "run the scheduler"  # its firings would be that task's children, and end with it
_REST_AFTER_ERROR = 30.0
_AT_ONCE = 16
_SLOW_SECONDS = 0.25
_MOST_AT_ONCE = 1_000
_FILES_EACH = 6  # a lock, and a socket or a command's pipes
_FILES_SPARE = 64


class _Dispatcher:
    """Turns start a few at a time, and one that proves slow gives up its place to the next."""

    def __init__(self, group: TaskGroup, clock: Clock, report: Report | None) -> None:
        self.group, self.clock, self.report = group, clock, report
        self.active: set[str] = set()
        self.resting: dict[str, float] = {}
        self.places = anyio.Semaphore(_AT_ONCE)
        files = system.allow_open_files(_MOST_AT_ONCE * _FILES_EACH + _FILES_SPARE)
        most = max(1, (files - _FILES_SPARE) // _FILES_EACH)
        self.ceiling = anyio.Semaphore(most)
        # With the default of 40, slow file checks would keep every other turn waiting for a thread.
        threads = anyio.to_thread.current_default_thread_limiter()
        threads.total_tokens = max(threads.total_tokens, most)
        self.error: Exception | None = None
        self.corrected_at: datetime | None = None

    def dispatch_due(self) -> None:
        now, moment = self.clock(), anyio.current_time()
        # Again and again, since the wrong clock may be another process's.
        if self.corrected_at is None or abs(now - self.corrected_at) >= CORRECT_EVERY:
            self.corrected_at = now
            keep_in_background()
            for row in store.load_all():
                wrong_clock.correct(row, self.clock)
            now = self.clock()
        self.resting = {key: until for key, until in self.resting.items() if until > moment}
        for schedule_id in (*store.owed_ids(now), *store.due_ids(now)):
            if schedule_id not in self.active and schedule_id not in self.resting:
                self.active.add(schedule_id)
                self.group.start_soon(self._queue, schedule_id)

    async def _queue(self, schedule_id: str) -> None:
        await self.ceiling.acquire()
        async with self.places:
            done = anyio.Event()
            self.group.start_soon(self._take_turn, schedule_id, done)
            with anyio.move_on_after(_SLOW_SECONDS):
                await done.wait()

    async def _take_turn(self, schedule_id: str, done: anyio.Event) -> None:
        turn = DueSchedule(schedule_id, clock=self.clock)
        try:
            await turn.take()
        except Exception as error:  # nothing was committed, so the schedule is still due
            self.error = error
            self.resting[schedule_id] = anyio.current_time() + _REST_AFTER_ERROR
            turn.events = [HistoryEntry(at=self.clock(), kind="failed", detail=explain(error).message)]
        finally:
            self.active.discard(schedule_id)
            self.ceiling.release()
            done.set()
        if self.report:
            for entry in turn.events:
                self.report(schedule_id, entry)


async def tick(*, clock: Clock = real_time, report: Report | None = None) -> None:
    """Run what is due, and return when each check has ended and each task has started."""
    refuse_inside_a_task(_RUN_THEM)
    presence.note_tick()
    async with task_group() as group:
        dispatcher = _Dispatcher(group, clock, report)
        dispatcher.dispatch_due()
    if dispatcher.error:
        raise dispatcher.error


async def serve(stop: threading.Event, *, report: Report | None = None) -> None:
    """Run until `stop` is set. A look at the table every second notices edits, and a wake from sleep."""
    refuse_inside_a_task(_RUN_THEM)
    with presence.serving():
        async with task_group() as group:
            dispatcher = _Dispatcher(group, real_time, report)
            while not stop.is_set():
                dispatcher.dispatch_due()
                await anyio.sleep(POLL_SECONDS)
            group.cancel_scope.cancel()


async def run_now(reference: str, *, clock: Clock = real_time) -> list[HistoryEntry]:
    """Take a schedule's turn at once, after any that is under way. Returns what happened."""
    refuse_if_limited("run a schedule")
    turn = DueSchedule(resolve_id(reference), forced=True, clock=clock)
    while not await turn.take():
        await anyio.sleep(0.1)
    if turn.given_up:
        raise HubError.of(turn.given_up)
    return turn.events
