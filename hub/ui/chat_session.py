"""The dashboard's chat: one task on the built-in agent, run in a thread with its own event loop.

So loading a model's SDK never stalls the screen, and an open editor never stalls the chat.
"""

import threading
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from adapters.child import task_group
from hub.store import db
from hub.store.tasks import new_task_id
from hub.tasks.approvals import ask_later
from hub.ui.feed import Feed
from hub.ui.text import failure_text
from schemas import events
from schemas.errors import HubError
from schemas.rpc import ContextUse
from schemas.task import LIVE_STATUSES, PromptPart, TaskSpec
from schemas.thread import Reply, Said

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation
    from hub.work.chat import Chat

_TICK = 0.05
_REPLAYED = 40


class ChatSession:
    """Its public methods are for other threads. The task starts with the first message."""

    def __init__(self, cwd: Path) -> None:
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._reset(TaskSpec(prompt=[], cwd=str(cwd)))

    def _reset(self, spec: TaskSpec) -> None:
        self.spec = spec
        self.feed = Feed()
        self.task_id: str | None = None
        self.context: ContextUse | None = None
        self.unsent = deque[list[PromptPart]]()
        """Messages that the conversation has not taken. After a failure they go back to the user."""
        self._is_busy = self._wants_abort = self._wants_compaction = self._is_ending = False
        self._was_replayed = False
        self._children_to_abort = deque[str]()
        self.role: str | None = None

    @property
    def is_open(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def is_in_turn(self) -> bool:
        return self.is_open and bool(self._is_busy or self.unsent)

    @property
    def is_working(self) -> bool:
        children = any(child.status in LIVE_STATUSES for child in self.feed.subagents)
        return self.is_in_turn or (self.is_open and children)

    def send(self, parts: list[PromptPart]) -> None:
        """During a turn it steers."""
        self.unsent.append(parts)
        self.open()

    def abort(self) -> None:
        self._wants_abort = True

    def abort_child(self, handle: str) -> None:
        self._children_to_abort.append(handle)

    def compact(self) -> None:
        self._wants_compaction = True

    def open(self) -> None:
        if not self.is_open:
            self._stop, self._is_ending, self.task_id = threading.Event(), False, new_task_id()
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def end(self) -> None:
        """Blocks until the task has ended. The next message goes on in the same thread, as a new task."""
        if self._thread:
            if self.is_working:
                self._stop.set()
            self._is_ending = True
            self._thread.join(15)

    def start_over(self, spec: TaskSpec) -> None:
        self.end()
        self._reset(spec)
        if spec.prompt:
            self.feed.say("The agent gets the brief with your first message.", "dim")
        if spec.resume:
            self.open()

    def _run(self) -> None:
        try:
            anyio.run(self._run_task)
        except Exception as error:
            self.feed.say(failure_text(error), "red")
        finally:
            self._is_busy, self.feed.subagents = False, []
            self._children_to_abort.clear()
            db.close()

    async def _run_task(self) -> None:
        from hub.work.chat import Chat

        chat = Chat(self.spec, on_event=self._show, ask=ask_later, stop=self._stop, owns_process=False)
        await chat.run(lambda: self._listen(chat), task_id=self.task_id)
        self.spec = chat.spec

    def _show(self, event: events.Event) -> None:
        if not isinstance(event, events.Started | events.Done | events.WorkspaceChanged):
            self.feed.take(event)

    async def _listen(self, chat: "Chat") -> None:
        conversation, measured = chat.conversation, None
        self._replay(conversation)
        conversation.steer(conversation.request.prompt)
        async with task_group() as group:
            while not self._is_ending or self._stop.is_set():
                is_due = self.unsent or self._wants_compaction or conversation.has_news
                self._is_busy = bool(is_due or chat.between_turns.locked())
                try:
                    self._pass_on(conversation)
                except HubError as error:
                    self.feed.say(failure_text(error), "red")
                if self._wants_compaction and not chat.between_turns.locked():
                    group.start_soon(self._compact, chat)
                if measured != (measured := (len(conversation.thread.steps), conversation.status)):
                    self.role, self.context = conversation.status.role, conversation.context_use()
                    self.spec = chat.going_on()
                await anyio.sleep(_TICK)
            group.cancel_scope.cancel()

    def _pass_on(self, conversation: "Conversation") -> None:
        if self._children_to_abort:
            conversation.team.abort(self._children_to_abort.popleft())
        if self._wants_abort and (conversation.is_busy or not self._is_busy):  # else its turn is yet to start
            self._wants_abort = False
            conversation.abort()
        elif self.unsent and not self._wants_compaction:
            self._is_busy, parts = True, self.unsent.popleft()
            self.feed.hear(parts)
            conversation.post(parts)

    async def _compact(self, chat: "Chat") -> None:
        try:
            async with chat.between_turns:
                if not await chat.conversation.compact():
                    self.feed.say("Nothing was compacted.", "dim")
        except HubError as error:
            self.feed.say(failure_text(error), "red")
        finally:
            self._wants_compaction = False

    def _replay(self, conversation: "Conversation") -> None:
        if self._was_replayed:
            return
        self._was_replayed = True
        spoken = [step for step in conversation.thread.steps if isinstance(step, Said | Reply)]
        for step in spoken[-_REPLAYED:]:
            if isinstance(step, Reply) and step.text:
                self.feed.say(step.text, is_markdown=True)
            elif isinstance(step, Said) and step.author in ("human", "delegator"):
                self.feed.hear([PromptPart(step.author, step.text)])
