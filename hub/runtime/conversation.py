"""A conversation with the built-in agent, whatever shows it: a task, a terminal, RPC or the dashboard."""

import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from adapters.child import task_group
from adapters.protocol import AgentRequest, Emit
from briefs.tokens import estimate_tokens
from hub.config.providers import choose_model, secret_names
from hub.config.secrets import MASK, get_secret, mask_environment_secrets
from hub.config.settings import Settings, load_settings
from hub.runtime import compaction, model
from hub.runtime.budget import Budget, Meter
from hub.runtime.loop import run_turn
from hub.runtime.model import Prompt
from hub.runtime.prompt import project_instructions, system_prompt
from hub.runtime.roles.catalog import Roles, primary_role
from hub.runtime.roles.limits import breach, has_mcp_tools
from hub.runtime.roles.role import Role
from hub.runtime.team.briefing import current_diff
from hub.runtime.team.reports import held_back
from hub.runtime.team.roster import Roster
from hub.runtime.team.team import Team
from hub.runtime.thread import Thread
from hub.runtime.tools.mcp import McpServers
from hub.runtime.tools.table import tools_of
from hub.runtime.tools.workspace import Workspace
from hub.sessions.threads import is_mid_turn, result_of
from hub.store import threads
from schemas.errors import HubError
from schemas.events import Notice, Started, ToolFinished
from schemas.policy import Decision
from schemas.task import PromptPart
from schemas.text import well_formed
from schemas.thread import Compacted, Said, Stopped, ThreadInfo
from schemas.tools import ToolCall
from schemas.transcript import Entry

if TYPE_CHECKING:
    from hub.runtime.sdk.client import Client

SHORTEST_KEY = 8


