import threading
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import anyio
import pytest

from hub.schedules import manage, scheduler
from hub.schedules.checks.probe import Observation
from hub.store.db import connect
from hub.wording.schedules import status_line
from schemas.errors import HubError
from schemas.schedule import Timing, WatchConfig, WatchState


def kinds(schedule_id):
    return [entry.kind for entry in reversed(manage.get_schedule(schedule_id).history)]


@pytest.fixture
def last_task(monkeypatch):
    task = SimpleNamespace(id="t1", is_live=True)
    monkeypatch.setattr("hub.schedules.firing.last_of", lambda task_id: task if task_id else None)
    return task


def test_an_interval_fires_when_due_and_does_not_drift(bench):
    made, schedule = bench.now, bench.add("every", "10m")
    bench.tick(minutes=9)
    assert not bench.started
    bench.tick(minutes=2)
    bench.tick()
    [spec] = bench.started
    assert (spec.access, spec.timeout, spec.approval_timeout) == ("read", 3600, 300)
    assert manage.get_schedule(schedule).next_run_at == made + timedelta(minutes=20)


def test_a_one_shot_fires_once_and_can_be_given_a_new_time(bench):
    bench.now -= timedelta(hours=3)
    schedule = bench.add("at", "in 2h")
    bench.tick(hours=2)
    bench.tick(days=2)
    assert len(bench.started) == 1
    assert not manage.get_schedule(schedule).enabled
    with pytest.raises(HubError, match="in the past"):
        manage.set_enabled(schedule, True)
    assert manage.edit_schedule(
        schedule, replace(manage.plan_of(schedule), timing=Timing("at", "in 1h"))
    ).enabled


def test_a_waiting_one_shot_that_is_given_a_new_time_fires_only_then(bench, last_task):
    schedule = bench.add("at", "in 1m")
    bench.run(schedule)
    bench.tick(minutes=2)
    assert "held" in status_line(manage.get_schedule(schedule))
    manage.edit_schedule(schedule, replace(manage.plan_of(schedule), timing=Timing("at", "in 2h")))
    last_task.is_live = False
    bench.tick(minutes=2)
    assert len(bench.started) == 1
    bench.tick(hours=2)
    assert len(bench.started) == 2


def test_another_zone_does_not_lose_a_one_shot_that_is_due(bench):
    bench.now -= timedelta(hours=1)
    schedule = bench.add("at", "in 59m")
    manage.edit_schedule(schedule, replace(manage.plan_of(schedule), zone="Asia/Tokyo"))
    bench.tick(hours=1)
    assert len(bench.started) == 1


def test_a_one_shot_that_was_missed_says_so(bench):
    schedule = bench.add("at", "in 1h", missed="skip")
    bench.tick(hours=2)
    assert status_line(manage.get_schedule(schedule), bench.now) == "not run yet; missed 0s ago"


@pytest.mark.parametrize("kind", ["chat", "review", "watch check"])
def test_no_title_makes_a_firing_another_kind_of_task(bench, kind):
    bench.run(bench.add(title=kind))
    assert bench.started[0].kind == "run"


@pytest.mark.parametrize(("missed", "firings"), [("once", 1), ("skip", 0)])
def test_missed_firings_are_recorded_and_collapse(bench, missed, firings):
    schedule = bench.add("every", "1h", missed=missed)
    bench.tick(hours=5, minutes=30)
    bench.tick()
    assert len(bench.started) == firings
    assert manage.get_schedule(schedule).history[-1].detail.startswith("5 missed since")
    bench.tick(minutes=30)
    assert len(bench.started) == firings + 1


def test_a_firing_that_is_on_time_after_a_sleep_is_not_skipped(bench):
    schedule = bench.add("cron", "* * * * *", missed="skip")
    bench.tick(days=400)
    assert len(bench.started) == 1
    assert manage.get_schedule(schedule).history[-1].detail.startswith("Over 1,000 missed")


def test_a_schedule_does_not_overlap_its_task(bench, last_task):
    schedule = bench.add()
    bench.tick(minutes=1)
    bench.tick(minutes=1)
    bench.run(schedule)
    assert kinds(schedule) == ["fired", "skipped", "skipped"]
    last_task.is_live = False
    bench.tick(minutes=1)
    assert len(bench.started) == 2


def test_a_disabled_schedule_misses_nothing_and_can_still_be_run(bench):
    schedule = bench.add()
    manage.set_enabled(schedule, False)
    bench.tick(hours=1)
    assert not bench.run(schedule).enabled
    assert kinds(schedule) == ["fired"]


