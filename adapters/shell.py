"""Run one command with a time limit and an output limit."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, Process

from adapters.child import exit_code, receive, release
from adapters.host import system
from adapters.host.process_tree import ProcessTree

MARKER = "AAHUB_COMMAND"


@dataclass(kw_only=True)
class ShellResult:
    """`exit_code` is None after a timeout. A stream past its limit keeps its head and its tail."""

    exit_code: int | None
    stdout: str
    stderr: str
    truncated: bool


class _Output:
    def __init__(self, limit: int, on_excess: Callable[[], None]) -> None:
        self.limit = limit
        self.on_excess = on_excess
        self.kept = bytearray()
        self.cut = 0

    async def read(self, process: Process, stream: ByteReceiveStream | None) -> None:
        while chunk := await receive(process, stream):
            self.kept += chunk
            if (excess := len(self.kept) - self.limit) > 0:
                del self.kept[self.limit // 2 : self.limit // 2 + excess]
                self.cut += excess
                self.on_excess()

    def text(self) -> str:
        gap = f"\n[… {self.cut} bytes cut …]\n".encode() if self.cut else b""
        return (self.kept[: self.limit // 2] + gap + self.kept[self.limit // 2 :]).decode("utf-8", "replace")


async def run_shell(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float | None,
    limit: int = 100_000,
    input: bytes | None = None,
    merge_stderr: bool = False,
    keep_background: bool = False,
    stop_at_limit: bool = False,
) -> ShellResult:
    """Run a shell line, or an argument list with no shell. Raises OSError if it cannot start.

    All that it started is ended, unless it finished by itself and `keep_background` is set.
    With `stop_at_limit`, too much output ends it like a timeout.
    """
    tree = ProcessTree([MARKER], os.urandom(6).hex())
    markers = ",".join(filter(None, [env.get(MARKER), tree.marker]))
    process = await anyio.open_process(
        system.shell_arguments(command, env.get("PATH")) if isinstance(command, str) else list(command),
        stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
        stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
        cwd=cwd,
        env={**env, "PWD": str(cwd), MARKER: markers},
        **system.own_group(),
    )
    tree.add(process.pid)
    scope = anyio.move_on_after(timeout)
    on_excess = scope.cancel if stop_at_limit else lambda: None
    stdout, stderr = _Output(limit, on_excess), _Output(limit, on_excess)
    code = None
    try:
        with scope:
            async with anyio.create_task_group() as group:
                group.start_soon(stdout.read, process, process.stdout)
                group.start_soon(stderr.read, process, process.stderr)
                group.start_soon(_feed, process, input)
                code = await exit_code(process)
                group.cancel_scope.deadline = (
                    anyio.current_time() + 1
                )  # a background job may never stop printing
    finally:
        with anyio.CancelScope(shield=True):
            if code is None or not keep_background:
                await anyio.to_thread.run_sync(tree.end)
                system.signal_group(process.pid, force=True)
            await release(process)
    return ShellResult(
        exit_code=code, stdout=stdout.text(), stderr=stderr.text(), truncated=bool(stdout.cut or stderr.cut)
    )


async def _feed(process: Process, data: bytes | None) -> None:
    if process.stdin and data is not None:
        try:
            await process.stdin.send(data)
            await process.stdin.aclose()
        except (anyio.BrokenResourceError, OSError):  # the command did not want it
            return
