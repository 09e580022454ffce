from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.schedules.timing import find_zone, next_time, parse_timing
from hub.schedules.typed_times import format_span, parse_span
from schemas.errors import HubError
from schemas.schedule import Timing

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 6, 10, 0, tzinfo=BERLIN).astimezone(UTC)  # a Wednesday
ZONES = ["America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"]


def parsed(kind, text):
    return parse_timing(Timing(kind, text), BERLIN, NOW).value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9am", "01-07T09:00"),
        ("09:00", "01-07T09:00"),
        (" 5:30 P.M. ", "01-06T17:30"),
        ("１７：３０", "01-06T17:30"),
        ("12am", "01-07T00:00"),
        ("noon", "01-06T12:00"),
        ("in 2h", "01-06T12:00"),
        ("in an hour", "01-06T11:00"),
        ("in 1 hour and 30 minutes", "01-06T11:30"),
        ("90m", "01-06T11:30"),
        ("Mon", "01-11T09:00"),
        ("Wed 9am", "01-13T09:00"),
        ("wednesday at 11:00", "01-06T11:00"),
        ("Thurs@9pm", "01-07T21:00"),
        ("tomorrow", "01-07T09:00"),
        ("9am tomorrow", "01-07T09:00"),
        ("5 pm on Friday", "01-08T17:00"),
        ("2h from now", "01-06T12:00"),
        ("in half an hour", "01-06T10:30"),
        ("this friday", "01-08T09:00"),
        ("Jan 31", "01-31T09:00"),
        ("Feb. 1st, 2027 at 5pm", "02-01T17:00"),
        ("1 February 17:30", "02-01T17:30"),
        ("2027-02-01T08", "02-01T08:00"),
        ("2027-02-01", "02-01T09:00"),
        ("2027/2/1 3pm", "02-01T15:00"),
        ("2027-02-01T08:15", "02-01T08:15"),
        ("2027-02-01 08:15 pm", "02-01T20:15"),
        ("2027-02-01T08:15:00.000Z", "02-01T09:15"),
        ("2027-02-01 08:15 -05:00", "02-01T14:15"),
    ],
)
def test_moments_as_people_type_them(text, expected):
    assert parsed("at", text) == f"2027-{expected}:00+01:00"


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("every", "600 seconds", "10m"),
        ("every", "1.5H", "1h30m"),
        ("every", "day", "1d"),
        ("every", "hourly", "1h"),
        ("every", "every 10m", "10m"),
        ("at", "5 Jan", "2028-01-05T09:00:00+01:00"),
        ("daily", "at 9am", "09:00"),
        ("weekly", "every Monday at 9am", "mon@09:00"),
        ("daily", "21.30", "21:30"),
        ("weekly", "Thu, Monday @ 9am", "mon,thu@09:00"),
        ("weekly", "weekdays 17:00", "mon,tue,wed,thu,fri@17:00"),
        ("weekly", "fri-mon at noon", "mon,fri,sat,sun@12:00"),
        ("weekly", "Mon", "mon@09:00"),
        ("cron", " 30  9 * * MON-FRI", "30 9 * * mon-fri"),
        ("cron", "@daily", "0 0 * * *"),
    ],
)
def test_repeating_timings_get_one_spelling(kind, text, expected):
    assert parsed(kind, text) == expected


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("at", "9", "morning or evening"),
        ("at", "01/02/2028", "day and the month"),
        ("at", "next monday", "ambiguous"),
        ("at", "today 9am", "in the past"),
        ("at", "2020-01-01T00:00", "in the past"),
        ("at", "2027-03-28 02:30", "does not exist"),
        ("at", "2027-10-31 02:30", "happens twice"),
        ("at", "2027-02-30", "not a date"),
        ("at", "9999-12-31T23:59-12:00", "not a date"),
        ("at", "Feb 30", "not a date"),
        ("at", "Jan 6 9am", "in the past"),
        ("at", "now", "for later"),
        ("at", "soon", "not a date"),
        ("every", "10", "no unit"),
        ("every", "0s", "out of range"),
        ("every", "-5m", "not a length"),
        ("every", "1 month", "not a length"),
        ("daily", "13pm", "not a time"),
        ("daily", "24:00", "not a time"),
        ("weekly", "t@09:00", "tuesday or thursday"),
        ("weekly", "09:00", "weekday"),
        ("cron", "* * * * * *", "has 6"),
        ("cron", "61 * * * *", "minute"),
        ("cron", "0 0 31 2 *", "day-of-month"),
    ],
)
def test_a_bad_time_is_refused_with_the_cause(kind, text, cause):
    with pytest.raises(HubError, match=cause):
        parsed(kind, text)


