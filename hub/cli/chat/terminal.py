"""The interactive chat: read a line, run a command or a turn, and again."""

import asyncio
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import anyio

from adapters.system import STOP_SIGNALS
from hub.cli.approval import ask_on_terminal
from hub.cli.chat.editor import Editor
from hub.cli.chat.screen import Screen
from hub.cli.chat.slash import COMMANDS, run_command
from hub.cli.task_views import print_ending
from hub.runtime.chat import chat_runner, take_turn
from hub.runtime.conversation import Conversation
from hub.tasks.prompts import caller
from hub.tasks.runner import run_task
from hub.tasks.signals import stop_on_signals
from schemas.errors import HubError
from schemas.policy import Approval, Decision
from schemas.task import PromptPart, Task, TaskSpec
from schemas.text import one_line
from schemas.thread import Reply, Said


class TerminalChat:
    """One thread. Afterwards `next_thread` (empty for a new one) or `handoff` says what is to follow."""

    conversation: Conversation

    def __init__(self, stop: threading.Event) -> None:
        self.screen = Screen()
        self.editor = Editor(list(COMMANDS), self._status)
        self.next_thread: str | None = None
        self.handoff: tuple[str, str] | None = None
        self.thread_id: str | None = None
        self._stop = stop
        self._asking = anyio.Lock()
        self._is_leaving = False
        self._answer = ""

    async def run(self, spec: TaskSpec) -> Task:
        run = chat_runner(self._drive)
        try:
            return await run_task(
                spec, on_event=self.screen.show, ask=self._ask, run=run, stop=self._stop, owns_process=True
            )
        finally:
            self.screen.stop_waiting()

    def leave(self, *, next_thread: str | None = None, handoff: tuple[str, str] | None = None) -> None:
        self._is_leaving, self.next_thread, self.handoff = True, next_thread, handoff

    @contextmanager
    def working(self) -> Iterator[None]:
        self.screen.start_waiting()
        try:
            yield
        finally:
            self.screen.stop_waiting()

    async def _drive(self, conversation: Conversation) -> str:
        self.conversation = conversation
        loop = asyncio.get_running_loop()
        outside = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(conversation.abort))
        try:
            self._greet()
            conversation.steer(conversation.request.prompt)
            while not self._is_leaving and (line := await self.editor.read()) is not None:
                try:
                    if line.strip() and not await run_command(self, line):
                        await self._turn([PromptPart(caller(), line.strip())])
                except HubError as error:
                    self.screen.say(f"error: {error}\n{error.failure.recovery}", "red")
        finally:
            signal.signal(signal.SIGINT, outside)
            self.thread_id = conversation.thread.info.id if conversation.thread.steps else None
        return self._answer

    async def _turn(self, parts: Sequence[PromptPart]) -> None:
        with self.working():
            self._answer = (await take_turn(self.conversation, parts)).result or self._answer

    async def _ask(self, approval: Approval) -> Decision:
        async with self._asking:
            self.screen.stop_waiting()
            try:
                decision = await ask_on_terminal(approval)
            except KeyboardInterrupt:
                self.conversation.abort()
                decision = Decision(decision="reject")
                await anyio.sleep(1)  # the abort withdraws this request first
            self.screen.start_waiting()
            return decision

    def _greet(self) -> None:
        conversation, say = self.conversation, self.screen.say
        info, request = conversation.thread.info, conversation.request
        say(f"hub · {conversation.client.choice} · access {request.access} · thread {info.id[:8]}", "bold")
        if info.origin:
            say(f"From {info.origin}.", "dim")
        spoken = [step for step in conversation.thread.steps if isinstance(step, Said | Reply) and step.text]
        for step in spoken[-4:]:
            if isinstance(step, Reply) or step.author == "human":
                say(f"{'  ' if isinstance(step, Reply) else '> '}{one_line(step.text, 200)}", "dim")
        if conversation.can_go_on:
            say('The last turn did not end. Say "go on" to take it up.', "yellow")

    def _status(self) -> str:
        share = self.conversation.meter.used / self.conversation.budget.window
        return f"{share:.0%} of the window used · /help · Ctrl-D leaves"


def chat_on_terminal(spec: TaskSpec) -> tuple[Task, tuple[str, str] | None]:
    """The last thread's task, and the session and agent of a /handoff."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    stop = stop_on_signals()

    async def run() -> tuple[Task, tuple[str, str] | None]:
        current = spec
        while True:
            chat = TerminalChat(stop)
            task = await chat.run(current)
            print_ending(task)
            if chat.next_thread is None or task.error:
                if chat.thread_id and not chat.handoff:
                    chat.screen.say(f"Go on later with: aahub chat --resume {chat.thread_id[:8]}", "dim")
                return task, chat.handoff
            current = replace(spec, prompt=[], resume=chat.next_thread or None)

    try:
        return anyio.run(run)
    finally:  # a handoff's review follows, and must heed Ctrl-C
        for number, handler in handlers.items():
            signal.signal(number, handler)
