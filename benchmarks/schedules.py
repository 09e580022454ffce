"""A tick over 1,000 watches, an idle scheduler, and a year of firings."""

import os
import time
import urllib.request
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from zoneinfo import ZoneInfo

import anyio
import psutil

from benchmarks.measure import Row, cost_of, seconds_of
from hub.schedules import manage, scheduler
from hub.schedules.plan import ScheduleDraft
from hub.schedules.presence import scheduler_is_running
from hub.store import schedules as store
from hub.store.db import connect
from schemas.schedule import Timing, WatchConfig
from schemas.task import PromptPart, TaskSpec
from tests.schedules.site import Site
from tests.support import ModelServer, Sandbox, wait_until
from tests.support.sandbox import AAHUB

WATCHES = 1_000
IDLE_SECONDS = 20
YEAR = 2027
ZONES = ("America/New_York", "Europe/Berlin", "Australia/Lord_Howe")
TIMINGS = {  # the local times are in the hours that these zones skip or repeat
    ("daily", "01:45"): lambda day: True,
    ("daily", "02:15"): lambda day: True,
    ("weekly", "sun@02:30"): lambda day: day.weekday() == 6,
    ("cron", "0 2 1,14,28,31 * *"): lambda day: day.day in (1, 14, 28, 31),
}


def measure() -> Iterable[Row]:
    with Sandbox() as box, ModelServer() as model, Site() as site:
        box.install("hub", model)
        with patch.dict(os.environ, box.env, clear=True):
            rows = [_tick(box, model, site), _idle(box)]
    with Sandbox() as box, patch.dict(os.environ, box.env, clear=True):
        rows.append(_year(box))
    return rows


def _spec(box: Sandbox) -> TaskSpec:
    return TaskSpec(prompt=[PromptPart("human", "Look")], cwd=str(box.project), agent="hub", access="read")


def _tick(box: Sandbox, model: ModelServer, site: Site) -> Row:
    urls = [site.serve(f"/{number}", f"<p>Page {number}</p>" * 1_000) for number in range(WATCHES)]
    for url in urls:
        watch = WatchConfig(kind="http", target=url)
        manage.add_schedule(
            ScheduleDraft(spec=_spec(box), timing=Timing("every", "1h"), zone="UTC", watch=watch)
        )
    costs = []
    for _ in ("baseline", "unchanged"):
        connect().execute("UPDATE schedules SET next_run_at = ?", (time.time(),))
        costs.append(cost_of([AAHUB, "schedule", "tick"], env=box.env))
    seconds, peak = max(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs)
    cpu = max(cost.cpu_seconds for cost in costs)
    checked = sum(row.consecutive_unchanged == 1 for row in store.load_all())
    fetching = seconds_of(lambda: [urllib.request.urlopen(url).read() for url in urls])
    return Row(
        work=f"`schedule tick`, {WATCHES:,} HTTP watches due",
        measured=f"{seconds:.1f} s ({cpu:.1f} s CPU), {peak:.0f} MB, {len(model.requests)} model calls",
        baseline=f"urllib fetching the pages in turn: {fetching:.1f} s",
        target="10 s, 150 MB, no model call",
        met=seconds < 10 and peak < 150 and checked == WATCHES and not model.requests,
    )


def _idle(box: Sandbox) -> Row:
    (box.aahub_home / "schedules/running/tick").unlink()
    process = psutil.Process(box.popen("schedule", "serve").pid)
    wait_until(scheduler_is_running)
    time.sleep(1)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    share = 100 * (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS
    return Row(
        work=f"idle `schedule serve`, {WATCHES:,} watches",
        measured=f"{share:.2f}% of a core",
        baseline="",
        target="under 0.5%",
        met=share < 0.5 and process.status() != psutil.STATUS_ZOMBIE,
    )


def _year(box: Sandbox) -> Row:
    """The real scheduler and store, with a tick every 15 minutes. Tasks are counted, not started."""
    now = datetime(YEAR - 1, 12, 30, tzinfo=UTC)
    days = [datetime(YEAR, 1, 1).date() + timedelta(days=number) for number in range(365)]
    expected, fired, zones = Counter(), Counter(), {}
    for zone in ZONES:
        for timing, is_wanted in TIMINGS.items():
            title = f"{zone} {timing}"
            manage.add_schedule(
                ScheduleDraft(spec=_spec(box), timing=Timing(*timing), zone=zone, title=title), now=now
            )
            expected.update((title, day) for day in days if is_wanted(day))
            zones[title] = ZoneInfo(zone)

    def count(spec: TaskSpec, task_id: str) -> None:
        day = now.astimezone(zones[spec.name]).date()
        if day.year == YEAR:
            fired[spec.name, day] += 1

    async def live_through() -> None:
        nonlocal now
        while now < datetime(YEAR + 1, 1, 2, tzinfo=UTC):
            now += timedelta(minutes=15)
            await scheduler.tick(clock=lambda: now)  # noqa: B023

    with patch("hub.tasks.detach.start_detached", count):
        anyio.run(live_through)
    doubled, lost = (fired - expected).total(), (expected - fired).total()
    return Row(
        work="a simulated year of firings in three zones",
        measured=f"{fired.total():,} firings, {doubled} doubled, {lost} lost",
        baseline=f"the calendar: {expected.total():,}",
        target="each exactly once",
        met=fired == expected,
    )
