"""Runs the commands with which a CLI adds or removes a plugin."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anyio

from adapters.child import open_child
from adapters.hooks.plugins import Command
from adapters.jsonrpc import RpcError, open_rpc
from adapters.shell import run_shell
from schemas.text import one_line

SECONDS = 60


async def failure_of(command: Command, program: list[str], cwd: Path, env: Mapping[str, str]) -> str | None:
    """Run it, and return what went wrong."""
    arguments = [*program, *command.arguments]
    try:
        with anyio.fail_after(SECONDS):
            if command.requests:
                await _request(command, arguments, cwd, env)
                return None
            result = await run_shell(arguments, cwd=cwd, env=env, timeout=None, merge_stderr=True)
    except TimeoutError:
        return f"it did not end within {SECONDS} s"
    except (OSError, RpcError) as error:
        return one_line(str(error), 500)
    return (
        one_line(result.stdout[-500:] or f"it exited {result.exit_code}", 500) if result.exit_code else None
    )


async def _request(command: Command, arguments: list[str], cwd: Path, env: Mapping[str, str]) -> None:
    async def no_answer(*_: Any) -> None:
        pass

    async with (
        open_child(arguments, label=Path(arguments[0]).name, cwd=cwd, env=env) as child,
        open_rpc(child, on_notification=lambda *_: None, on_request=no_answer, versioned=False) as rpc,
    ):
        for method, params in command.requests:
            await rpc.request(method, params)
