"""A private `opencode serve`, and the HTTP calls to it."""

import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from adapters.child import Child, background
from adapters.driver.api_errors import api_failure
from adapters.endings import unknown_protocol
from adapters.host.lines import LineSplitter
from adapters.shapes import Json, as_object
from schemas.codec import parse_json, to_json
from schemas.errors import HubError

if TYPE_CHECKING:
    import httpx2

ARGUMENTS = ("serve", "--hostname", "127.0.0.1", "--port", "0")
USER = "opencode"

_LISTENING = re.compile(rb"listening on (http://127\.0\.0\.1:\d+)")


class Server:
    def __init__(self, child: Child, client: "httpx2.AsyncClient") -> None:
        self.child = child
        self._client = client

    async def call(self, method: str, route: str, body: Any = None) -> Any:
        """The answer, or None if there is no such thing."""
        import httpx2

        try:
            response = await self._client.request(
                method, route, content=None if body is None else to_json(body)
            )
        except httpx2.TransportError:
            raise await self.child.crashed() from None
        if response.is_error and response.status_code != 404:
            raise self._refused(response)
        is_json = response.is_success and "json" in response.headers.get("content-type", "")
        return parse_json(response.content) if is_json and response.content else None

    async def events(self) -> AsyncGenerator[Json, None]:
        """Ends when the server does."""
        import httpx2

        with suppress(httpx2.TransportError):
            async with self._client.stream("GET", "/event") as response:
                if response.is_error and response.status_code != 404:
                    await response.aread()
                    raise self._refused(response)
                if "event-stream" not in response.headers.get("content-type", ""):
                    raise unknown_protocol(self.child.label, "its server has no stream of events")
                splitter = LineSplitter()
                async for chunk in response.aiter_bytes():
                    for line in splitter.feed(chunk):
                        if line.startswith(b"data:"):
                            yield as_object(line[5:].decode(errors="replace"))

    def _refused(self, response: "httpx2.Response") -> HubError:
        return api_failure(self.child.label, f"its server answered {response.status_code}: {response.text}")


@asynccontextmanager
async def connect(child: Child, cwd: Path, password: str) -> AsyncIterator[Server]:
    import httpx2  # noqa: F401 - while the server starts

    async def drain() -> None:
        while await child.read_line() is not None:
            pass

    address = await _address(child)
    async with open_server(child, address, password, {"directory": str(cwd)}) as server, background(drain):
        yield server


@asynccontextmanager
async def open_server(
    child: Child, address: str, password: str, query: dict[str, str]
) -> AsyncIterator[Server]:
    import httpx2

    client = httpx2.AsyncClient(
        base_url=address,
        auth=(USER, password),
        params=query,
        headers={"content-type": "application/json"},
        timeout=None,
        trust_env=False,
        verify=False,  # plain HTTP on loopback: loading certificates would only cost time
        limits=httpx2.Limits(max_keepalive_connections=0),
    )
    try:
        yield Server(child, client)
    finally:
        with anyio.move_on_after(0.1, shield=True):
            await client.aclose()


async def _address(child: Child) -> str:
    while (line := await child.read_line()) is not None:
        if found := _LISTENING.search(line):
            child.has_answered = True
            return found[1].decode()
    raise await child.crashed()