def test_baseline_unchanged_changed_failed(bench, site):
    schedule = bench.watch("http", site.serve("/", "down", 503))
    failed = bench.run(schedule)
    assert (failed.last_state, failed.enabled) == (None, True)
    assert "HTTP 503" in status_line(failed)
    site.serve("/", "one")
    baseline = bench.run(schedule)
    assert baseline.last_state and baseline.last_error is None and baseline.consecutive_unchanged == 0
    bench.tick(minutes=1)
    assert (
        status_line(bench.run(schedule), bench.now + timedelta(minutes=5)) == "checked 5m ago, unchanged x2"
    )
    site.serve("/", "oops", 500)
    failed = bench.run(schedule)
    assert (failed.last_state, failed.consecutive_unchanged) == (baseline.last_state, 2)
    assert not bench.started
    site.serve("/", "two")
    changed = bench.run(schedule)
    assert changed.consecutive_unchanged == 0 and changed.last_state != baseline.last_state
    assert status_line(changed, bench.now + timedelta(hours=2)) == "triggered 2h ago"
    assert [part.author for part in bench.started[0].prompt] == ["human", "tool"]
    bench.tick(hours=2)
    assert status_line(manage.get_schedule(schedule), bench.now).endswith("unchanged x1; triggered 2h ago")


def test_changes_seen_during_a_task_start_one_task_afterwards(bench, last_task):
    schedule = bench.watch("file", "*.txt")
    bench.run(schedule)
    for name in "abc":
        (bench.folder / f"{name}.txt").touch()
        bench.tick(minutes=1)
    assert len(bench.started) == 1
    assert "waiting to start" in status_line(manage.get_schedule(schedule))
    last_task.is_live = False
    bench.tick()
    bench.tick(minutes=1)
    assert len(bench.started) == 2
    assert "b.txt" in bench.told and "c.txt" in bench.told and "a.txt" not in bench.told


def test_the_daily_cap_holds_a_change_until_it_lifts(bench):
    schedule = bench.add(watch=WatchConfig(kind="file", target="flag"), max_per_day=2)
    for number in range(70):
        (bench.folder / "flag").write_text(str(number), encoding="utf-8")
        bench.tick(minutes=1)
    assert len(bench.started) == 2
    assert "daily cap" in status_line(manage.get_schedule(schedule))
    bench.tick(days=1)
    assert len(bench.started) == 3 and len(bench.told) < 500


def test_a_change_outlives_a_task_that_cannot_start(bench, monkeypatch):
    def refuse(spec, task_id):
        raise HubError("No agent is usable.", recovery="Log in.")

    schedule = bench.watch("file", "flag")
    bench.run(schedule)
    (bench.folder / "flag").touch()
    with monkeypatch.context() as patch:
        patch.setattr("hub.tasks.detach.start_detached", refuse)
        failed = bench.run(schedule)
        for _ in range(3):
            bench.tick(minutes=1)
    assert kinds(schedule) == ["baseline", "changed", "failed"]
    assert "No agent is usable" in failed.last_error and failed.last_task_id is None
    bench.tick(minutes=2)
    assert "Appeared: flag" in bench.told
    assert manage.get_schedule(schedule).last_error is None


def test_only_editing_what_is_watched_resets_the_baseline(bench, site):
    schedule = bench.watch("http", site.serve("/a", "one"))
    bench.run(schedule)
    plan = replace(manage.plan_of(schedule), timing=Timing("every", "1h"), title="New")
    assert manage.edit_schedule(schedule, plan).last_state
    with pytest.raises(HubError, match="someone else"):
        manage.edit_schedule(schedule, plan)
    plan = manage.plan_of(schedule)
    plan.watch.target = site.serve("/b", "two")
    assert manage.edit_schedule(schedule, plan).last_state is None
    assert bench.run(schedule).last_state and not bench.started


def test_a_check_that_an_edit_overtook_is_thrown_away(bench, site):
    def edit_then_answer(handler):
        plan = manage.plan_of(schedule)
        plan.watch.target = site.serve("/b", "other")
        manage.edit_schedule(schedule, plan)
        handler.answer("changed")

    schedule = bench.watch("http", site.serve("/a", "one"))
    bench.run(schedule)
    site.serve("/a", edit_then_answer)
    assert bench.run(schedule).last_state.summary == "5 bytes"
    assert not bench.started