class Conversation:
    """One turn (`send`) or compaction runs at a time. `post`, `steer` and `abort` work meanwhile."""

    def __init__(
        self,
        request: AgentRequest,
        emit: Emit,
        info: ThreadInfo,
        role: Role,
        client: "Client",
        group: TaskGroup,
    ) -> None:
        self.request = request
        self.is_chat = False
        self.emit = emit
        self.client = client
        self.thread = Thread(info, self.hide_secrets)
        self.meter = Meter(self)
        self.inbox: list[PromptPart] = []
        """Messages for the model, which it gets before its next step."""
        self.model_override = request.model
        self.role = role
        self.team = Team(self, group)
        self.before_step: Callable[[], None] = lambda: None
        self.has_news = False
        """Whether something in the inbox should start a turn."""
        self.instructions = ""
        self._changed = anyio.Event()
        self._mcp = McpServers(group)
        self._stated_window: int | None = None
        self._warned = set[str]()
        self._running: anyio.CancelScope | None = None
        self.roster = Roster(role, Roles(request.cwd, settings := load_settings()), settings)
        self._apply(settings)

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    @property
    def wanted_model(self) -> str | None:
        """None for the one in the settings."""
        return self.model_override or self.role.model

    @property
    def can_go_on(self) -> bool:
        """Whether `send` has work to do even without a message."""
        return bool(self.inbox) or is_mid_turn(self.thread.steps)

    async def send(self, parts: Sequence[PromptPart] = ()) -> str | None:
        """Run a turn to its answer, which is None if it was aborted. A HubError ends only the turn."""
        self.steer(parts)
        if not self.can_go_on:
            raise HubError("There is nothing to answer.", recovery="Give a prompt.", error_class="usage")
        self.take_inbox()
        with self._abortable():
            try:
                self._read_instructions()
                return await run_turn(self)
            except HubError as error:
                self._end_early(Stopped(error=error.failure))
                raise
            except anyio.get_cancelled_exc_class():
                self._end_early(Stopped())
                raise
        return None

    def steer(self, parts: Sequence[PromptPart]) -> None:
        """Add to the running turn, or else to the next one."""
        self._check_size(parts)
        self.inbox += [part for part in parts if part.text.strip()]

    def post(self, parts: Sequence[PromptPart]) -> None:
        """Add to the running turn, or else end `wait_for_news`."""
        self.steer(parts)
        self.signal(has_news=bool(self.inbox))

    def signal(self, *, has_news: bool = False) -> None:
        """Have whatever waits on this conversation look again."""
        self.has_news |= has_news
        self._changed.set()
        self._changed = anyio.Event()

    async def wait_for_news(self, *, until_idle: bool = False) -> bool:
        """Wait until a turn is due. False if, with `until_idle`, no child is left to bring one."""
        while not self.has_news and (self.team.is_working or not until_idle):
            await self._changed.wait()
        return self.has_news

    async def decide(self, call: ToolCall, *, editable: bool = False, always_ask: bool = False) -> Decision:
        """By the role's limits, and then by the task's policy."""
        if refusal := breach(self.role, call, self.request.cwd, enforced=self.request.rules):
            return Decision(decision="reject", feedback=refusal, by="policy")
        return await self.request.decide(call, editable=editable, always_ask=always_ask)

    def abort(self) -> None:
        """Stop the turn. What it has spawned goes on."""
        if self._running:
            self._running.cancel()

    async def compact(self, instructions: str | None = None) -> Compacted | None:
        """None if there was nothing to compact, or it was cancelled."""
        with self._abortable():
            await self.refresh()
            return await compaction.compact(self, "manual", instructions)
        return None

    def set_compaction_instructions(self, instructions: str | None) -> None:
        self.thread.info.compaction_instructions = instructions and mask_environment_secrets(instructions)
        if self.thread.steps:
            threads.save_thread(self.thread.info)

    async def switch_model(self, name: str) -> None:
        """For this conversation only."""
        await self._use_model(load_settings(), name)
        self.model_override = str(self.client.choice)
        await self.refresh()

    async def refresh(self) -> None:
        """Take up the settings as they are now. Broken ones are not taken."""
        try:
            settings = load_settings()
            self._take_role(settings)
            await self._use_model(settings, self.wanted_model)
        except HubError as error:
            self.warn(f"{error} The last good settings stay in use.")
            settings = self.settings
        await self._mcp.sync(settings.mcp_servers if has_mcp_tools(self.role) else {}, self)
        self._apply(settings)

    def take_inbox(self) -> None:
        self.has_news = False
        later = held_back(self.inbox, self.thread.steps, self.budget.reports)
        if taken := [part for part in self.inbox if part not in later]:
            self.thread.append(*(Said(author=part.author, text=well_formed(part.text)) for part in taken))
            self.inbox = later

    def prompt(self) -> Prompt:
        return Prompt(
            system=self.system_prompt,
            messages=[*self.thread.messages, *self.team.snapshot()],
            tools=[tool.spec for tool in self.tools.values()],
            thinking=self.settings.thinking,
            max_tokens=self.role.max_tokens,
            sampling=self.role,
        )

    def learn_window(self, window: int | None) -> None:
        if window and window < self.budget.window:
            self.warn(
                f"{self.client.choice} has a window of {window} tokens, not {self.budget.window}. "
                f"Set providers.{self.client.choice.provider}.context_window to that."
            )
            self._stated_window = window
            self._apply(self.settings)
            self._read_instructions()

    def warn(self, text: str) -> None:
        """Once a conversation."""
        if text not in self._warned:
            self._warned.add(text)
            self.emit(Notice(level="warning", text=text))

    def child_environment(self) -> dict[str, str]:
        """For commands and hooks: with no provider's key, under whatever name."""
        hidden = {name.upper() for name in secret_names(self.settings)}
        return {
            name: value
            for name, value in self.request.launch.env.items()
            if name.upper() not in hidden and value.strip() not in self._keys
        }

    def hide_keys(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def hide_secrets(self, text: str) -> str:
        """The providers' keys, and any other of this environment's."""
        return mask_environment_secrets(self.hide_keys(text))

    def _apply(self, settings: Settings) -> None:
        self.settings = settings
        tokens = (
            get_secret(server.token_env) for server in settings.mcp_servers.values() if server.token_env
        )
        keys = [self.client.key, *tokens, *map(os.environ.get, secret_names(settings))]
        self._keys = {key.strip() for key in keys if key and len(key.strip()) >= SHORTEST_KEY}
        self.workspace = Workspace(self.request, virtual=settings.tools.virtual_paths)
        self.budget = Budget.of(self._stated_window or self.client.window, settings.compaction)
        self.tools = tools_of(self, self._mcp.tools)
        self.client.log.labels = {"task": self.request.task_id, "role": self.role.name}
        self.system_prompt = system_prompt(self)

    def _read_instructions(self) -> None:
        root, tokens = self.workspace.root, self.budget.instructions
        sections = [project_instructions(root, tokens, self.warn)] if self.role.agents_md else []
        if self.role.diff and not self.thread.info.is_subagent:  # a child has it in its prompt
            sections.append(current_diff(root, self.request.rules, tokens))
        self.instructions = self.hide_keys("\n\n".join(sections))
        self.system_prompt = system_prompt(self)

    def _take_role(self, settings: Settings) -> None:
        roles = Roles(self.request.cwd, settings)
        for problem in roles.problems:
            self.warn(problem)
        try:
            self.role = roles.find(self.role.name)
        except HubError:
            self.warn(f"The role {self.role.name} is broken, gone or untrusted now, so it stays as it was.")
        self.roster = Roster(self.role, roles, settings)

    async def _use_model(self, settings: Settings, wanted: str | None) -> None:
        choice = choose_model(settings, wanted)
        if choice != self.client.choice:
            previous, self.client = self.client, await model.connect(choice)
            self._stated_window = None
            self.meter.reset()
            await previous.close()
            if str(choice) != str(previous.choice):
                self.emit(Notice(text=f"The model is now {choice}."))

    def _check_size(self, parts: Sequence[PromptPart]) -> None:
        """A message that can never fit is not stored, so that it cannot spoil the thread."""
        size, room = (
            sum(estimate_tokens(part.text) for part in parts),
            self.meter.room_under(self.budget.window),
        )
        if parts and size > room:
            raise HubError(
                f"The prompt is about {size:,} tokens; {self.client.choice} has room for {max(0, room):,}.",
                recovery="Put the long part in a file for the agent to read, or use a larger model.",
            )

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
        self.take_inbox()  # what the user said meanwhile is kept, and starts no turn

    async def _open(self) -> None:
        self.emit(Started(agent="hub", session_id=self.thread.info.id, model=str(self.client.choice)))
        for result in self.thread.close_open_calls():
            if result.outcome == "interrupted":
                self.warn(f"A call of {result.name} was cut short and may have run. It was not run again.")
        self.team.take_up()
        self._read_instructions()
        await self.refresh()


@asynccontextmanager
async def open_conversation(
    request: AgentRequest, emit: Emit, *, is_subagent: bool = False, is_chat: bool = False
) -> AsyncIterator[Conversation]:
    """In the thread `request.resume`, or in a new one. It does not send `request.prompt`."""
    settings = load_settings()
    if request.resume:
        info = threads.find_thread(request.resume)
        info.cwd = str(request.cwd)
    else:
        info = threads.new_thread(request.cwd, origin=_briefed_on(request.prompt), is_subagent=is_subagent)
    name = request.role or info.role or (settings.default_role if is_chat else None)
    role = primary_role(name, request.cwd, settings)
    info.role = role.name
    choice = choose_model(settings, request.model or role.model)
    with threads.locked(info.id):
        client = await model.connect(choice)
        async with task_group() as group:
            conversation = Conversation(request, emit, info, role, client, group)
            conversation.is_chat = is_chat
            try:
                await conversation._open()
                yield conversation
            finally:
                await conversation.team.close()
                group.cancel_scope.cancel()
                with anyio.move_on_after(1, shield=True):
                    await conversation.client.close()


def _briefed_on(parts: Sequence[PromptPart]) -> str | None:
    """The session that a brief among these parts was made from."""
    entries = [Entry(author="harness", text=part.text) for part in parts if part.author == "harness"]
    if not entries:
        return None
    from briefs.carry import earlier_sessions

    return next(iter(earlier_sessions(entries)), None)
