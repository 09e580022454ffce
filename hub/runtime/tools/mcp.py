"""The tools of the configured MCP servers. With none configured, the MCP SDK is never imported."""

import base64
import hashlib
import re
import tempfile
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from adapters.driver.start import NOTICE_SECONDS
from hub.config.runtime_settings import McpServerSettings
from hub.config.secrets import get_secret, is_secret_name
from hub.runtime.model import ToolSpec
from hub.runtime.roles.limits import has_mcp_tools
from hub.runtime.setup import Setup
from hub.runtime.tools.base import Action, Room, Tool, ToolError
from hub.runtime.tools.files import MAX_IMAGE_BYTES
from schemas.codec import to_json
from schemas.errors import sole_exception
from schemas.events import Notice
from schemas.images import image_format
from schemas.text import one_line
from schemas.thread import Image, Returned
from schemas.tools import ToolOutcome

if TYPE_CHECKING:
    from mcp import Client

START_SECONDS = 30
LONGEST_NAME = 64  # the longest name of a tool that every provider takes
MOST_PAGES = 20


class _Server:
    """Its connection lives in a task of its own, so that its failure ends nothing else."""

    def __init__(self, name: str, settings: McpServerSettings, setup: Setup) -> None:
        self._setup = setup
        self.name = name
        self.settings = settings
        self.tools: list[Tool] = []
        self.ready = anyio.Event()
        self.scope = anyio.CancelScope()

    async def serve(self) -> None:
        try:
            with self.scope:
                self.scope.deadline = anyio.current_time() + START_SECONDS
                async with AsyncExitStack() as stack:
                    client = await stack.enter_async_context(self._client(stack))
                    self.tools = [self._tool(client, listed) for listed in await _list_tools(client)]
                    self.scope.deadline = float("inf")
                    self.ready.set()
                    await anyio.sleep_forever()
            if not self.ready.is_set():
                raise TimeoutError(f"it did not start in {START_SECONDS} s")
        except Exception as error:  # the SDK has many, and a server may fail in any way
            reason = self._setup.secrets.hide_keys(_reason(error))
            self._setup.warn(f"The MCP server {self.name} cannot be used: {reason}")
        finally:
            self.tools = []
            self.ready.set()

    def _client(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.oauth import BearerAuth
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        from hub.network import Transport

        settings = self.settings
        secrets = {
            name: get_secret(name) or "" for name in filter(None, [*settings.pass_env, settings.token_env])
        }
        if missing := [name for name, value in secrets.items() if not value]:
            raise ToolError(
                f"{missing[0]} is not set. Export it, or run `aahub config set-secret {missing[0]}`."
            )
        # Only a model reads a result, and a server's output schema could hang this process.
        if settings.url:
            auth = BearerAuth(secrets[settings.token_env]) if settings.token_env else None
            http = httpx2.AsyncClient(transport=Transport(), auth=auth, timeout=httpx2.Timeout(30, read=300))
            stack.push_async_callback(http.aclose)
            remote = streamable_http_client(settings.url, http_client=http, keep_open_on_network_error=True)
            return Client(remote, validate_tool_results=False)
        env = {
            name: value
            for name, value in self._setup.secrets.child_environment().items()
            if not is_secret_name(name)
        }
        program = StdioServerParameters(
            command=settings.command or "",
            args=settings.args,
            env=env | secrets,
            cwd=self._setup.request.cwd,
        )
        log: Any = stack.enter_context(tempfile.TemporaryFile("w", encoding="utf-8"))  # noqa: SIM115
        return Client(stdio_client(program, errlog=log), validate_tool_results=False)

    def _tool(self, client: "Client", listed: Any) -> Tool:
        def prepare(args: dict[str, Any]) -> Action:
            async def run(room: Room) -> Returned:
                timeout = self._setup.settings.tools.execute_timeout
                try:
                    result = await client.call_tool(listed.name, args, read_timeout_seconds=timeout)
                except Exception as error:
                    raise ToolError(f"The MCP server {self.name} failed: {_reason(error)}") from error
                return _returned(result, room)

            return Action(run=run)

        spec = ToolSpec(_tool_name(self.name, listed.name), listed.description or "", listed.input_schema)
        return Tool(spec, prepare)


class McpServers:
    def __init__(self, setup: Setup, group: TaskGroup) -> None:
        self._setup = setup
        self._group = group
        self._servers: dict[str, _Server] = {}

    @property
    def tools(self) -> list[Tool]:
        return [tool for server in self._servers.values() for tool in server.tools]

    async def sync(self) -> None:
        """Start and stop servers to match the settings. One that failed is tried again once they change."""
        wanted = self._setup.settings.mcp_servers if has_mcp_tools(self._setup.role) else {}
        for name, server in list(self._servers.items()):
            if wanted.get(name) != server.settings:
                server.ready.set()
                self._servers.pop(name).scope.cancel()
        for name, settings in wanted.items():
            if settings.enabled and name not in self._servers:
                self._servers[name] = _Server(name, settings, self._setup)
                self._group.start_soon(self._servers[name].serve)
        for server in self._servers.values():
            with anyio.move_on_after(NOTICE_SECONDS):
                await server.ready.wait()
            if not server.ready.is_set():
                self._setup.emit(Notice(text=f"Waiting for the MCP server {server.name} to start."))
                await server.ready.wait()


async def _list_tools(client: "Client") -> list[Any]:
    tools, cursor = [], None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _tool_name(server: str, tool: str) -> str:
    name = f"mcp__{server}__{re.sub(r'[^A-Za-z0-9_-]', '_', tool)}"
    if len(name) > LONGEST_NAME:
        return f"{name[: LONGEST_NAME - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return name


def _returned(result: Any, room: Room) -> Returned:
    texts, image = [], None
    for block in result.content:
        if text := getattr(getattr(block, "resource", block), "text", None):
            texts.append(text)
        elif block.type != "text":
            texts.append(f"[{block.type} {getattr(block, 'uri', '')}".rstrip() + "]")
        if block.type == "image" and image is None:
            image = _image(block.data)
    whole = "\n".join(texts) or (to_json(result.structured_content) if result.structured_content else "")
    shown = room.fit(whole)
    outcome: ToolOutcome = "failed" if result.is_error else "ok"
    return Returned(text=shown or "[No output.]", outcome=outcome, truncated=shown != whole, image=image)


def _image(encoded: str) -> Image | None:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return None
    kind = image_format(data)
    return (
        Image(media_type=f"image/{kind}", base64=encoded) if kind and len(data) <= MAX_IMAGE_BYTES else None
    )


def _reason(error: BaseException) -> str:
    error = sole_exception(error)
    return one_line(str(error) or type(error).__name__, 300)
