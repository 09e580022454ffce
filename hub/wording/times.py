"""Spans and moments in a few characters."""

from datetime import UTC, datetime


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def relative_time(moment: datetime, now: datetime | None = None) -> str:
    """Such as "5m ago" or "in 2h"."""
    seconds = ((now or datetime.now(UTC)) - moment).total_seconds()
    return f"{duration(seconds)} ago" if seconds >= 0 else f"in {duration(-seconds)}"


def time_ago(moment: datetime, now: datetime) -> str:
    """For what has happened, even if its stored time says otherwise."""
    if (moment - now).total_seconds() > 60:
        return f"by a clock {duration((moment - now).total_seconds())} ahead"
    return relative_time(min(moment, now), now)
