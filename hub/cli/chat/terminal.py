"""The interactive chat: the user types at any time, and turns run beside that."""

import asyncio
import signal
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import anyio

from adapters.child import task_group
from adapters.host.system import STOP_SIGNALS
from hub.cli.approval import ask_on_terminal
from hub.cli.chat.completion import ChatCompleter
from hub.cli.chat.editor import DismissedError, Editor
from hub.cli.chat.screen import Screen
from hub.cli.chat.slash import run_command, runs_at_once
from hub.cli.output import has_terminal
from hub.cli.task_views import print_ending
from hub.runtime.conversation import Conversation
from hub.runtime.roles.role import DEFAULT
from hub.tasks.prompts import caller
from hub.tasks.signals import stop_on_signals
from hub.work.chat import Chat
from schemas.errors import HubError
from schemas.events import Event, TurnEnded
from schemas.ids import BUILT_IN
from schemas.policy import Access, Approval, Decision
from schemas.task import PromptPart, Task, TaskSpec
from schemas.text import one_line
from schemas.thread import Reply, Said

REDRAW_SECONDS = 0.1


class TerminalChat:
    """Once a task has ended, `next_thread` (empty for a new one) or `handoff` says what is to follow."""

    def __init__(self, spec: TaskSpec, stop: threading.Event) -> None:
        self.chat = Chat(spec, on_event=self._show, ask=self._ask, stop=stop, owns_process=True)
        self.screen = Screen(lambda: self.editor.clear(), self.chat)
        completer = ChatCompleter(lambda: self.conversation.request.cwd)
        self.editor: Editor = Editor(completer, status=self._status, above=self.screen.moving_part)
        self.next_thread: str | None = None
        self.handoff: tuple[str, str] | None = None
        self._stop = stop
        self._asking = anyio.Lock()
        self._is_leaving = False
        self._typed_ahead = deque[str]()
        """Lines that came while a command waited for the turn. They are taken after it, in order."""

    @property
    def conversation(self) -> Conversation:
        return self.chat.conversation

    async def run(self) -> Task:
        """A task for each thread that the user opens. Returns the last."""
        while True:
            self._is_leaving, self.next_thread = False, None
            print_ending(task := await self.chat.run(self._listen))
            if self.next_thread is None or task.error:
                break
            self.screen.live_subagents = []
            self.chat.switch_thread(self.next_thread or None)
        for line in self._typed_ahead:
            self.screen.say(f"Not sent: {line}", "yellow")
        if (thread_id := self.chat.spec.resume) and task.started_at and not self.handoff:
            self.screen.say(f"Go on later with: aahub chat --resume {thread_id[:8]}", "dim")
        return task

    def leave(self, *, next_thread: str | None = None, handoff: tuple[str, str] | None = None) -> None:
        self._is_leaving, self.next_thread, self.handoff = True, next_thread, handoff

    async def confirm(self, question: str, *, at_end_of_input: bool = False) -> bool:
        async with self._questioning():
            return await self.editor.confirm(question, at_end_of_input=at_end_of_input)

    def switch_access(self, access: Access) -> None:
        self.chat.switch_access(access)

    @asynccontextmanager
    async def after_the_turn(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            async with task_group() as group:
                if self.chat.is_in_turn:
                    self.screen.say("Waiting for the turn to end. Ctrl-C stops it.", "dim")
                    group.start_soon(self._read_ahead)
                await held.enter_async_context(self.chat.between_turns)
                group.cancel_scope.cancel()
            yield

    def _show(self, event: Event) -> None:
        self.screen.show(event)
        if isinstance(event, TurnEnded):
            self.editor.clear()

    async def _listen(self) -> None:
        conversation = self.conversation
        loop = asyncio.get_running_loop()
        outside = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(conversation.abort))
        try:
            self._greet()
            conversation.steer(conversation.request.prompt)
            async with task_group() as group:
                group.start_soon(self._animate)
                while not (self._is_leaving and await self._may_leave()):
                    await self._take_line()
                group.cancel_scope.cancel()
        finally:
            signal.signal(signal.SIGINT, outside)

    async def _take_line(self) -> None:
        with self._showing_errors():
            line = self._typed_ahead.popleft() if self._typed_ahead else await self.editor.read()
            if line is None:
                await self._stop_if_hung_up()
                self.leave()
            elif line.strip():
                await self._act_on(line)

    async def _read_ahead(self) -> None:
        """With no editor open, the next request for approval would discard what is typed."""
        while True:
            with self._showing_errors():
                if (line := await self.editor.read()) is None:
                    await self._stop_if_hung_up()
                    self._typed_ahead += ["/exit"] * (not self._is_leaving)
                elif runs_at_once(line):
                    await self._act_on(line)
                elif line.strip():
                    self._typed_ahead.append(line)
                    self.screen.say(f"After that: {one_line(line)}", "dim")

    async def _act_on(self, line: str) -> None:
        self.screen.say("> " + line.replace("\n", "\n  "), "bold")
        if not await run_command(self, line):
            parts = [PromptPart(caller(), line.strip())]
            await self.conversation.look_for_room(parts)
            self.conversation.post(parts)
            await anyio.sleep(0.01)  # its turn starts before a line that was typed ahead

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except DismissedError:
            if self.conversation.team.is_working and not self.conversation.is_busy:
                self.screen.say("The subagents go on. /abort all stops them.", "dim")
            self.conversation.abort()
        except HubError as error:
            self.screen.say(f"error: {error}\n{error.failure.recovery}", "red")

    async def _animate(self) -> None:
        was_moving = False
        while True:
            await self._stop_if_hung_up()
            is_moving = self.chat.is_in_turn or bool(self.screen.live_subagents)
            if is_moving or was_moving:
                self.editor.redraw()
            was_moving = is_moving
            await anyio.sleep(REDRAW_SECONDS)

    async def _may_leave(self) -> bool:
        async with self.after_the_turn():
            question = "Subagents are still at work. Abort them and leave?"
            if self.conversation.team.is_working and not await self.confirm(question, at_end_of_input=True):
                self._is_leaving, self.next_thread, self.handoff = False, None, None
        return self._is_leaving

    @asynccontextmanager
    async def _questioning(self) -> AsyncIterator[None]:
        async with self._asking, self.editor.lent():
            with self.screen.holding():
                yield

    async def _ask(self, approval: Approval) -> Decision:
        async with self._questioning():
            try:
                return await ask_on_terminal(approval)
            except (KeyboardInterrupt, EOFError):
                await self._stop_if_hung_up()
                self.conversation.abort()
                if approval.name is None:
                    await anyio.sleep(1)  # the abort withdraws this request first
                return Decision(decision="reject")

    async def _stop_if_hung_up(self) -> None:
        """A terminal that has gone looks like Ctrl-D, which the user did not press."""
        if not has_terminal():
            self._stop.set()
            await anyio.sleep_forever()

    def _greet(self) -> None:
        conversation, say = self.conversation, self.screen.say
        info, request, status = conversation.thread.info, conversation.request, conversation.status
        who = BUILT_IN if status.role == DEFAULT else f"hub as {status.role}"
        say(f"{who} · {status.model} · access {request.access} · thread {info.id[:8]}", "bold")
        if info.origin:
            say(f"From {info.origin}.", "dim")
        spoken = [step for step in conversation.thread.steps if isinstance(step, Said | Reply) and step.text]
        for step in spoken[-4:]:
            if isinstance(step, Reply) or step.author == "human":
                say(f"{'  ' if isinstance(step, Reply) else '> '}{one_line(step.text, 200)}", "dim")
        if conversation.can_go_on:
            say('The last turn did not end. Say "go on" to take it up.', "yellow")

    def _status(self) -> str:
        if self.chat.is_in_turn:
            is_queued = self.chat.between_turns.statistics().tasks_waiting
            return "a message now waits for the turn to end" if is_queued else "a message now joins the turn"
        status = self.conversation.status
        return f"{status.tokens_used / status.budget.window:.0%} of the window used · /help · Ctrl-D leaves"


def chat_on_terminal(spec: TaskSpec) -> tuple[Task, tuple[str, str] | None]:
    """The last thread's task, and the session and agent of a /handoff."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    stop = stop_on_signals()

    async def run() -> tuple[Task, tuple[str, str] | None]:
        terminal = TerminalChat(spec, stop)
        return await terminal.run(), terminal.handoff

    try:
        return anyio.run(run)
    finally:  # a handoff's review follows, and must heed Ctrl-C
        for number, handler in handlers.items():
            signal.signal(number, handler)
