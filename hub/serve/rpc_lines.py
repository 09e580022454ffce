"""The commands of `chat --mode rpc`, read from stdin a line at a time."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import get_args

from pydantic import ValidationError

from schemas.codec import from_data, parse_json
from schemas.errors import HubError
from schemas.rpc import RpcCommand
from schemas.text import one_line

LINE_LIMIT = 8 * 1024 * 1024
COMMANDS: dict[str, type[RpcCommand]] = {
    name: kind for kind in get_args(RpcCommand) for name in get_args(kind.__annotations__["type"])
}


def parse_command(line: bytes) -> RpcCommand:
    def bad(problem: str) -> HubError:
        return HubError(f"A line was ignored: {problem}.", recovery="See `aahub schema RpcCommand`.")

    if len(line) > LINE_LIMIT:
        raise bad(f"it is over {LINE_LIMIT:,} bytes")
    try:
        data = parse_json(line.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        raise bad("it is not JSON") from None
    if not isinstance(data, dict) or not isinstance(data.get("type"), str):
        raise bad("it is not an object with a `type`")
    name = f"session.{data['type'].removeprefix('session.')}"
    if name not in COMMANDS:
        raise bad(f"{one_line(data['type'], 40)!r} is not one of {', '.join(COMMANDS)}")
    if unknown := sorted(data.keys() - COMMANDS[name].__dataclass_fields__.keys() - {"id"}):
        raise bad(f"{name} has no field {one_line(unknown[0], 40)!r}")
    try:
        return from_data(COMMANDS[name], data | {"type": name})
    except ValidationError as error:
        fault = error.errors()[0]
        raise bad(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


async def stdin_lines() -> AsyncIterator[bytes]:
    """Read in a daemon thread, which a silent client cannot keep from ending."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(0, "rb", closefd=False) as stdin:
                while line := stdin.readline(LINE_LIMIT + 1):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                    while len(line) > LINE_LIMIT and not line.endswith(b"\n"):
                        line = stdin.readline(LINE_LIMIT + 1)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
