"""A conversation with the built-in agent, whatever shows it: a task, a terminal, RPC or the dashboard."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

import anyio

from adapters.child import task_group
from adapters.endings import unsupported
from adapters.protocol import AgentRequest, Emit, Outcome
from briefs.tokens import estimate_tokens
from hub.config.runtime_settings import Thinking
from hub.config.secrets import mask_environment_secrets
from hub.config.settings import load_settings
from hub.runtime import connection
from hub.runtime.budget import Budget
from hub.runtime.compaction import CompactionPlan
from hub.runtime.loop import run_turn
from hub.runtime.model import Overflow
from hub.runtime.roles.catalog import primary_role
from hub.runtime.servers import choose_or_offer
from hub.runtime.setup import Setup
from hub.runtime.state import AgentState
from hub.runtime.team.member import Member
from hub.runtime.thread import Thread, last_prompt
from hub.runtime.tools.files import MAX_IMAGE_BYTES
from hub.runtime.undo import beyond_undo
from hub.sessions.threads import is_mid_turn, result_of
from hub.store import threads
from schemas.errors import HubError, usage_error
from schemas.events import Started, ToolFinished
from schemas.ids import BUILT_IN
from schemas.policy import Access
from schemas.task import PromptPart
from schemas.text import well_formed
from schemas.thread import Compacted, Image, Said, Stopped
from schemas.transcript import Entry

if TYPE_CHECKING:
    from schemas.rpc import ContextUse


@dataclass(frozen=True)
class Status:
    role: str
    model: str
    model_override: str | None
    thinking: Thinking
    budget: Budget
    tokens_used: int


class Conversation:
    """One turn (`send`) or compaction runs at a time. `post`, `steer` and `abort` work meanwhile."""

    def __init__(self, agent: AgentState) -> None:
        self.request: Final = agent.setup.request
        self.emit: Final = agent.emit
        self.thread: Final = agent.thread
        self.team: Final = agent.team
        self.commands: Final = agent.commands
        self.edits: Final = agent.edits
        self._agent = agent
        self._running: anyio.CancelScope | None = None

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    @property
    def has_news(self) -> bool:
        """Whether a turn is due, for a message that was posted or a subagent's reply."""
        return self._agent.inbox.has_news

    @property
    def can_go_on(self) -> bool:
        """Whether `send` has work to do even without a message."""
        return bool(self._agent.inbox.parts) or is_mid_turn(self.thread.steps)

    @property
    def status(self) -> Status:
        """Cheap enough for every redraw, which `context_use` is not."""
        setup, used = self._agent.setup, self._agent.meter.used
        model, thinking = str(setup.client.choice), setup.thinking
        return Status(setup.role.name, model, setup.model_override, thinking, setup.budget, used)

    def context_use(self) -> "ContextUse":
        return self._agent.meter.report(self._agent.setup.budget)

    async def send(self, parts: Sequence[PromptPart] = ()) -> str | None:
        """Run a turn to its answer, which is None if it was aborted. A HubError ends only the turn."""
        await self.look_for_room(parts)
        self.steer(parts)
        if not self.can_go_on:
            raise usage_error("There is nothing to answer.", "Give a prompt.")
        self._agent.take_inbox()
        self.edits.begin_turn(last_prompt(self.thread.steps))
        with self._abortable():
            try:
                await self._agent.check_window()
                self._agent.read_instructions()
                return await run_turn(self._agent)
            except HubError as error:
                if isinstance(error, Overflow):
                    error.failure.recovery = self._with_window_advice(error.failure.recovery)
                self._end_early(Stopped(error=error.failure))
                raise
            except anyio.get_cancelled_exc_class():
                self._end_early(Stopped())
                raise
        return None

    async def look_for_room(self, parts: Sequence[PromptPart]) -> None:
        """Before a message is refused as too long: the server may have been restarted with more."""
        try:
            self._check_size(parts)
        except HubError:
            await self._agent.check_window()

    def steer(self, parts: Sequence[PromptPart]) -> None:
        """Add to the running turn, or else to the next one."""
        self._check_size(parts)
        self._agent.inbox.add(*(part for part in parts if part.text.strip()))

    def post(self, parts: Sequence[PromptPart]) -> None:
        """Add to the running turn, or else end `wait_for_news`."""
        self.steer(parts)
        self._agent.inbox.add(is_news=bool(self._agent.inbox.parts))

    async def wait_for_news(self, *, until_idle: bool = False) -> bool:
        """Wait until a turn is due. With `until_idle`, return False once no subagent is at work."""
        while not self.has_news and (self.team.is_working or not until_idle):
            await self._agent.inbox.changed()
        return self.has_news

    def abort(self) -> None:
        """Stop the turn. Its subagents go on."""
        if self._running:
            self._running.cancel()

    def abort_all(self) -> None:
        """Stop the turn and the subagents, and let no waiting message start another turn."""
        self.abort()
        self.team.abort_all()
        self._agent.inbox.dismiss_news()

    async def preview_compaction(self) -> CompactionPlan | None:
        await self.refresh()
        return self._agent.compactor.plan("manual")

    async def compact(self, instructions: str | None = None) -> Compacted | None:
        """None if there was nothing to compact, or it was cancelled."""
        with self._abortable():
            await self.refresh()
            return await self._agent.compactor.compact("manual", instructions)
        return None

    def set_compaction_instructions(self, instructions: str | None) -> None:
        self.thread.info.compaction_instructions = instructions and mask_environment_secrets(instructions)
        if self.thread.steps:
            threads.save_thread(self.thread.info)

    async def switch_model(self, name: str) -> None:
        """For this conversation only."""
        await self._agent.setup.switch_model(name)
        await self.refresh()

    def switch_access(self, access: Access) -> None:
        """From the next call on. The model is told before its next step."""
        self.request.on_access(access)
        self.request.access = access

    def undo(self) -> list[str]:
        """Between turns: take back the latest turn's edits, and tell the model. Returns what was done."""
        turn = self.edits.turns[-1]
        lines = [*self.edits.undo(), *beyond_undo(turn, self.request.cwd)]
        lead = f'[aahub: the user undid your edits for "{turn.request}". Make them again only if asked.]'
        self.thread.append(Said(author="harness", text=well_formed("\n".join([lead, *lines])), is_aside=True))
        return lines

    async def refresh(self) -> None:
        """Read the settings and the role again, as every step does."""
        await self._agent.refresh()

    def save(self) -> None:
        """Store the waiting messages, and the thread even if it is empty, for another task to open."""
        self._agent.take_inbox()
        threads.save_thread(self.thread.info)

    def _check_size(self, parts: Sequence[PromptPart]) -> None:
        """A message that can never fit is not stored, so that it cannot spoil the thread."""
        size = sum(estimate_tokens(part.text) for part in parts)
        room = self._agent.meter.room_under(self._agent.setup.budget.window)
        if parts and size > room:
            raise HubError(
                f"The prompt is about {size:,} tokens; {self.status.model} has room for {max(0, room):,}.",
                recovery=self._with_window_advice(
                    "Put the long part in a file for the agent to read, or use a larger model."
                ),
            )

    def _with_window_advice(self, recovery: str) -> str:
        return f"{recovery} {self._agent.setup.client.window.how_to_enlarge}".rstrip()

    @contextmanager
    def _abortable(self) -> Iterator[None]:
        try:
            with anyio.CancelScope() as self._running:
                yield
        finally:
            self._running = None

    def _end_early(self, stop: Stopped) -> None:
        for result in self.thread.close_open_calls():
            self.emit(ToolFinished(tool_result=result_of(result)))
        self.thread.append(stop)
        self._agent.take_inbox()  # what the user said meanwhile is kept, and starts no turn


