"""When a schedule is due."""

import os
import re
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from hub.schedules import typed_times
from hub.schedules.typed_times import WEEKDAYS, format_span, parse_span, tidy
from schemas.errors import HubError
from schemas.schedule import Timing

_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_FORM = "Give five fields, minute hour day month weekday, in quotes: '30 9 * * mon-fri'."


def find_zone(name: str | None) -> ZoneInfo:
    """The zone with this IANA name, in any letter case, or this machine's."""
    recovery = "Name one with --zone, such as Europe/Berlin or UTC."
    variable = os.environ.get("TZ", "").removeprefix(":")
    if name is None and variable and not variable.startswith("/"):
        name = "UTC" if variable == "UTC0" else variable  # tzlocal would pass over one that it does not know
    if name is None:
        import tzlocal

        try:
            with warnings.catch_warnings(action="ignore"):
                name = tzlocal.get_localzone_name() or getattr(tzlocal.get_localzone(), "key", None)
            return ZoneInfo(name or "")
        except (LookupError, ValueError, OSError):
            raise HubError("Cannot tell this machine's time zone.", recovery=recovery) from None
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.strip().lower().replace(" ", "_"):
                return ZoneInfo(known)
    raise HubError(f"There is no time zone named {name!r}.", recovery=recovery)


def parse_timing(typed: Timing, zone: ZoneInfo, now: datetime) -> Timing:
    """What the user typed, checked and in its one stored spelling."""
    match typed.kind:
        case "at":
            moment = typed_times.parse_moment(typed.value, zone, now)
            value = moment.astimezone(zone).isoformat(timespec="seconds")
        case "every":
            value = format_span(parse_span(typed.value))
        case "daily":
            value = _whole_minute(typed.value)
        case "weekly":
            value = _weekly(typed.value)
        case "cron":
            value = _cron(typed.value, now)
    return Timing(typed.kind, value)


def _whole_minute(text: str) -> str:
    clock = typed_times.parse_clock(text)
    if clock.second:
        raise HubError(
            f"{text!r} has seconds.", recovery="A repeating time is a whole minute, such as 09:00."
        )
    return f"{clock:%H:%M}"


def _weekly(text: str) -> str:
    words = tidy(text)
    split = re.search(r"@| at |(?=[0-9]|noon|midnight)", words)
    if split and split.start() == 0:
        raise HubError(
            f"{text!r} does not start with a weekday.", recovery="Use a form such as mon,thu@09:00."
        )
    days = typed_times.parse_weekdays(words[: split.start()] if split else words)
    clock = _whole_minute(words[split.end() :]) if split else f"{typed_times.MORNING:%H:%M}"
    return f"{','.join(WEEKDAYS[day][:3] for day in days)}@{clock}"


def _cron(text: str, now: datetime) -> str:
    expression = _CRON_NAMES.get(tidy(text), tidy(text))
    if (count := len(expression.split())) != 5:
        raise HubError(f"The cron expression {text!r} needs 5 fields, and has {count}.", recovery=_CRON_FORM)
    try:
        next(CronSim(expression, now))
    except CronSimError as error:
        raise HubError(f"The cron expression {text!r} is wrong: {error}.", recovery=_CRON_FORM) from None
    except StopIteration:
        raise HubError(f"The cron expression {text!r} never matches a date.", recovery=_CRON_FORM) from None
    return expression


def next_time(
    timing: Timing, zone: ZoneInfo, after: datetime, anchor: datetime | None = None
) -> datetime | None:
    """The first due time later than `after`, in UTC. An interval counts from `anchor`: no drift."""
    return next(times_after(timing, zone, after, anchor), None)


def times_after(
    timing: Timing, zone: ZoneInfo, after: datetime, anchor: datetime | None = None
) -> Iterator[datetime]:
    try:
        if timing.kind == "at":
            moments = iter([datetime.fromisoformat(timing.value).astimezone(UTC)])
        elif timing.kind == "every":
            moments = _interval_times(timedelta(seconds=parse_span(timing.value)), after, anchor or after)
        else:
            moments = _cron_times(_as_cron(timing), zone, after)
        for moment in moments:
            if moment > after:
                yield moment
                after = moment
    except (ValueError, CronSimError):
        raise HubError(
            f"The stored timing {timing.value!r} is malformed.",
            recovery="Give it again with `aahub schedule edit`.",
        ) from None


def _interval_times(step: timedelta, after: datetime, anchor: datetime) -> Iterator[datetime]:
    moment = anchor + step * ((after - anchor) // step)
    while True:
        moment += step
        yield moment


def _as_cron(timing: Timing) -> str:
    if timing.kind == "cron":
        return timing.value
    days, _, clock = timing.value.rpartition("@")
    hour, minute = clock.split(":")
    return f"{minute} {hour} * * {days or '*'}"


def _cron_times(expression: str, zone: ZoneInfo, after: datetime) -> Iterator[datetime]:
    """What runs in every hour follows real time. What names its hours gets each wall-clock time once."""
    local = after.astimezone(zone)
    on_the_wall = CronSim(expression, local.replace(tzinfo=None, fold=0))
    if len(on_the_wall.hours) == 24:
        minute, _, *days = expression.split()
        yield from (moment.astimezone(UTC) for moment in CronSim(" ".join([minute, "*", *days]), local))
        return
    for wall in on_the_wall:
        while not typed_times.exists_in(wall, zone):
            wall += timedelta(minutes=1)
        yield wall.replace(tzinfo=zone).astimezone(UTC)
