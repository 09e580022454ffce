"""Run one command with a time limit and an output limit."""

import codecs
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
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
    def __init__(
        self, limit: int, on_excess: Callable[[], None], on_output: Callable[[str], None] | None
    ) -> None:
        self.limit = limit
        self.on_excess = on_excess
        self.kept = bytearray()
        self.cut = 0
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    async def read(self, process: Process, stream: ByteReceiveStream | None, to_the_end: bool) -> None:
        while chunk := await receive(process, stream):
            self._take(chunk)
        if to_the_end and stream:  # of what the process has left running
            with suppress(anyio.BrokenResourceError, OSError):
                async for chunk in stream:
                    self._take(chunk)

    def _take(self, chunk: bytes) -> None:
        if self._on_output:
            self._on_output(self._decoder.decode(chunk))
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
    waits_for_all: bool = False,
    on_start: Callable[[int], None] = lambda pid: None,
    on_output: Callable[[str], None] | None = None,
) -> ShellResult:
    """Run a shell line, or an argument list with no shell. Raises OSError if it cannot start.

    All that it started is ended, unless it finished by itself and `keep_background` is set.
    With `stop_at_limit`, too much output ends it like a timeout.
    With `waits_for_all`, it lasts for as long as anything that it started runs.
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
    on_start(process.pid)
    scope = anyio.move_on_after(timeout)
    on_excess = scope.cancel if stop_at_limit else lambda: None
    stdout, stderr = _Output(limit, on_excess, on_output), _Output(limit, on_excess, on_output)
    code = None
    try:
        with scope:
            async with anyio.create_task_group() as group:
                group.start_soon(stdout.read, process, process.stdout, waits_for_all)
                group.start_soon(stderr.read, process, process.stderr, waits_for_all)
                group.start_soon(_feed, process, input)
                code = await exit_code(process)
                while waits_for_all and await anyio.to_thread.run_sync(tree.has_members):
                    await anyio.sleep(0.5)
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
