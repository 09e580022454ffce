"""JSON-RPC with a child process, one message a line, with requests going both ways."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import anyio
from anyio.abc import TaskGroup

from adapters.child import Child, serving

METHOD_NOT_FOUND = -32601

OnNotification = Callable[[str, dict[str, Any]], None]
OnRequest = Callable[[str, dict[str, Any]], Awaitable[Any]]


class RpcError(Exception):
    """The peer's error reply. Raise it in `on_request` to send one."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data

    def payload(self) -> Any:
        return {"code": self.code, "message": self.message}


@dataclass
class _Reply:
    arrived: anyio.Event = field(default_factory=anyio.Event)
    message: dict[str, Any] = field(default_factory=dict)


class Rpc:
    def __init__(self, child: Child, envelope: dict[str, str]) -> None:
        self.child = child
        self._envelope = envelope
        self._ids = count(1)
        self._replies: dict[int, _Reply] = {}
        self._waits = set[anyio.CancelScope]()
        self._closed = False

    async def request(self, method: str, params: Any) -> Any:
        """The peer's result. Raises RpcError, or HubError `crashed` if the child ends first."""
        request_id = next(self._ids)
        reply = self._replies[request_id] = _Reply()
        await self.send(id=request_id, method=method, params=params)
        await self.until(reply.arrived)
        if (error := reply.message.get("error")) is None:
            return reply.message.get("result")
        details = error if isinstance(error, dict) else {"message": error}
        code = details.get("code")
        raise RpcError(code if isinstance(code, int) else 0, str(details.get("message")), details.get("data"))

    async def notify(self, method: str, params: Any = None) -> None:
        await self.send(method=method, **({} if params is None else {"params": params}))

    async def send(self, **fields: Any) -> None:
        await self.child.send_json({**self._envelope, **fields})

    async def until(self, event: anyio.Event) -> None:
        """Wait for an event that a handler sets. Raises HubError `crashed` if the child ends first."""
        if not self._closed:
            with anyio.CancelScope() as scope:
                self._waits.add(scope)
                await event.wait()
            self._waits.discard(scope)
        if not event.is_set():
            raise await self.child.crashed()

    async def serve(
        self, handlers: TaskGroup, on_notification: OnNotification, on_request: OnRequest
    ) -> None:
        while (message := await self.child.read_json()) is not None:
            params = message["params"] if isinstance(message.get("params"), dict) else {}
            match message:
                case {"method": str(method), "id": request_id}:
                    handlers.start_soon(self._answer, request_id, on_request, method, params)
                case {"method": str(method)}:
                    on_notification(method, params)
                case {"id": int(request_id)} if reply := self._replies.pop(request_id, None):
                    reply.message = message
                    reply.arrived.set()
        self._closed = True
        for scope in self._waits:
            scope.cancel()

    async def _answer(
        self, request_id: Any, on_request: OnRequest, method: str, params: dict[str, Any]
    ) -> None:
        try:
            await self.send(id=request_id, result=await on_request(method, params))
        except RpcError as error:
            await self.send(id=request_id, error=error.payload())


@asynccontextmanager
async def open_rpc(
    child: Child, *, on_notification: OnNotification, on_request: OnRequest, versioned: bool = True
) -> AsyncIterator[Rpc]:
    """Notifications are handled in order, and each of the peer's requests in a task of its own.

    A handler's exception ends the block. Cancelling the block cancels the request handlers, while
    replies and notifications go on arriving for the block's shielded clean-up.
    """
    rpc = Rpc(child, {"jsonrpc": "2.0"} if versioned else {})
    async with serving(lambda handlers: rpc.serve(handlers, on_notification, on_request)):
        yield rpc
