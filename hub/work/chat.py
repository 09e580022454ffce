"""Drive a chat with the built-in agent. A front end only listens to its user and shows events."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

import anyio

from adapters.child import background
from adapters.protocol import AgentRequest, Emit, Outcome, Run
from hub.runtime import agent
from hub.runtime.conversation import Conversation, open_conversation
from hub.runtime.prompt import ACCESS_MEANINGS
from hub.store import tasks, threads
from hub.tasks.approvals import Ask
from hub.tasks.ceiling import current_ceiling
from hub.tasks.runner import run_task
from schemas.errors import Failure, HubError
from schemas.events import Notice, TurnEnded
from schemas.ids import BUILT_IN
from schemas.policy import Access, lower_access
from schemas.task import PromptPart, Task, TaskSpec


class Chat:
    """One thread, over as many tasks as it takes. `spec` is what the next of them starts from."""

    conversation: Conversation
    """That of the running task, or else of the last one."""

    def __init__(
        self,
        spec: TaskSpec,
        *,
        on_event: Emit,
        ask: Ask,
        stop: threading.Event,
        owns_process: bool,
        questions: bool = True,
    ) -> None:
        self.spec = replace(spec, agent=BUILT_IN, kind="chat")
        self.between_turns = anyio.Lock()
        self.is_open = self.is_in_turn = False
        self.last_turn = TurnEnded()
        self._answer = ""
        self._questions = questions
        self._on_event, self._ask, self._stop, self._owns_process = on_event, ask, stop, owns_process

    async def run(
        self,
        listen: Callable[[], Awaitable[None]],
        *,
        spec: TaskSpec | None = None,
        task_id: str | None = None,
    ) -> Task:
        """One task, until `listen` returns. Meanwhile a posted message or a subagent's reply gets a turn."""

        async def hold(conversation: Conversation) -> str:
            self.conversation, self.is_open = conversation, True
            self.last_turn, self._answer = TurnEnded(), ""
            try:
                async with background(self._answer_news):
                    await listen()
            finally:
                self.is_open = False
                self.spec = self.going_on()
            return self._answer

        spec = replace(spec or self.spec)
        if spec.previous and tasks.get(spec.previous) is None:  # pruned while the chat was idle
            spec.previous = None
        task = await run_task(
            spec,
            on_event=self._on_event,
            ask=self._ask,
            questions=self._questions,
            run=chat_runner(hold),
            stop=self._stop,
            owns_process=self._owns_process,
            task_id=task_id,
        )
        self.spec.previous = task.id  # which keeps it in the same worktree
        return task

    def going_on(self) -> TaskSpec:
        """The spec that goes on in this thread. Until that is stored, its first prompt is still due."""
        spec, thread = (
            replace(self.spec, model=self.conversation.status.model_override),
            self.conversation.thread,
        )
        is_stored = thread.steps or threads.list_threads(thread.info.id)
        return replace(spec, prompt=[], images=[], resume=thread.info.id) if is_stored else spec

    def switch_thread(self, thread_id: str | None) -> None:
        """The next task opens that thread, which has its own role and record, or a new one."""
        role = None if thread_id else self.conversation.status.role
        self.spec = replace(self.spec, prompt=[], images=[], resume=thread_id, role=role, record=None)

    def switch_access(self, access: Access) -> None:
        """For the rest of the chat, also in the running turn."""
        conversation, highest = self.conversation, current_ceiling().access
        if lower_access(access, highest) != access:
            raise HubError(
                f"The task that started this chat has only `{highest}` access.",
                recovery="Start the chat from your own terminal.",
                error_class="denied",
            )
        present = conversation.request.access
        if conversation.team.is_working and lower_access(access, present) != present:
            raise HubError(
                f"Subagents are at work, and would keep `{present}` access.",
                recovery="Wait for them, or stop them with /abort all.",
            )
        conversation.switch_access(access)
        self.spec.access = access
        conversation.emit(Notice(text=f"Access is now {access}: {ACCESS_MEANINGS[access]}."))

    async def take_turn(self, parts: Sequence[PromptPart] = ()) -> None:
        """Call it with `between_turns` held. A turn that fails or is aborted does not end the chat."""
        self.is_in_turn = True
        try:
            answer = await self.conversation.send(parts)
            ended = None if answer is None else TurnEnded(result=answer)
        except HubError as error:
            ended = TurnEnded(error=error.failure)
        finally:
            self.is_in_turn = False
        self.end_turn(ended)

    def end_turn(self, ended: TurnEnded | None) -> None:
        """None is a turn that was aborted."""
        self.last_turn = ended or _aborted()
        self._answer = self.last_turn.result or self._answer
        self.conversation.emit(self.last_turn)

    def abort_all(self) -> None:
        """Stop the turn and the subagents. The chat then counts as stopped, until another turn ends."""
        self.conversation.abort_all()
        self.last_turn = _aborted()

    async def _answer_news(self) -> None:
        while await self.conversation.wait_for_news():
            async with self.between_turns:
                if self.conversation.has_news:
                    await self.take_turn()


def chat_runner(drive: Callable[[Conversation], Awaitable[str]]) -> Run:
    """For `run_task`. `drive` holds the chat to its end, and returns the last answer."""
    has_ended = False

    async def run(request: AgentRequest, emit: Emit) -> Outcome:
        nonlocal has_ended
        if has_ended:  # the task's check failed, and is sent back to the agent
            return await agent.run(request, emit)
        has_ended = True
        async with open_conversation(request, emit, is_chat=True) as conversation:
            return Outcome(result=await drive(conversation), answer_is_due=False)

    return run


def _aborted() -> TurnEnded:
    return TurnEnded(error=Failure("cancelled", "The turn was stopped.", "Send a message to go on."))
