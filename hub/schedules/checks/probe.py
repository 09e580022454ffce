"""What a check is given and what it gives back."""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hub.config.secrets import without_secrets
from schemas.errors import HubError
from schemas.schedule import WatchConfig, WatchState
from schemas.task import TaskSpec
from schemas.text import head_and_tail, printable

MAX_CONTENT = 10 * 2**20
"""Bytes of a page, or of a file that an expression is applied to."""


@dataclass(slots=True, kw_only=True)
class Probe:
    """`previous` is None until there is a baseline. `memo` is what the last successful check kept."""

    config: WatchConfig
    spec: TaskSpec
    timeout: float
    previous: WatchState | None = None
    memo: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Observation:
    """A new fingerprint is a change. `change` then says briefly what it was, already redacted."""

    state: WatchState
    change: str = ""
    memo: dict[str, Any] = field(default_factory=dict)


def check_failed(message: str, recovery: str = "") -> HubError:
    return HubError(message, recovery=recovery, error_class="check_failed")


@contextmanager
def stopping_at(deadline: float, error: HubError) -> Iterator[None]:
    """Raises `error` inside a library that is still at work at `deadline`, on the monotonic clock.

    A thread cannot be ended from outside, so each check that timed out would leave one running for good.
    """

    def on_call(*_: object) -> None:
        if time.monotonic() > deadline:
            raise error

    tracer = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(tracer)


def fingerprint(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def excerpt(text: str, limit: int) -> str:
    """Outside text, fit to store and to show. It is redacted before it is cut: half a secret has no shape."""
    return head_and_tail(without_secrets(printable(text)).strip(), limit)


def was_and_now(previous: WatchState | None, state: WatchState) -> str:
    before, after = previous.summary if previous else None, state.summary
    return f"\nWas: {before}\nNow: {after}" if before and after and before != after else ""
