"""Whom an agent may start: roles, and the CLIs that are installed."""

from dataclasses import dataclass

from adapters.registry import Adapter
from hub.agents.catalog import all_adapters, find_adapter, is_installed
from hub.config.settings import Settings
from hub.runtime.roles.catalog import Roles
from hub.runtime.roles.role import DEFAULT, Role
from schemas.errors import HubError, usage_error
from schemas.ids import BUILT_IN
from schemas.text import one_line


@dataclass(frozen=True)
class Recruit:
    """`name` is the role's, or else the CLI's. `agent` is where it runs."""

    name: str
    agent: str
    role: Role | None

    @property
    def is_built_in(self) -> bool:
        return self.agent == BUILT_IN


class Roster:
    def __init__(self, leader: Role, roles: Roles, settings: Settings) -> None:
        self._leader = leader
        self._roles = roles
        self._settings = settings

    @property
    def roles(self) -> list[Role]:
        workers = (role for role in self._roles.usable if role.name != DEFAULT and not _only_leads(role))
        return [role for role in workers if self._allows(role.name)]

    @property
    def clis(self) -> list[str]:
        others = (adapter for adapter in all_adapters() if adapter.id != BUILT_IN)
        return [each.id for each in others if self._allows(each.id) and self._is_installed(each)]

    def recruit(self, name: str) -> Recruit:
        """Does not check that a CLI is logged in, which is slow and shows once its task starts."""
        name = name.strip().lower()
        role = self._roles.find(name) if name in self._roles else None
        try:
            adapter = find_adapter((role.agent or BUILT_IN) if role else name)
        except HubError:
            if role:
                raise
            raise self._refusal(f"There is no role or agent `{one_line(name)}`.") from None
        if role is None and adapter.id == BUILT_IN:
            role = self._roles.find(DEFAULT)
        recruit = Recruit(name if name in self._roles else adapter.id, adapter.id, role)
        if not self._allows(recruit.name):
            raise self._refusal(f"The role {self._leader.name} may not start {recruit.name}.")
        if role and _only_leads(role):
            raise self._refusal(f"{name} only delegates, which a subagent cannot.")
        if not recruit.is_built_in and not self._is_installed(adapter):
            raise self._refusal(f"{adapter.label} is not installed, or is disabled.")
        return recruit

    def _allows(self, name: str) -> bool:
        allowed = self._leader.spawns
        return allowed is None or name in allowed or name.partition("-code")[0] in allowed

    def _is_installed(self, adapter: Adapter) -> bool:
        own = self._settings.agent(adapter.id)
        return own.enabled and own.connection != "brief-only" and is_installed(adapter)

    def _refusal(self, problem: str) -> HubError:
        names = ", ".join([*(role.name for role in self.roles), *self.clis]) or "nobody"
        return usage_error(f"{problem} You can start: {names}.", "Name one of them.")


def _only_leads(role: Role) -> bool:
    return role.has("spawn") and not any(map(role.has, ("read_file", "execute", "write_file", "webfetch")))
