"""A conversation with the built-in agent, whatever shows it: a task, a terminal, RPC or the dashboard."""

import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

import anyio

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
from hub.runtime.prompt import CODING_AGENT, project_instructions, system_prompt
from hub.runtime.thread import Thread
from hub.runtime.tools.base import Tool
from hub.runtime.tools.mcp import McpServers
from hub.runtime.tools.table import TOOLS
from hub.runtime.tools.workspace import Workspace
from hub.sessions.threads import is_mid_turn, result_of
from hub.store import threads
from schemas.errors import HubError
from schemas.events import Notice, Started, ToolFinished
from schemas.task import PromptPart
from schemas.text import well_formed
from schemas.thread import Compacted, Said, Stopped, ThreadInfo
from schemas.transcript import Entry

if TYPE_CHECKING:
    from hub.runtime.sdk import Client

SHORTEST_KEY = 8


class Conversation:
    """One thing runs at a time: a turn (`send`) or a compaction. `steer` and `abort` work meanwhile."""

    def __init__(
        self, request: AgentRequest, emit: Emit, info: ThreadInfo, client: "Client", mcp: McpServers
    ) -> None:
        self.request = request
        self.emit = emit
        self.client = client
        self.thread = Thread(info, lambda text: mask_environment_secrets(self.hide_keys(text)))
        self.meter = Meter(self)
        self.inbox: list[PromptPart] = []
        """Messages for the model, which it gets before its next step."""
        self.model_override = request.model
        self.persona = CODING_AGENT
        self.own_tools: dict[str, Tool] = dict(TOOLS)
        self.instructions = ""
        self._mcp = mcp
        self._stated_window: int | None = None
        self._warned = set[str]()
        self._running: anyio.CancelScope | None = None
        self._apply(load_settings())

    @property
    def is_busy(self) -> bool:
        return self._running is not None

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

    def abort(self) -> None:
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
            await self._use_model(settings, self.model_override)
        except HubError as error:
            self.warn(f"{error} The last good settings stay in use.")
            settings = self.settings
        await self._mcp.sync(settings.mcp_servers, self)
        self._apply(settings)

    def take_inbox(self) -> None:
        if self.inbox:
            self.thread.append(
                *(Said(author=part.author, text=well_formed(part.text)) for part in self.inbox)
            )
            self.inbox.clear()

    def prompt(self) -> Prompt:
        return Prompt(
            system=self.system_prompt,
            messages=self.thread.messages,
            tools=[tool.spec for tool in self.tools.values()],
            thinking=self.settings.thinking,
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

    def _apply(self, settings: Settings) -> None:
        self.settings = settings
        tokens = (
            get_secret(server.token_env) for server in settings.mcp_servers.values() if server.token_env
        )
        keys = [self.client.key, *tokens, *map(os.environ.get, secret_names(settings))]
        self._keys = {key.strip() for key in keys if key and len(key.strip()) >= SHORTEST_KEY}
        self.workspace = Workspace(self.request, virtual=settings.tools.virtual_paths)
        self.budget = Budget.of(self._stated_window or self.client.window, settings.compaction)
        self.tools = self.own_tools | self._mcp.tools
        self.system_prompt = system_prompt(self)

    def _read_instructions(self) -> None:
        self.instructions = self.hide_keys(
            project_instructions(self.workspace.root, self.budget.instructions, self.warn)
        )
        self.system_prompt = system_prompt(self)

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
        self._read_instructions()
        await self.refresh()


@asynccontextmanager
async def open_conversation(
    request: AgentRequest, emit: Emit, *, is_subagent: bool = False
) -> AsyncIterator[Conversation]:
    """In the thread `request.resume`, or in a new one. It does not send `request.prompt`."""
    choice = choose_model(load_settings(), request.model)
    if request.resume:
        info = threads.find_thread(request.resume)
        info.cwd = str(request.cwd)
    else:
        info = threads.new_thread(request.cwd, origin=_briefed_on(request.prompt), is_subagent=is_subagent)
    with threads.locked(info.id):
        client = await model.connect(choice)
        async with task_group() as group:
            conversation = Conversation(request, emit, info, client, McpServers(group))
            try:
                await conversation._open()
                yield conversation
            finally:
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
