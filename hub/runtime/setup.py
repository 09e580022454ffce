"""The settings, role and model that the built-in agent runs with. Each may change between two steps."""

from typing import TYPE_CHECKING, cast

from adapters.protocol import AgentRequest, Emit
from hub.config.providers import choose_model
from hub.config.runtime_settings import Thinking
from hub.config.settings import Settings, load_settings
from hub.runtime import connection
from hub.runtime.budget import Budget
from hub.runtime.roles.catalog import Roles
from hub.runtime.roles.limits import breach
from hub.runtime.roles.role import Role
from hub.runtime.secrets import Secrets
from schemas.errors import HubError
from schemas.events import Notice
from schemas.policy import Decision
from schemas.tools import ToolCall

if TYPE_CHECKING:
    from hub.runtime.sdk.client import Client


class Setup:
    def __init__(self, request: AgentRequest, emit: Emit, role: Role, client: "Client") -> None:
        self.request = request
        self.emit = emit
        self.role = role
        self.client = client
        self.model_override = request.model
        """The model that was chosen for this conversation, over the role's and the settings'."""
        self.secrets = Secrets(request.launch.env)
        self.call_id = ""
        """Of the call that is being decided or run."""
        self._warned = set[str]()
        self._apply(load_settings())
        self.roles = Roles(request.cwd, self.settings)

    @property
    def wanted_model(self) -> str | None:
        """None for the one in the settings."""
        return self.model_override or self.role.model

    @property
    def thinking(self) -> Thinking:
        return cast(Thinking, self.request.effort or self.settings.thinking)

    async def reload(self) -> None:
        """Read the settings and the role again. If they are broken, the last good ones stay."""
        try:
            settings = load_settings()
            self._reload_role(settings)
            await self._use_model(settings, self.wanted_model)
        except HubError as error:
            self.warn(f"{error} The last good settings stay in use.")
            settings = self.settings
        self._apply(settings)

    async def switch_model(self, name: str) -> None:
        await self._use_model(load_settings(), name)
        self.model_override = str(self.client.choice)

    def follow_default_model(self, name: str) -> None:
        """Use the model that was just written to the settings, even if the role names another."""
        self.model_override = name if self.role.model else None

    def shrink_window(self, window: int) -> None:
        self._warn_of_window(window, self.budget.window)
        self.client.window.found = window
        self._apply(self.settings)

    async def ask_for_window(self) -> None:
        window, configured = self.client.window, self.client.choice.settings.context_window
        await window.ask_server(self.emit)
        if configured and window.served and window.served < configured:
            self._warn_of_window(window.served, configured)
        self._apply(self.settings)

    def _warn_of_window(self, real: int, thought: int) -> None:
        self.warn(
            f"{self.client.choice} has a window of {real} tokens, not {thought}. "
            f"Set providers.{self.client.choice.provider}.context_window to that. "
            f"{self.client.window.server_advice}".rstrip()
        )

    async def decide(self, call: ToolCall, *, editable: bool = False, always_ask: bool = False) -> Decision:
        """Judge a call by the role's limits, and then by the task's policy."""
        self.call_id = call.id
        if refusal := breach(self.role, call, self.request.cwd, enforced=self.request.rules):
            return Decision(decision="reject", feedback=refusal, by="policy")
        return await self.request.decide(call, editable=editable, always_ask=always_ask)

    def warn(self, text: str) -> None:
        """The same warning is shown only once in a conversation."""
        if text not in self._warned:
            self._warned.add(text)
            self.emit(Notice(level="warning", text=text))

    def _apply(self, settings: Settings) -> None:
        self.settings = settings
        self.secrets.update(settings, self.client.key)
        self.budget = Budget.of(self.client.window.tokens, settings.compaction)
        self.client.log.labels = {"task": self.request.task_id, "role": self.role.name}

    def _reload_role(self, settings: Settings) -> None:
        self.roles = Roles(self.request.cwd, settings)
        for problem in self.roles.problems:
            self.warn(problem)
        try:
            self.role = self.roles.find(self.role.name)
        except HubError:
            self.warn(f"The role {self.role.name} is broken, gone or untrusted now, so it stays as it was.")

    async def _use_model(self, settings: Settings, wanted: str | None) -> None:
        choice = choose_model(settings, wanted)
        if choice != self.client.choice:
            previous, self.client = self.client, await connection.connect(choice)
            await previous.close()
            if str(choice) != str(previous.choice):
                self.emit(Notice(text=f"The model is now {choice}."))
            await self.ask_for_window()
