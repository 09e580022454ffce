"""Connecting to a model, and asking it with retries."""

import gc
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import TYPE_CHECKING

import anyio

from adapters.protocol import Emit
from hub.config.providers import ModelChoice
from hub.runtime.cuts import counted
from hub.runtime.model import Answer, Overflow, Prompt, ThinkingRefused, Transient
from schemas.events import Notice, TokenUsage

if TYPE_CHECKING:
    from hub.runtime.sdk.client import Client

LONGEST_WAIT = 120
"""Seconds. A provider that asks for more is out of quota, which a fallback agent can act on."""


async def connect(choice: ModelChoice) -> "Client":
    """Importing an SDK takes a second or two, so it is done beside the event loop."""
    key = choice.find_key()

    def load() -> "Client":
        with _without_garbage_collection():
            from hub.runtime.sdk.client import Client

            return Client(choice, key)

    return await anyio.to_thread.run_sync(load, abandon_on_cancel=True)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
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
    try:
        return await _ask_with_retries(client, prompt, emit, retries)
    except ThinkingRefused as error:
        if prompt.thinking == "auto" or prompt.thinking in client.refused_thinking:
            raise
        client.refused_thinking.add(prompt.thinking)
        text = f"{error} It is asked with no level of thinking. {error.failure.recovery}"
        emit(Notice(level="warning", text=text))
    return await _ask_with_retries(client, prompt, emit, retries)


async def refuse_if_cut(client: "Client", prompt: Prompt, answer: Answer, emit: Emit) -> None:
    """Raise Overflow for an answer to only a part of the request, which may have lacked the task itself."""
    cuts, tokens = client.cuts, counted(answer.usage)
    if not cuts or not cuts.falls_short(prompt, tokens):
        return
    # A server that cuts counts the same again. One that leaves its cache out, or counts it apart, does not.
    again = await ask(client, replace(prompt, max_tokens=1), lambda event: None, retries=1)
    emit(TokenUsage(usage=again.usage))
    if abs(counted(again.usage) - tokens) > tokens // 10:
        client.cuts = None
        return
    emit(TokenUsage(usage=answer.usage))
    message = f"{client.choice} read only {tokens:,} tokens of the request, and dropped the rest."
    emit(Notice(level="retry", text=f"{message} Its answer is not used."))
    await client.window.ask_server(emit)
    raise Overflow(message, client.window.served or cuts.likely_window)


async def _ask_with_retries(client: "Client", prompt: Prompt, emit: Emit, retries: int) -> Answer:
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
