"""Taking a CLI through one prompt: starting it, passing its events on, and stopping it."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import anyio

from adapters.child import Child, open_child
from adapters.protocol import AgentRequest, Emit
from schemas.events import Event, Notice

STOP_SECONDS = 0.6


def start_cli(
    request: AgentRequest,
    label: str,
    arguments: Iterable[str],
    env: Mapping[str, str],
    ends_with_input: bool = True,
) -> AbstractAsyncContextManager[Child]:
    command, on_start = [*request.launch.command, *arguments], request.on_process
    return open_child(
        command, label=label, cwd=request.cwd, env=env, on_start=on_start, ends_with_input=ends_with_input
    )


class TurnDriver:
    """The base of each CLI's driver, which sets `ended` when the CLI says that the turn is over."""

    def __init__(self, request: AgentRequest, emit: Emit) -> None:
        self.request = request
        self.emit = emit
        self.ended = anyio.Event()

    def emit_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self.emit(event)

    def warn(self, text: str) -> None:
        self.emit(Notice(text=text, level="warning"))

    async def interrupt(self) -> None:
        """Ask the CLI to stop, and wait until it has. The hub ends whatever is left afterwards."""

    @asynccontextmanager
    async def interrupt_on_cancel(self, seconds: float | None = None) -> AsyncIterator[None]:
        try:
            yield
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(seconds or STOP_SECONDS, shield=True):
                await self.interrupt()
            raise
