"""A CLI's start, from its process to its first event: it has a deadline, and a slow one says why."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from adapters.child import Child, background
from adapters.protocol import Emit
from schemas.errors import HubError
from schemas.events import Event, Notice

NOTICE_SECONDS = 8
START_SECONDS = 120
LONG_START_SECONDS = 660
"""Past the ten minutes that Claude Code gives a hook."""


@asynccontextmanager
async def watch_start(
    child: Child, emit: Emit, *, waits_for: str = "its MCP servers", long: bool = False, greets: bool = True
) -> AsyncIterator[Emit]:
    """Gives the `emit` to use in the block. The first event that is no notice ends the start.

    `waits_for` is what can hold the CLI up, and `long` gives that more time.
    A CLI that `greets` answers before it waits for that, so its silence has another cause.
    """
    starting = anyio.CancelScope()

    def emit_and_note(event: Event) -> None:
        if not isinstance(event, Notice):
            starting.cancel()
        emit(event)

    async def watch() -> None:
        began, said = anyio.current_time(), ""
        with starting:
            while True:
                await anyio.sleep(NOTICE_SECONDS)
                is_up = child.has_answered or not greets
                seconds = LONG_START_SECONDS if long and is_up else START_SECONDS
                state = f"may be waiting for {waits_for}" if is_up else "has not answered yet"
                if anyio.current_time() - began >= seconds:
                    raise _stalled(child, seconds, waits_for if is_up else None)
                if state != said:
                    said = state
                    emit(Notice(text=f"{child.label} is still starting, and {state}. It has {seconds} s."))

    async with background(watch):
        yield emit_and_note


def _stalled(child: Child, seconds: float, waits_for: str | None) -> HubError:
    if waits_for:
        problem = f"did not start its session in {seconds} s, and may be waiting for {waits_for}"
        recovery = f"Start it by itself in this folder, and check {waits_for}."
    else:
        problem = f"gave no answer in the {seconds} s after its start"
        recovery = (
            "Start it by itself in this folder: it or its launcher may be asking a question, or waiting for"
            " a login or an MCP server. `aahub agents` shows which program runs."
        )
    message = f"{child.label} {problem}.{child.last_output()}"
    return HubError(message, recovery=recovery, error_class="agent_error")
