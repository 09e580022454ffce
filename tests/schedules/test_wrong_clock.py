"""No time that a wrong clock stored silences anything, and no step back fires anything twice."""

import os
import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import anyio
import pytest

from hub.agents.limits import current_limits, record_limits
from hub.config.paths import data_dir
from hub.schedules import manage, presence, scheduler
from hub.tasks import execution
from hub.wording.schedules import schedule_facts, status_line, timing_line
from schemas.agents import Limits
from schemas.errors import HubError
from schemas.schedule import WatchConfig
from tests.support.waiting import PATIENCE

START = datetime(2031, 3, 3, 8, 0, tzinfo=UTC)  # a Monday
TIMINGS = [
    ("every", "10m"),
    ("every", "1d"),
    ("daily", "09:00"),
    ("weekly", "tue@09:00"),
    ("cron", "0 * * * *"),
]


@pytest.fixture
def bench(bench):
    bench.now = START
    return bench


def tick_once_at(bench, **off):
    bench.tick(**off)
    bench.now -= timedelta(**off)


def firings(bench, ticks, **step):
    moments = []
    for _ in range(ticks):
        before = len(bench.started)
        bench.tick(**step)
        moments += [bench.now] * (len(bench.started) - before)
    return moments


@pytest.mark.parametrize("days", [30, 3_000, -11_000])
@pytest.mark.parametrize("missed", ["once", "skip"])
@pytest.mark.parametrize("timing", TIMINGS, ids=" ".join)
@pytest.mark.slow
def test_after_one_tick_by_a_wrong_clock_all_goes_on_as_without_it(bench, timing, missed, days):
    def live(off):
        bench.now = START
        schedule = bench.add(*timing, missed=missed)
        firings(bench, 26, hours=1)
        tick_once_at(bench, days=off)
        later = firings(bench, 6, minutes=10) + firings(bench, 8, hours=23) + firings(bench, 24, hours=1)
        manage.remove_schedule(schedule)
        return later

    expected = live(0)
    assert live(days) == expected and (expected or missed == "skip")


@pytest.mark.parametrize(
    ("timing", "minutes"),
    [(("daily", "09:00"), 170), (("cron", "*/5 * * * *"), 60), (("every", "1m"), 4), (("every", "1h"), 59)],
)
def test_a_small_step_back_fires_nothing_twice(bench, timing, minutes):
    bench.add(*timing)
    assert firings(bench, 60, minutes=1)[-1] == bench.now
    bench.now -= timedelta(minutes=minutes + 1)
    assert not firings(bench, minutes + 1, minutes=1)
    assert firings(bench, 1, days=1)


def test_a_correction_that_overshoots_fires_nothing_twice(bench):
    bench.add("daily", "09:00")
    bench.tick(hours=1)
    tick_once_at(bench, days=30)
    bench.now -= timedelta(minutes=2)
    assert not firings(bench, 5, minutes=1)
    assert firings(bench, 1, days=1)


def test_a_time_that_is_near_is_not_lost_to_a_clock_a_day_ahead(bench):
    bench.add("daily", "09:00", missed="skip")
    tick_once_at(bench, days=1)
    assert firings(bench, 4, minutes=30) == [START + timedelta(hours=1)]


def test_a_schedule_that_was_added_by_a_wrong_clock_runs(bench):
    bench.now += timedelta(days=30)
    timed, watch = (
        bench.add("daily", "09:00"),
        bench.add("every", "60d", watch=WatchConfig(kind="file", target="a")),
    )
    bench.now = START
    assert firings(bench, 3, minutes=30) == [START + timedelta(hours=1)]
    assert manage.get_schedule(watch).last_state
    assert "clock" in manage.get_schedule(timed).history[-1].detail


@pytest.mark.parametrize(("missed", "early", "on_time"), [("once", 1, 0), ("skip", 0, 1)])
def test_a_one_shot_fires_exactly_once(bench, missed, early, on_time):
    bench.add("at", "in 2h", missed=missed)
    tick_once_at(bench, days=30)
    assert len(bench.started) == early
    assert firings(bench, 4, hours=1) == [START + timedelta(hours=2)] * on_time


