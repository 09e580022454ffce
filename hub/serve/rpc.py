"""`chat --mode rpc`: commands as JSON lines on stdin, events as JSON lines on stdout."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import anyio
from pydantic import ValidationError

from adapters.child import task_group
from hub.runtime.chat import aborted_turn, chat_runner, take_turn
from hub.runtime.conversation import Conversation
from hub.sessions.threads import resolve_thread
from hub.store.threads import list_threads
from hub.tasks.prompts import caller
from hub.tasks.runner import run_task
from schemas.codec import from_data, parse_json, to_json
from schemas.errors import HubError
from schemas.events import Failed, Notice, TurnEnded
from schemas.policy import Approval, Decision
from schemas.rpc import Compact, Decide, PlainCommand, RpcCommand, SendText, StartSession, ThreadsListed
from schemas.task import PromptPart, TaskSpec
from schemas.text import one_line

LINE_LIMIT = 8 * 1024 * 1024
APPROVAL_TIMEOUT = 300.0
COMMANDS: dict[str, type[RpcCommand]] = {
    name: kind for kind in get_args(RpcCommand) for name in get_args(kind.__annotations__["type"])
}


@dataclass
class _Turn:
    """With no `text`, the session's first."""

    text: str | None
    is_aborted: bool = False


_Job = StartSession | _Turn | Compact | PlainCommand