WORDS = [
    "in ",
    "mon",
    "jan ",
    "9",
    "12",
    "2027-",
    "03-",
    "am",
    ":",
    "30",
    "@",
    " ",
    "*",
    "/",
    "-",
    ",",
    "h",
    "t",
    "z",
    "²",
]


@given(
    st.sampled_from(["at", "every", "daily", "weekly", "cron"]),
    st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=8).map("".join),
)
def test_any_text_is_refused_or_gives_a_stable_future_timing(kind, text):
    timing = None
    with suppress(HubError):
        timing = parse_timing(Timing(kind, text), BERLIN, NOW)
    if timing:
        assert parse_timing(timing, BERLIN, NOW) == timing
        assert next_time(timing, BERLIN, NOW) > NOW


@given(st.integers(1, 10**8))
def test_a_span_survives_being_written(seconds):
    assert parse_span(format_span(seconds)) == seconds


def a_year_of(timing, zone):
    """Each time is worked out afresh from the one before, as the scheduler does."""
    moment = datetime(2027, 1, 1, tzinfo=zone).astimezone(UTC) - timedelta(seconds=1)
    while (moment := next_time(timing, zone, moment)).astimezone(zone).year == 2027:
        yield moment


@pytest.mark.parametrize("zone", [ZoneInfo(name) for name in ZONES], ids=ZONES)
@pytest.mark.parametrize("clock", ["00:00", "01:45", "02:15", "23:30"])
def test_a_daily_time_comes_once_on_every_day(zone, clock):
    moments = [moment.astimezone(zone) for moment in a_year_of(Timing("daily", clock), zone)]
    assert len(moments) == len({moment.date() for moment in moments}) == 365
    assert sum(f"{moment:%H:%M}" != clock for moment in moments) <= 1


def test_named_hours_are_neither_doubled_nor_dropped_by_a_wildcard_minute():
    days = Counter(
        f"{moment.astimezone(BERLIN):%m-%d}" for moment in a_year_of(Timing("cron", "*/30 2 * * *"), BERLIN)
    )
    assert (days["03-27"], days["03-28"], days["10-31"]) == (2, 1, 2)


def test_an_hourly_job_follows_real_time():
    gaps = {later - earlier for earlier, later in pairwise(a_year_of(Timing("cron", "15 * * * *"), BERLIN))}
    assert gaps == {timedelta(hours=1)}


def test_starting_inside_the_repeated_hour_does_not_repeat_the_firing():
    second_pass = datetime(2027, 10, 31, 2, 10, fold=1, tzinfo=BERLIN).astimezone(UTC)
    assert next_time(Timing("daily", "02:30"), BERLIN, second_pass) == datetime(
        2027, 11, 1, 1, 30, tzinfo=UTC
    )


def test_zones(monkeypatch):
    monkeypatch.setenv("TZ", ":Asia/Tokyo")
    assert find_zone(None).key == "Asia/Tokyo"
    monkeypatch.setenv("TZ", "<+03>-3")
    with pytest.raises(HubError, match="no time zone"):
        find_zone(None)
    assert find_zone("america/new york").key == "America/New_York"
    for name in ("Mars/Olympus", "../etc/passwd", "Europe", ""):
        with pytest.raises(HubError, match="no time zone"):
            find_zone(name)