def test_what_could_not_start_by_a_wrong_clock_is_tried_again(bench, monkeypatch):
    def refuse(spec, task_id):
        raise HubError("The certificate has expired.", recovery="")

    bench.add("at", "in 2h")
    bench.watch("file", "flag")
    bench.tick()
    (bench.folder / "flag").touch()
    with monkeypatch.context() as patch:
        patch.setattr("hub.tasks.detach.start_detached", refuse)
        tick_once_at(bench, days=30)
    assert firings(bench, 3, hours=1) == [START + timedelta(hours=1), START + timedelta(hours=2)]
    assert len(bench.started[0].prompt) == 2 and len(bench.started[1].prompt) == 1


def test_a_watch_is_checked_again_and_its_cap_counts_true_firings_alone(bench):
    def change(**later):
        (bench.folder / "flag").write_text(os.urandom(4).hex())
        return len(firings(bench, 1, **later))

    schedule = bench.add(watch=WatchConfig(kind="file", target="flag"), max_per_day=1)
    bench.tick()
    assert change(days=30)
    bench.now = START
    assert "by a clock 30d ahead" in status_line(manage.get_schedule(schedule), bench.now)
    assert [change(minutes=1), change(minutes=1), change(days=30)] == [1, 0, 1]


def test_serve_recovers_from_another_process_with_a_wrong_clock(bench, monkeypatch):
    monkeypatch.setattr(scheduler, "CORRECT_EVERY", timedelta(seconds=0.1))
    monkeypatch.setattr(scheduler, "POLL_SECONDS", 0.05)
    bench.now, stop = datetime.now(UTC), threading.Event()
    bench.add("every", "1s")

    async def both():
        async with anyio.create_task_group() as group:
            group.start_soon(scheduler.serve, stop)
            await anyio.sleep(0.1)
            await scheduler.tick(clock=lambda: bench.now + timedelta(days=30))
            bench.started.clear()
            with anyio.move_on_after(PATIENCE):
                while not bench.started:
                    await anyio.sleep(0.05)
            stop.set()

    anyio.run(both)
    assert bench.started


def test_a_tick_in_the_future_is_no_sign_of_a_scheduler():
    presence.note_tick()
    assert presence.scheduler_is_running()
    os.utime(data_dir() / "schedules/running/tick", (time.time() + 86_400,) * 2)
    assert not presence.scheduler_is_running()


def test_a_quota_reading_from_the_future_neither_locks_out_nor_hides_a_lock_out():
    now = datetime.now(UTC)
    ahead = Limits(spent=True, read_at=now + timedelta(days=30), resets_at=now + timedelta(days=31))
    record_limits("codex", Limits(read_at=ahead.read_at))
    record_limits("codex", ahead)
    assert current_limits("codex", [ahead]) is None
    record_limits("codex", Limits(spent=True, read_at=now))
    assert current_limits("codex", [ahead]).read_at == now


def test_a_wait_for_a_reset_is_no_longer_when_the_clock_goes_back(monkeypatch):
    readings = iter([START])
    clock = SimpleNamespace(now=lambda zone: next(readings, START - timedelta(days=30)))
    monkeypatch.setattr(execution, "datetime", clock)

    async def wait():
        with anyio.fail_after(PATIENCE):
            await execution._time_comes(START + timedelta(seconds=0.1))

    anyio.run(wait)


@pytest.mark.parametrize(
    ("viewer", "timing", "line"),
    [
        ("Asia/Tokyo", ("daily", "09:00"), "daily 09:00"),
        ("UTC", ("daily", "09:00"), "daily 09:00 (Asia/Tokyo)"),
        ("UTC", ("cron", "0 9 * * *"), "cron 0 9 * * * (Asia/Tokyo)"),
        ("UTC", ("at", "2031-03-04T00:00Z"), "at 2031-03-04 09:00 (Asia/Tokyo)"),
        ("UTC", ("every", "16h"), "every 16h"),
    ],
)
def test_a_time_has_its_zone_unless_that_is_the_viewers(bench, monkeypatch, viewer, timing, line):
    monkeypatch.setenv("TZ", viewer)
    schedule = manage.get_schedule(bench.add(*timing, zone="Asia/Tokyo"))
    assert timing_line(schedule) == line
    assert schedule_facts(schedule)["Next"].endswith("09:00 Asia/Tokyo)" if viewer == "UTC" else "09:00)")
