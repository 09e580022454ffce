"""The values of `search`'s flags, as people type them."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import get_args

from schemas.errors import HubError, usage_error
from schemas.text import one_line
from schemas.transcript import Author

_AUTHORS: dict[str, Author] = {author: author for author in get_args(Author)}
_OTHER_NAMES: dict[str, Author] = {"user": "human", "me": "human", "assistant": "model", "agent": "model"}


def author_named(name: str) -> Author:
    if author := (_AUTHORS | _OTHER_NAMES).get(name.strip().lower()):
        return author
    raise usage_error(f"There is no author `{one_line(name)}`.", f"The authors are: {', '.join(_AUTHORS)}.")


def moment_since(typed: str) -> datetime:
    """A length of time back from now, or a day or moment in local time."""
    from hub.schedules.typed_times import WEEKDAYS, parse_span

    words = " ".join(typed.lower().split()).removesuffix(" ago").removeprefix("last ")
    days_back = {name: (date.today().weekday() - day) % 7 or 7 for day, name in enumerate(WEEKDAYS)}
    days_back |= {"today": 0, "yesterday": 1, "month": 31, "year": 366}
    if words in days_back:
        return datetime.combine(date.today() - timedelta(days_back[words]), time()).astimezone()
    with suppress(HubError):
        return datetime.now().astimezone() - timedelta(seconds=parse_span(words))
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(words.upper()).astimezone()
    raise usage_error(
        f"`{one_line(typed)}` is not a time for --since.",
        "Give a length such as 12h or 3d, a day such as yesterday or monday, or a date such as 2030-01-31.",
    )
