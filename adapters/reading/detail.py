"""Readers cut tool calls and their output to what a brief needs. For a record they cut far less.

For a hook they read only the end. Both are settings of the context so that they reach
every reader built on TranscriptBuilder, a plugin's too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DETAIL_LIMIT = 30_000

_is_wanted = ContextVar("detail", default=False)
_end = ContextVar("end", default=0)


@contextmanager
def in_detail() -> Iterator[None]:
    token = _is_wanted.set(True)
    try:
        yield
    finally:
        _is_wanted.reset(token)


@contextmanager
def only_the_end(size: int) -> Iterator[None]:
    """About the last `size` bytes are read, so turns are numbered from there."""
    token = _end.set(size)
    try:
        yield
    finally:
        _end.reset(token)


def end_wanted() -> int:
    """0 if it is not only the end."""
    return _end.get()


def wants_detail() -> bool:
    return _is_wanted.get()


def limit(usual: int) -> int:
    """How many characters of a text to keep."""
    return DETAIL_LIMIT if _is_wanted.get() else usual
