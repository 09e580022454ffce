"""What a turn on a private server is in both versions of OpenCode."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote

import anyio

from adapters.driver.api_errors import api_failure, unknown_session
from adapters.driver.turn import TurnDriver
from adapters.driver.unasked import UnaskedCalls
from adapters.opencode.events import LABEL, BaseTranslator
from adapters.opencode.server import Server
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_int, as_text
from schemas.errors import HubError
from schemas.text import one_line
from schemas.transcript import handoff_title

_DELETE_SECONDS = 3

T = TypeVar("T", bound=BaseTranslator)


def primary_agent(agents: list[Json]) -> Json:
    """OpenCode lists its default first."""
    for agent in agents:
        if agent.get("mode") != "subagent" and not agent.get("hidden"):
            return agent
    raise api_failure(LABEL, "its config leaves no primary agent.")


class ServerTurn(TurnDriver, Generic[T]):
    _translator: T

    def __init__(self, server: Server, request: AgentRequest, emit: Emit) -> None:
        self._unasked = UnaskedCalls(LABEL, request, emit)
        super().__init__(request, self._unasked.emit)
        self._server = server
        self._connected = anyio.Event()

    async def _call(self, method: str, route: str, body: Json | None = None) -> object:
        return await self._server.call(method, route, body)

    async def _call_session(self, method: str, route: str, body: Json | None = None) -> object:
        return await self._call(method, f"/session/{quote(self._translator.session, '')}{route}", body)

    def _title(self) -> str:
        """Given one, OpenCode asks no model for a title."""
        typed = [part.text for part in self.request.prompt if part.author != "harness"]
        title = handoff_title(self.request.text) or one_line(typed[0] if typed else "", 60)
        return title or f"aahub task {self.request.task_id}"

    def _require_own_folder(self, location: Json) -> None:
        """A session acts in the folder where it began, whatever it is told."""
        folder = as_text(location.get("directory"))
        if not folder or Path(folder).resolve() != self.request.cwd.resolve():
            raise unknown_session(LABEL, self.request)

    async def _delete_if_ephemeral(self) -> None:
        if self.request.ephemeral and not self.request.resume:
            with anyio.move_on_after(_DELETE_SECONDS, shield=True), suppress(HubError):
                await self._call_session("DELETE", "")
                self.request.on_no_session()

    async def _outcome(self, agent: Json) -> Outcome:
        if not self._translator.has_ended:
            raise await self._server.child.crashed()
        if (most := as_int(agent.get("steps"))) and self._translator.steps >= most:
            self.warn(f"{LABEL} had the model sum up at its limit of {most} steps, so work may be left.")
        return self._translator.outcome()
