"""Lengths of time, clock times, weekdays and moments, as people type them."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from schemas.errors import HubError

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MORNING = time(9)
"""The time of a day that was named without one."""

_MAX_LENGTH = 200
_MAX_SPAN = 10 * 366 * 86_400
_UNITS = {
    name: size
    for size, names in (
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3_600, "h hr hrs hour hours"),
        (86_400, "d day days"),
        (604_800, "w wk wks week weeks"),
    )
    for name in names.split()
}
_SPAN_PART = r"([0-9]+(?:\.[0-9]+)?) ?([a-z]++)"
_CLOCK = re.compile(r"([0-9]{1,2})(?:[:.]([0-9]{2})(?::([0-9]{2}))?)? ?(?:([ap])\.?(?:m\.?)?)?")
_DAY_THEN_CLOCK = re.compile(
    r"([a-z]+|[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2})(?:(?:,? at |,? ?@ ?|,? |t)(.+))?"
)
_DAY_OF_MONTH = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,})\.?"
_YEAR_THEN_CLOCK = r"(?:,? (?P<year>[0-9]{4}))?(?:(?:,? at |,? ?@ ?|,? )(?P<clock>.+))?"
_MOMENT_FORMS = "Use a form such as 9am, 17:30, 'in 2h', 'Mon 09:00', 'Jan 31 9am' or 2030-01-31T09:00."
_SPAN_NAMES = {"hourly": "1h", "daily": "1d", "weekly": "1w", "half hour": "30m", "half an hour": "30m"}


def tidy(text: str) -> str:
    """One spelling of spaces, letter case and full-width characters."""
    if len(text) > _MAX_LENGTH:
        raise HubError(f"A time is at most {_MAX_LENGTH} characters.", recovery="Write it shorter.")
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def parse_span(text: str) -> int:
    """Whole seconds, from `90s`, `1h30m`, `2 hours` or `day`."""
    words = re.sub(r"^(an?|every) ", "", tidy(text))
    words = _SPAN_NAMES.get(words, words)
    words = f"1{words}" if words in _UNITS else re.sub(r",? and |, ", " ", words)
    recovery = "Give a number and a unit (s, m, h, d or w), such as 10m or 1h30m."
    if re.fullmatch(r"[0-9.]+", words):
        raise HubError(f"{text!r} is ambiguous: it has no unit.", recovery=recovery)
    parts = re.findall(_SPAN_PART, words) if re.fullmatch(f"(?:{_SPAN_PART} ?)+", words) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise HubError(
            f"{text!r} is not a length of time.",
            recovery=f"{recovery} For weekdays use --weekly, and for months --cron or a date.",
        )
    seconds = sum(float(count) * _UNITS[unit] for count, unit in parts)
    if not 1 <= seconds <= _MAX_SPAN:
        raise HubError(f"{text!r} is out of range.", recovery="Use a length from 1 second to 10 years.")
    return round(seconds)


def format_span(seconds: int) -> str:
    text = ""
    for unit in "dhms":
        count, seconds = divmod(seconds, _UNITS[unit])
        text += f"{count}{unit}" if count else ""
    return text


def parse_clock(text: str) -> time:
    """`9am`, `9:30 pm`, `noon`; a time with minutes and no am or pm is on the 24-hour clock."""
    words = tidy(text).removeprefix("at ")
    found = _CLOCK.fullmatch({"noon": "12:00", "midnight": "00:00"}.get(words, words))
    if found:
        hour, minute, second = (int(number or 0) for number in found.groups()[:3])
        half = found[4]
        if not half and found[2] is None and 1 <= hour <= 12:
            raise HubError(
                f"{text!r} is ambiguous: it could be morning or evening.",
                recovery=f"Write {hour}am, {hour}pm or {hour:02}:00.",
            )
        if minute < 60 and second < 60 and (1 <= hour <= 12 if half else hour < 24):
            return time(hour % 12 + 12 * (half == "p") if half else hour, minute, second)
    raise HubError(
        f"{text!r} is not a time of day.",
        recovery="Give one, such as 9am, 9:30pm or 21:30. For a zone use --zone, and for several --cron.",
    )


def _weekdays_named(word: str) -> list[int]:
    stem = word.removesuffix("s") if len(word) > 3 else word
    return [number for number, name in enumerate(WEEKDAYS) if stem and name.startswith(stem)]


def parse_weekday(word: str) -> int:
    """Monday is 0."""
    days = _weekdays_named(word)
    if len(days) != 1:
        problem = (
            f"is ambiguous: {' or '.join(WEEKDAYS[day] for day in days)}" if days else "is not a weekday"
        )
        raise HubError(f"{word!r} {problem}.", recovery="Use mon, tue, wed, thu, fri, sat or sun.")
    return days[0]


def parse_weekdays(text: str) -> list[int]:
    """`mon,thu`, `Mon-Fri`, `weekdays`."""
    words = re.sub(r" ?[-–] ?| to ", "-", re.sub(r"^(every|on) |\.", "", tidy(text)))
    words = re.sub(r"weekends?", "sat-sun", re.sub(r"weekdays?", "mon-fri", words))
    days: set[int] = set()
    for word in [word for word in re.split(r"[,、;/& ]+", words) if word not in ("", "and")] or [""]:
        first, dash, last = word.partition("-")
        start = parse_weekday(first)
        length = (parse_weekday(last) - start) % 7 if dash else 0
        days.update((start + step) % 7 for step in range(length + 1))
    return sorted(days)


def parse_moment(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """A moment after `now`, in UTC. A clock time or a weekday alone means the next one."""
    words = re.sub(r"^(at|on|this) ", "", tidy(text))
    words = re.sub(r"^(.+) from now$", r"in \1", words)
    if words == "now":
        raise HubError("A schedule is for later.", recovery="Start it now with `aahub run --detach`.")
    if words.startswith(("in ", "+")) or re.fullmatch(r"(?:[0-9.]+ ?[smhdw][a-z]*+ ?)+", words):
        return now + timedelta(seconds=parse_span(words.removeprefix("in ").removeprefix("+")))
    try:
        written = _written_moment(words, now.astimezone(zone).replace(tzinfo=None))
        moment = (written if written.tzinfo else _in_zone(written, zone)).astimezone(UTC)
        local = moment.astimezone(zone)
    except (ValueError, OverflowError):
        recovery = f"{_MOMENT_FORMS} For another zone, add --zone."
        raise HubError(f"{text!r} is not a date and time.", recovery=recovery) from None
    if moment <= now:
        raise HubError(
            f"{text!r} is in the past: that was {local:%Y-%m-%d %H:%M} in {zone.key}.",
            recovery="Give a later time, or start it now with `aahub run`.",
        )
    return moment


def _written_moment(words: str, local_now: datetime) -> datetime:
    if re.fullmatch(
        r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}(t[0-9]{2}| [0-9]{2}:?[0-9]{2})[0-9:.,]* ?(z|utc|[+-][0-9:]+)?", words
    ):
        return datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", words.replace("utc", "z").upper()))
    if re.match(r"[0-9]{1,2}([/-][0-9]{1,2}|\.[0-9]{1,2}\.)", words):
        raise HubError(
            f"{words!r} is ambiguous: countries order the day and the month differently.",
            recovery="Write the year first, as in 2030-01-31 09:00.",
        )
    if words.startswith("next "):
        raise HubError(
            f"{words!r} is ambiguous: people mean different times by 'next'.",
            recovery="Give the weekday alone for the coming one, a length such as 'in 1w', or the date.",
        )
    if words in ("noon", "midnight") or _CLOCK.fullmatch(words):
        return _coming(local_now.date(), parse_clock(words), local_now, step=1)
    if named := _with_month_name(words, local_now):
        return named
    if clock_first := re.fullmatch(r"(.+?) (?:on )?([a-z]{3,})", words):
        first, last = clock_first.groups()
        if first in ("noon", "midnight") or _CLOCK.fullmatch(first):
            words = f"{last} {first}"
    found = _DAY_THEN_CLOCK.fullmatch(words)
    if not found:
        raise ValueError(words)
    day = found[1]
    offset = {"yesterday": -1, "today": 0, "tomorrow": 1}.get(day)
    if offset is None and day.isalpha() and not _weekdays_named(day):
        raise ValueError(words)
    clock = parse_clock(found[2]) if found[2] else MORNING
    if offset is not None:
        return datetime.combine(local_now.date() + timedelta(days=offset), clock)
    if not day.isalpha():
        return datetime.combine(date(*map(int, re.split(r"[-/.]", day))), clock)
    ahead = (parse_weekday(day) - local_now.weekday()) % 7
    return _coming(local_now.date() + timedelta(days=ahead), clock, local_now, step=7)


def _with_month_name(words: str, local_now: datetime) -> datetime | None:
    """`Jan 31 9am` or `31 January 2030`. With no year it is the next such day, today included."""
    for order in (f"{_MONTH} {_DAY_OF_MONTH}", f"{_DAY_OF_MONTH} {_MONTH}"):
        if not (found := re.fullmatch(order + _YEAR_THEN_CLOCK, words)):
            continue
        for month, name in enumerate(_MONTHS, 1):
            if name.startswith(found["month"]):
                day = int(found["day"])
                year = int(
                    found["year"] or local_now.year + ((month, day) < (local_now.month, local_now.day))
                )
                clock = parse_clock(found["clock"]) if found["clock"] else MORNING
                return datetime.combine(date(year, month, day), clock)
    return None


def _coming(day: date, clock: time, local_now: datetime, *, step: int) -> datetime:
    moment = datetime.combine(day, clock)
    return moment if moment > local_now else moment + timedelta(days=step)


def exists_in(wall: datetime, zone: ZoneInfo) -> bool:
    """False for a wall-clock time that is skipped when the clocks go forward."""
    return wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) == wall


def _in_zone(wall: datetime, zone: ZoneInfo) -> datetime:
    first, second = (wall.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if not exists_in(wall, zone):
        raise HubError(
            f"{wall:%Y-%m-%d %H:%M} does not exist in {zone.key}: the clocks go forward then.",
            recovery="Choose a time before or after the change.",
        )
    if first.utcoffset() != second.utcoffset():
        raise HubError(
            f"{wall:%Y-%m-%d %H:%M} is ambiguous in {zone.key}: the clocks go back, so it happens twice.",
            recovery=f"Write {first.isoformat()} or {second.isoformat()}.",
        )
    return first
