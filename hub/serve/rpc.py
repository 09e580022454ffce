"""`chat --mode rpc`: commands as JSON lines on stdin, events as JSON lines on stdout."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import anyio

from adapters.child import task_group
from hub.policy.subjects import exact_rules
from hub.runtime.conversation import Conversation
from hub.serve.rpc_lines import parse_command, stdin_lines
from hub.sessions.threads import resolve_thread
from hub.store.threads import list_threads
from hub.tasks.prompts import caller
from hub.work.chat import Chat
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.events import Failed, Notice
from schemas.policy import UNATTENDED_APPROVAL_TIMEOUT, Approval, Decision
from schemas.rpc import (
    Answer,
    Compact,
    ContextUse,
    Decide,
    PlainCommand,
    RpcCommand,
    SendText,
    StartSession,
    ThreadsListed,
)
from schemas.task import PromptPart, TaskSpec
from schemas.tools import EDIT_TOOLS


@dataclass
class _Prompt:
    text: str
    is_first: bool = False
    steers: bool = False
    is_aborted: bool = False


_Job = StartSession | _Prompt | Compact | PlainCommand


class RpcServer:
    """Steering, decisions, aborts and listings act at once. The other commands take their turn.

    A task ends when its conversation is idle, and the session's next prompt starts another.
    """

    def __init__(self, spec: TaskSpec, write: Callable[[object], None], stop: threading.Event) -> None:
        self.exit_code = 0
        self._spec = replace(spec, approval_timeout=spec.approval_timeout or UNATTENDED_APPROVAL_TIMEOUT)
        self._write = write
        self._stop = stop
        self._jobs = deque[_Job]()
        self._in_hand: _Job | None = None
        """The job that is being done, so that an abort reaches it while its task is still starting."""
        self._wake = asyncio.Event()
        self._input_ended = False
        self._chat: Chat | None = None
        self._context: ContextUse | None = None
        self._waiting: dict[str, asyncio.Future[Decision | None]] = {}
        self._questions = set[str]()

    async def serve(self, lines: AsyncIterator[bytes]) -> None:
        async with task_group() as group:
            group.start_soon(self._read, lines)
            while job := await self._next_job():
                self._in_hand = self._jobs.popleft()
                await self._do(job)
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
                self._jobs += [command, _Prompt(command.prompt, is_first=True)]
            case SendText(prompt=text) if not text.strip():
                raise HubError("The prompt is empty.", recovery="Give it some text.")
            case SendText(type="session.steer") if self._chat and self._chat.is_in_turn:
                self._chat.conversation.steer([PromptPart(caller(), command.prompt)])
            case SendText():
                self._jobs.append(_Prompt(command.prompt, steers=command.type == "session.steer"))
            case Decide():
                self._decide(command)
            case Answer():
                self._answer(command)
            case PlainCommand(type="session.abort"):
                self._abort()
            case PlainCommand(type="session.list"):
                self._write(ThreadsListed(threads=list_threads()))
            case _:
                self._jobs.append(command)

    def _abort(self) -> None:
        for job in (self._in_hand, *self._jobs):
            if isinstance(job, _Prompt):
                job.is_aborted = True
        if self._chat and self._chat.is_open:
            self._chat.abort_all()

    def _one_waiting(self, among: Iterable[str], named: str | None, problem: str) -> str:
        waiting = [name for name in among if not self._waiting[name].done()]
        chosen = [name for name in waiting if named in (None, name)]
        if len(chosen) != 1:
            raise HubError(problem, recovery=f"Waiting: {', '.join(waiting) or 'none'}.")
        return chosen[0]

    def _answer(self, command: Answer) -> None:
        name = self._one_waiting(
            sorted(self._questions), command.id, "That answer fits no one waiting question."
        )
        if not command.text.strip():
            raise HubError("The answer is empty.", recovery="Give it some text, or reject the question.")
        self._waiting[name].set_result(Decision(decision="approve", answer=command.text))

    def _decide(self, command: Decide) -> None:
        name = self._one_waiting(self._waiting, command.id, "That decision fits no one waiting call.")
        if command.decision == "edit" and not command.edited_args:
            raise HubError("An edit has no edited_args.", recovery="Send the arguments to change.")
        self._waiting[name].set_result(
            Decision(
                decision=command.decision,
                edited_args=command.edited_args,
                feedback=command.feedback,
                always=command.always,
                for_project=command.for_project,
            )
        )

    async def _ask(self, approval: Approval) -> Decision:
        answer = self._waiting[approval.id] = asyncio.Future[Decision | None]()
        if approval.question:
            self._questions.add(approval.id)
        try:
            if self._input_ended or (decision := await answer) is None:
                return Decision(decision="reject", feedback="Nobody is left to approve this.", by="nobody")
            self._keep_if_always(approval, decision)
            return decision
        finally:
            del self._waiting[approval.id]
            self._questions.discard(approval.id)

    def _keep_if_always(self, approval: Approval, decision: Decision) -> None:
        """For the session's later tasks. Only a command or a path can be named exactly by a rule."""
        call = approval.tool_call
        is_own = approval.name is None and (call.name == "execute" or call.name in EDIT_TOOLS)
        if self._chat and is_own and decision.always and decision.decision == "approve":
            self._chat.spec.rules = [*self._chat.spec.rules, *exact_rules(call)]

    async def _next_job(self) -> _Job | None:
        """It stays in the queue. None once there will be no more."""
        while not (self._jobs or self._input_ended or self._stop.is_set()):
            self._wake.clear()
            with anyio.move_on_after(0.2):  # a signal only sets `stop`
                await self._wake.wait()
        return self._jobs[0] if self._jobs and not self._stop.is_set() else None

    async def _do(self, job: _Job) -> None:
        try:
            if isinstance(job, StartSession):
                self._open_session(job)
            elif self._chat is None:
                if not (isinstance(job, _Prompt) and job.is_first):
                    self._notice("There is no session. Send session.start first.")
            elif not isinstance(job, PlainCommand):
                await self._run_task(self._chat, job)
            elif self._context:
                self._write(self._context)
            else:
                self._notice("The session has no context yet.")
        except HubError as error:
            self._write(Failed(error=error.failure, at=datetime.now(UTC)))
            self.exit_code = error.failure.exit_code

    def _open_session(self, start: StartSession) -> None:
        """A --resume or --from on the command line is for the first session."""
        spec, self._spec = self._spec, replace(self._spec, prompt=[], images=[], resume=None, record=None)
        self._chat = self._context = None
        resume = resolve_thread(start.resume, Path(spec.cwd)).id if start.resume else spec.resume
        spec = replace(spec, resume=resume)
        self._chat = Chat(
            spec,
            on_event=self._write,
            ask=self._ask,
            stop=self._stop,
            owns_process=True,
            questions=start.questions,
        )

    async def _run_task(self, chat: Chat, job: _Prompt | Compact) -> None:
        spec = chat.spec
        if isinstance(job, _Prompt) and job.text.strip():
            spec = replace(spec, prompt=[*spec.prompt, PromptPart(caller(), job.text)])
        elif isinstance(job, Compact) or not spec.resume:  # there will be no work to judge
            spec = replace(spec, check=None, schema=None, retries=0)
        self.exit_code = (await chat.run(lambda: self._listen(chat, job), spec=spec)).exit_code

    async def _listen(self, chat: Chat, first: _Prompt | Compact) -> None:
        """Until the conversation is idle. The task ends as its last turn did."""
        conversation = chat.conversation
        try:
            async with chat.between_turns:
                await self._work(chat, first, [*conversation.request.prompt, *self._early_steering(first)])
            while await self._work_while_due(chat):
                await self._next_change(conversation)
            conversation.save()
        finally:
            self._context = conversation.context_use()
        if error := chat.last_turn.error:
            raise HubError.of(error)

    async def _work_while_due(self, chat: Chat) -> bool:
        """Do the commands that wait, for as long as subagents keep the task open. False once none does."""
        async with chat.between_turns:
            while chat.conversation.has_news or chat.conversation.team.is_working:
                if not self._jobs or isinstance(job := self._jobs[0], StartSession):
                    return True
                self._jobs.popleft()
                await self._work(
                    chat, job, [PromptPart(caller(), job.text)] if isinstance(job, _Prompt) else []
                )
        return False

    def _early_steering(self, first: _Prompt | Compact) -> Iterator[PromptPart]:
        """What came while the turn's task was starting."""
        if isinstance(first, _Prompt) and first.text.strip() and not first.is_aborted:
            while self._jobs and isinstance(job := self._jobs[0], _Prompt) and job.steers:
                self._jobs.popleft()
                yield PromptPart(caller(), job.text)

    async def _next_change(self, conversation: Conversation) -> None:
        """A command has come, a child has news, or the last child has ended."""

        async def watch() -> None:
            await conversation.wait_for_news(until_idle=True)
            self._wake.set()

        self._wake.clear()
        async with task_group() as group:
            group.start_soon(watch)
            await self._wake.wait()
            group.cancel_scope.cancel()

    async def _work(self, chat: Chat, job: _Prompt | Compact | PlainCommand, parts: list[PromptPart]) -> None:
        conversation = chat.conversation
        if isinstance(job, PlainCommand):
            self._write(conversation.context_use())
        elif isinstance(job, Compact):
            if not await conversation.compact(job.instructions):
                conversation.emit(Notice(text="Nothing was compacted."))
        elif all(part.author == "harness" for part in parts) and not conversation.can_go_on:
            conversation.steer(parts)  # a brief waits for the first message
        elif job.is_aborted:
            chat.end_turn(None)
        else:
            await chat.take_turn(parts)

    def _notice(self, text: str) -> None:
        self._write(Notice(text=text, level="warning", at=datetime.now(UTC)))


def serve_stdio(spec: TaskSpec, stop: threading.Event) -> int:
    """Returns the exit code of the last task."""
    server = RpcServer(spec, lambda value: print(to_json(value), flush=True), stop)
    anyio.run(lambda: server.serve(stdin_lines()))
    return server.exit_code
