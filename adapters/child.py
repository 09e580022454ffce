"""A CLI as a child process that speaks JSON lines, and that is always gone afterwards."""

import logging
import subprocess
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, Process, TaskGroup

from adapters.host import system
from adapters.host.lines import FrameSplitter, LineSplitter
from schemas.codec import parse_json, to_json
from schemas.errors import HubError, sole_exception
from schemas.text import printable

STDERR_KEEP = 16_384

log = logging.getLogger("aahub")
_GONE = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises its error as it is, not wrapped in an exception group."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except BaseExceptionGroup as errors:
        error = sole_exception(errors)
        raise error from error.__cause__


@asynccontextmanager
async def background(job: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `job` beside the block, through the block's shielded clean-up too. Its error ends the block."""
    scope = anyio.CancelScope(shield=True)

    async def shielded() -> None:
        with scope:
            await job()

    async with task_group() as group:
        group.start_soon(shielded)
        try:
            yield
        finally:
            scope.cancel()


@asynccontextmanager
async def serving(read: Callable[[TaskGroup], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `read` in the background. The answers that it starts in its task group end with the block."""
    async with task_group() as answers:
        async with background(lambda: read(answers)):
            yield
        answers.cancel_scope.cancel()


async def receive(process: Process, stream: ByteReceiveStream | None) -> bytes:
    """The next chunk, or nothing once the process is gone, even if its children keep the pipe open."""
    patience = 0.2
    while stream is not None:
        had_exited = process.returncode is not None
        try:
            with anyio.move_on_after(0.05 if had_exited else patience):
                return await stream.receive()
        except _GONE:
            break
        if had_exited:
            break
        patience = 1.0  # each look costs a long-idle worker a wake-up
    return b""


async def exit_code(process: Process) -> int:
    """`Process.wait` would also wait for pipes that the process's children keep open."""
    while process.returncode is None:
        with anyio.move_on_after(0.05):
            await process.wait()
    return process.returncode


class Child:
    def __init__(self, process: Process, label: str) -> None:
        self.process = process
        self.label = label
        self.has_answered = False
        self._splitter = LineSplitter()
        self._lines = deque[bytes]()
        self._stderr = b""
        self._stderr_ended = anyio.Event()
        self._writing = anyio.Lock()

    @property
    def stderr_tail(self) -> str:
        return printable(self._stderr.decode("utf-8", "replace")).strip()

    async def send(self, data: bytes) -> None:
        """A child that is gone is no error here: the end of its output says what happened."""
        async with self._writing:
            with suppress(*_GONE):
                if self.process.stdin:
                    await self.process.stdin.send(data)

    async def send_json(self, message: Any) -> None:
        body = to_json(message).encode()
        is_framed = isinstance(self._splitter, FrameSplitter)
        await self.send(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if is_framed else body + b"\n")

    def use_frames(self) -> None:
        """Messages go both ways after a `Content-Length` header, and not as lines."""
        self._splitter = FrameSplitter()

    async def close_stdin(self) -> None:
        with suppress(*_GONE):
            if self.process.stdin:
                await self.process.stdin.aclose()

    async def read_line(self) -> bytes | None:
        """The next line of stdout that is not empty; None at the end."""
        while not self._lines:
            chunk = await receive(self.process, self.process.stdout)
            if not chunk:
                return self._splitter.finish() or None
            self._lines.extend(self._splitter.feed(chunk))
        return self._lines.popleft()

    async def read_json(self) -> dict[str, Any] | None:
        """The next line of stdout that is a JSON object; None at the end."""
        while (line := await self.read_line()) is not None:
            # What a launcher prints with no newline, such as a terminal's escape code, precedes a message.
            if not line.startswith(b"{") and (not self.has_answered or line.startswith(b"\x1b")):
                line = line[max(line.find(b'{"'), 0) :]
            with suppress(ValueError):
                if line.lstrip().startswith(b"{"):
                    message: dict[str, Any] = parse_json(line)
                    self.has_answered = True
                    return message
            log.debug("%s printed a line of %d bytes that is no JSON object", self.label, len(line))
        return None

    async def wait(self, seconds: float) -> int | None:
        """The exit code, or None if the child still runs after `seconds`."""
        with anyio.move_on_after(seconds):
            await exit_code(self.process)
        return self.process.returncode

    async def crashed(self) -> HubError:
        """The error for a child that ended without an outcome. The hub redacts it."""
        with anyio.move_on_after(1):
            await exit_code(self.process)
            await self._stderr_ended.wait()
        code = self.process.returncode
        how = (
            "closed its output"
            if code is None
            else f"exited {code}"
            if code >= 0
            else f"died of signal {-code}"
        )
        is_unknown = code == 0 and self.has_answered
        guess = " It may speak a protocol that aahub does not recognise." if is_unknown else ""
        return HubError(
            f"{self.label} {how} before it finished.{guess}{self.last_output()}",
            recovery="Try again. If it repeats, check the CLI by itself and run `aahub doctor`.",
            error_class="crashed",
        )

    def last_output(self) -> str:
        """The end of stderr, to follow the sentence of an error."""
        # Whole lines only: half of a secret would not be recognised and redacted.
        lines = [line for line in self.stderr_tail.splitlines()[-12:] if len(line) < 2_000]
        return " Its last output:\n" + "\n".join(lines) if lines else ""

    async def drain_stderr(self) -> None:
        while chunk := await receive(self.process, self.process.stderr):
            self._stderr = (self._stderr + chunk)[-STDERR_KEEP:]
        self._stderr_ended.set()


@asynccontextmanager
async def open_child(
    command: Sequence[str],
    *,
    label: str,
    cwd: Path,
    env: Mapping[str, str],
    on_start: Callable[[int], None] = lambda pid: None,
    ends_with_input: bool = True,
) -> AsyncIterator[Child]:
    """Start a CLI in a group of its own. On the way out it gets end of input, then signals."""
    log.debug("starting %s in %s", list(command), cwd)
    try:
        process = await anyio.open_process(
            list(command), stdin=subprocess.PIPE, cwd=cwd, env={**env, "PWD": str(cwd)}, **system.own_group()
        )
    except OSError as error:
        raise HubError(
            f"{label} could not be started: {error.strerror} ({error.filename}).",
            recovery="Run `aahub agents --refresh` to see what is wrong.",
            error_class="not_installed",
        ) from None
    child = Child(process, label)
    try:
        on_start(process.pid)
        async with background(child.drain_stderr):
            yield child
    finally:
        with anyio.CancelScope(shield=True):
            await _stop(child, patience=0.1 if ends_with_input else 0)


async def _stop(child: Child, patience: float) -> None:
    with anyio.move_on_after(0.1):
        await child.close_stdin()
    if await child.wait(patience) is None:
        system.signal_group(child.process.pid, force=False)
        if await child.wait(0.4) is None:
            system.signal_group(child.process.pid, force=True)
    await release(child.process)


async def release(process: Process) -> None:
    """Kill the process if it still runs, and close its pipes."""
    # `kill` would reap one that has just died. asyncio then warns of an unknown child, and reports 255.
    with anyio.move_on_after(0.5):
        await exit_code(process)
    with suppress(ProcessLookupError):
        if process.returncode is None:
            process.kill()
    with anyio.move_on_after(0.5), suppress(*_GONE):
        await process.aclose()
