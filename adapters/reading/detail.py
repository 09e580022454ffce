"""Readers cut tool calls and their output to what a brief needs. For a record they cut far less.

It is a setting of the context so that it reaches every reader built on TranscriptBuilder, a plugin's too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DETAIL_LIMIT = 30_000

_is_wanted = ContextVar("detail", default=False)


@contextmanager
def in_detail() -> Iterator[None]:
    token = _is_wanted.set(True)
    try:
        yield
    finally:
        _is_wanted.reset(token)


def wants_detail() -> bool:
    return _is_wanted.get()


def limit(usual: int) -> int:
    """How many characters of a text to keep."""
    return DETAIL_LIMIT if _is_wanted.get() else usual
