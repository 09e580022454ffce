"""A model call in aahub's own types, and the one retry policy."""

import gc
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import anyio

from adapters.protocol import Emit
from briefs.tokens import estimate_tokens
from hub.config.providers import ModelChoice
from hub.config.runtime_settings import Sampling, Thinking
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.events import Notice
from schemas.task import Usage
from schemas.thread import Reply, Returned, Said

if TYPE_CHECKING:
    from hub.runtime.sdk.client import Client

LONGEST_WAIT = 120
"""Seconds. A provider that asks for more is out of quota, which a fallback agent can act on."""

ModelMessage = Said | Reply | Returned


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(f"{self.name} {self.description} {to_json(self.parameters)}")


@dataclass(kw_only=True)
class Prompt:
    system: str
    messages: Sequence[ModelMessage]
    tools: Sequence[ToolSpec] = ()
    thinking: Thinking = "auto"
    max_tokens: int | None = None
    sampling: Sampling | None = None
    cache: bool = True


@dataclass
class Answer:
    reply: Reply
    usage: Usage = field(default_factory=Usage)
    cut_off: bool = False


class Transient(HubError):
    """A failure that the same request may not meet again."""

    retry_after: float | None = None


class Overflow(HubError):
    """`window` is the model's real window, where the provider said it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(
            message,
            recovery="Send less, use a larger model, or correct the provider's `context_window`.",
            error_class="context_overflow",
        )
        self.window = window


async def connect(choice: ModelChoice) -> "Client":
    """Importing an SDK takes a second or two, so it is done beside the event loop."""
    key = choice.find_key()

    def load() -> "Client":
        with _sparing_the_collector():
            from hub.runtime.sdk.client import Client

            return Client(choice, key)

    return await anyio.to_thread.run_sync(load, abandon_on_cancel=True)


@contextmanager
def _sparing_the_collector() -> Iterator[None]:
    """An SDK's objects live for ever, and scanning them again and again is a fifth of its import."""
    if "hub.runtime.sdk" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def ask(client: "Client", prompt: Prompt, emit: Emit, *, retries: int) -> Answer:
    for attempt in count():
        try:
            return await client.stream(prompt, emit)
        except Transient as error:
            asked = error.retry_after
            if asked is not None:
                error.failure.resets_at = datetime.now(UTC) + timedelta(seconds=min(asked, 1e8))
            if attempt >= retries or (asked or 0) > LONGEST_WAIT:
                raise
            wait = min(0.5 * 2**attempt, 30) * random.uniform(0.8, 1.2) if asked is None else asked
            emit(Notice(level="retry", text=f"{error} Retry {attempt + 1} of {retries} in {wait:.1f} s."))
            await anyio.sleep(wait)
    raise AssertionError("unreachable")