@asynccontextmanager
async def open_conversation(
    request: AgentRequest, emit: Emit, *, member: Member | None = None, is_chat: bool = False
) -> AsyncIterator[Conversation]:
    """In the thread `request.resume`, or in a new one. It does not send `request.prompt`."""
    settings = load_settings()
    if request.resume:
        info = threads.find_thread(request.resume)
        info.cwd = str(request.cwd)
    else:
        info = threads.new_thread(request.cwd, origin=_briefed_on(request.prompt), is_subagent=bool(member))
    name = request.role or info.role or (settings.default_role if is_chat else None)
    role = primary_role(name, request.cwd, settings)
    info.role = role.name
    choice = await choose_or_offer(settings, request.model or role.model)
    with threads.locked(info.id):
        setup = Setup(request, emit, role, await connection.connect(choice))
        if member:
            info.title = setup.secrets.hide_keys(f"{member.handle}: {member.row.description}")
        thread = Thread(info, setup.secrets.hide_all)
        async with task_group() as group:
            agent = AgentState(
                setup, thread, group, run_subagent=_run_subagent, member=member, is_chat=is_chat
            )
            try:
                await _start(agent)
                yield Conversation(agent)
            finally:
                await agent.team.close()
                group.cancel_scope.cancel()
                agent.commands.remove_files()
                with anyio.move_on_after(1, shield=True):
                    await setup.client.close()


async def _start(agent: AgentState) -> None:
    agent.inbox.images = _attached_images(agent.setup)
    agent.emit(Started(agent=BUILT_IN, session_id=agent.thread.info.id, model=str(agent.setup.client.choice)))
    for result in agent.thread.close_open_calls():
        if result.outcome == "interrupted":
            agent.setup.warn(f"A call of {result.name} was cut short and may have run. It was not run again.")
    await agent.check_window()
    agent.team.resume()
    agent.read_instructions()
    await agent.refresh()


def _attached_images(setup: Setup) -> list[Image]:
    images, choice = setup.request.images, setup.client.choice
    if images and not setup.client.takes_images:
        raise unsupported(
            f"{choice} is not set to take images.",
            f"If it does, run `aahub config set providers.{choice.provider}.images true`.",
        )
    if any(image.path.stat().st_size > MAX_IMAGE_BYTES for image in images):
        raise unsupported(
            f"The built-in agent takes no image over {MAX_IMAGE_BYTES:,} bytes.", "Crop it, or scale it down."
        )
    return [Image(media_type=image.media_type, base64=image.base64()) for image in images]


async def _run_subagent(member: Member, request: AgentRequest, emit: Emit) -> Outcome:
    async with open_conversation(request, emit, member=member) as conversation:
        return Outcome(result=await conversation.send(request.prompt) or "")


def _briefed_on(parts: Sequence[PromptPart]) -> str | None:
    """The session that a brief among these parts was made from."""
    entries = [Entry(author="harness", text=part.text) for part in parts if part.author == "harness"]
    if not entries:
        return None
    from briefs.carry import earlier_sessions

    return next(iter(earlier_sessions(entries)), None)