class RpcServer:
    """Steering, decisions, aborts and listings act at once. The other commands take their turn."""

    def __init__(self, spec: TaskSpec, write: Callable[[object], None], stop: threading.Event) -> None:
        self.exit_code = 0
        self._spec = replace(spec, approval_timeout=spec.approval_timeout or APPROVAL_TIMEOUT)
        self._write = write
        self._stop = stop
        self._jobs = deque[_Job]()
        self._wake = asyncio.Event()
        self._input_ended = False
        self._conversation: Conversation | None = None
        self._in_turn = False
        self._waiting: dict[str, asyncio.Future[Decision | None]] = {}

    async def serve(self, lines: AsyncIterator[bytes]) -> None:
        async with task_group() as group:
            group.start_soon(self._read, lines)
            while job := await self._next_job():
                self._jobs.popleft()
                if isinstance(job, StartSession):
                    await self._run_session(job)
                elif not (isinstance(job, _Turn) and job.text is None):
                    self._notice("There is no session. Send session.start first.")
            group.cancel_scope.cancel()
        if self._stop.is_set():
            self.exit_code = 130

    async def _read(self, lines: AsyncIterator[bytes]) -> None:
        async for line in lines:
            try:
                if line.strip():
                    self._take(parse_command(line))
            except HubError as error:
                self._notice(f"{error} {error.failure.recovery}")
            self._wake.set()
        self._input_ended = True
        self._wake.set()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(None)

    def _take(self, command: RpcCommand) -> None:
        match command:
            case StartSession():
                self._jobs += [command, _Turn(None)]
            case SendText(prompt=text) if not text.strip():
                raise HubError("The prompt is empty.", recovery="Give it some text.")
            case SendText(type="session.steer") if self._conversation and self._in_turn:
                self._conversation.steer([PromptPart(caller(), command.prompt)])
            case SendText():
                self._jobs.append(_Turn(command.prompt))
            case Decide():
                self._decide(command)
            case PlainCommand(type="session.abort"):
                self._abort()
            case PlainCommand(type="session.list"):
                self._write(ThreadsListed(threads=list_threads()))
            case _:
                self._jobs.append(command)

    def _abort(self) -> None:
        for job in self._jobs:
            if isinstance(job, _Turn):
                job.is_aborted = True
        if self._conversation:
            self._conversation.abort()

    def _decide(self, command: Decide) -> None:
        waiting = [name for name, answer in self._waiting.items() if not answer.done()]
        chosen = [name for name in waiting if command.id in (None, name)]
        if len(chosen) != 1:
            raise HubError(
                "That decision fits no one waiting call.",
                recovery=f"Waiting: {', '.join(waiting) or 'none'}.",
            )
        if command.decision == "edit" and not command.edited_args:
            raise HubError("An edit has no edited_args.", recovery="Send the arguments to change.")
        self._waiting[chosen[0]].set_result(
            Decision(
                decision=command.decision,
                edited_args=command.edited_args,
                feedback=command.feedback,
                always=command.always,
            )
        )

    async def _ask(self, approval: Approval) -> Decision:
        answer = self._waiting[approval.id] = asyncio.Future[Decision | None]()
        try:
            if self._input_ended or (decision := await answer) is None:
                return Decision(decision="reject", feedback="Nobody is left to approve this.", by="nobody")
            return decision
        finally:
            del self._waiting[approval.id]

    async def _next_job(self) -> _Job | None:
        """It stays in the queue. None once there will be no more."""
        while not (self._jobs or self._input_ended or self._stop.is_set()):
            self._wake.clear()
            with anyio.move_on_after(0.2):  # a signal only sets `stop`
                await self._wake.wait()
        return self._jobs[0] if self._jobs and not self._stop.is_set() else None

    async def _run_session(self, start: StartSession) -> None:
        """A --resume or --from on the command line is for the first session."""
        spec, self._spec = self._spec, replace(self._spec, prompt=[], resume=None)
        prompt = [*spec.prompt, *([PromptPart(caller(), start.prompt)] if start.prompt.strip() else [])]
        try:
            resume = resolve_thread(start.resume, Path(spec.cwd)).id if start.resume else spec.resume
            task = await run_task(
                replace(spec, prompt=prompt, resume=resume),
                on_event=self._write,
                ask=self._ask,
                run=chat_runner(self._drive),
                stop=self._stop,
                owns_process=True,
            )
            self.exit_code = task.exit_code
        except HubError as error:
            self._write(Failed(error=error.failure, at=datetime.now(UTC)))
            self.exit_code = error.failure.exit_code
        finally:
            self._conversation, self._in_turn = None, False

    async def _drive(self, conversation: Conversation) -> str:
        self._conversation = conversation
        last = TurnEnded()
        while (job := await self._next_job()) and not isinstance(job, StartSession):
            self._jobs.popleft()
            if isinstance(job, _Turn):
                last = await self._turn(conversation, job) or last
            elif isinstance(job, PlainCommand):
                self._write(conversation.meter.report())
            elif not await conversation.compact(job.instructions):
                conversation.emit(Notice(text="Nothing was compacted."))
        if self._stop.is_set():
            await anyio.sleep_forever()  # the task is about to be cancelled
        if error := last.error:
            raise HubError(
                error.message, recovery=error.recovery, error_class=error.class_, resets_at=error.resets_at
            )
        return last.result or ""

    async def _turn(self, conversation: Conversation, turn: _Turn) -> TurnEnded | None:
        parts = conversation.request.prompt if turn.text is None else [PromptPart(caller(), turn.text)]
        if not any(part.author != "harness" for part in parts) and not conversation.can_go_on:
            conversation.steer(parts)  # a brief waits for the first message
            return None
        if turn.is_aborted:
            conversation.emit(ended := aborted_turn())
            return ended
        self._in_turn = True
        ended = await take_turn(conversation, parts)
        self._in_turn = False
        return ended

    def _notice(self, text: str) -> None:
        self._write(Notice(text=text, level="warning", at=datetime.now(UTC)))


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


async def _stdin_lines() -> AsyncIterator[bytes]:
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


def serve_stdio(spec: TaskSpec, stop: threading.Event) -> int:
    """Returns the exit code of the last session's task."""
    server = RpcServer(spec, lambda value: print(to_json(value), flush=True), stop)
    anyio.run(lambda: server.serve(_stdin_lines()))
    return server.exit_code