@pytest.mark.parametrize(
    ("column", "stored"),
    [
        ("watch_config", "{not json"),
        ("watch_config", ""),
        ("watch_config", "null"),
        ("watch_config", '{"kind": "ftp", "target": "x"}'),
        ("watch_config", '{"kind": "http", "target": "file:///nowhere"}'),
        ("timing", '{"kind": "daily", "value": "x"}'),
        ("last_state", "[]"),
        ("spec", b"\xff"),
        ("zone", "Mars/Olympus"),
        ("title", b"\xff"),
        ("consecutive_unchanged", "many"),
    ],
)
def test_a_malformed_row_is_marked_and_stops_nothing_else(bench, column, stored):
    broken, _ = bench.watch("file", "flag"), bench.add()
    connect().execute(f"UPDATE schedules SET {column} = ? WHERE id = ?", (stored, broken))
    bench.tick(minutes=1)
    assert [bool(schedule.last_error) for schedule in manage.list_schedules()] == [True, False]
    assert len(bench.started) == 1
    assert (
        connect().execute(f"SELECT {column} FROM schedules WHERE id = ?", (broken,)).fetchone()[0] == stored
    )
    manage.edit_schedule(broken, bench.plan(watch=WatchConfig(kind="file", target="flag")))
    assert bench.run(broken).last_error is None


def test_a_malformed_watch_never_becomes_a_plain_schedule_by_accident(bench):
    schedule = bench.watch("file", "flag")
    connect().execute("UPDATE schedules SET watch_config = '{'")
    with pytest.raises(HubError, match="malformed"):
        manage.edit_schedule(schedule, replace(manage.plan_of(schedule), title="New"))


@pytest.mark.parametrize(
    ("timing", "watch", "cause"),
    [
        (("at", "in 1h"), {"kind": "file"}, "must repeat"),
        (("every", "59s"), {}, "60 seconds"),
        (("every", "59s"), {"kind": "agent"}, "60 seconds"),
        (("every", "9s"), {"kind": "file"}, "10 seconds"),
        (("every", "9s"), {"kind": "command"}, "10 seconds"),
        ((), {"target": "file:///x"}, "http or https"),
        ((), {"target": "localhost/x"}, "http or https"),
        ((), {"target": "http://127.0.0.1:99999/"}, "http or https"),
        ((), {"method": "HEAD"}, "status"),
        ((), {"method": "POST"}, "only reads"),
        ((), {"compare": "size"}, "no comparison"),
        ((), {"compare": "regex"}, "needs an expression"),
        ((), {"compare": "regex", "select": "(?=a)"}, "regular expression is wrong"),
        ((), {"compare": "jsonpath", "select": "$.["}, "JSONPath"),
        ((), {"select": "a"}, "no effect"),
        ((), {"timeout": float("nan")}, "out of range"),
        ((), {"kind": "file", "target": "src/**.py"}, "whole part"),
        ((), {"kind": "command", "target": "date"}, "nobody has confirmed"),
    ],
)
def test_a_bad_watch_is_refused_on_create_and_on_edit(bench, timing, watch, cause):
    plan = bench.plan(*timing, watch=WatchConfig(**{"kind": "http", "target": "http://127.0.0.1/"} | watch))
    with pytest.raises(HubError, match=cause):
        manage.add_schedule(plan)
    with pytest.raises(HubError, match=cause):
        manage.edit_schedule(bench.add(), plan)
    assert [schedule.watch_config for schedule in manage.list_schedules()] == [None]


def test_slow_checks_hold_up_no_other(bench, site):
    """The slow pages answer only once the quick watch, which is behind them all, has its baseline."""
    slow = site.serve("/slow", lambda handler: site.closing.wait() and handler.answer("late"))
    for _ in range(20):
        bench.watch("http", slow, timeout=120)
    bench.now += timedelta(seconds=1)
    quick = bench.watch("http", site.serve("/quick", "here"))
    finished = []

    def report(schedule_id, entry):
        finished.append(schedule_id)
        site.closing.set()

    anyio.run(lambda: scheduler.tick(clock=lambda: bench.now, report=report))
    assert finished[0] == quick and len(finished) == 21


def test_hundreds_of_checks_can_be_slow_at_once(bench, monkeypatch):
    """Each blocks a thread until all have begun, in a process that starts with macOS's limit on files."""
    resource = pytest.importorskip("resource")
    all_begun = threading.Barrier(300, timeout=120)

    def scan(self):
        all_begun.wait()
        return Observation(state=WatchState(fingerprint="same"))

    monkeypatch.setattr("hub.schedules.checks.file._Scan.run", scan)
    monkeypatch.setattr(scheduler, "_SLOW_SECONDS", 0.001)
    for _ in range(all_begun.parties):
        bench.watch("file", "flag", timeout=120)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        bench.tick()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert all(schedule.last_state for schedule in manage.list_schedules())
