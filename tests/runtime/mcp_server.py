"""An MCP server for the tests: on stdio, or on HTTP with the listening socket given as a descriptor."""

import os
import sys
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from pydantic import Field

server = MCPServer("sums")


@server.tool()
def add(a: int, b: int) -> str:
    """Add two numbers."""
    return f"{a + b}; token: {'SUMS_TOKEN' in os.environ}; key: {'LOCAL_KEY' in os.environ}"


@server.tool()
def greet() -> Annotated[str, Field(json_schema_extra={"pattern": "^([a-z]+ ?)*$"})]:
    return "a sentence that is long enough and ends in a full stop."


@server.tool()
def crash() -> str:
    os._exit(1)


def serve_http(descriptor, token):
    import socket

    import uvicorn

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        return await app(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    serve_http(int(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else server.run()
