"""Each agent's state, and which of them is the default."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime

from hub.agents.catalog import find_adapter, listed_adapters
from hub.agents.inspecting import inspect
from hub.agents.inspection import Inspection
from hub.config.hook_files import hook_file
from hub.config.settings import load_settings
from hub.store.db import connect, transaction
from schemas.agents import AgentStatus, State


def list_agents(refresh: bool = False, *, shown: bool = False) -> list[AgentStatus]:
    """Pass `shown` where the user sees the result: only then may these agents be picked automatically."""
    agents = inspect(listed_adapters(), refresh=refresh)
    if shown:
        mark_shown(agents)
    return statuses_of(agents)


def agent_status(name: str, *, refresh: bool = False, shown: bool = False) -> AgentStatus:
    adapter, listed = find_adapter(name), listed_adapters()
    agents = inspect(listed if adapter in listed else [*listed, adapter], refresh=refresh)
    if shown:
        mark_shown(agent for agent in agents if agent.adapter == adapter)
    return next(status for status in statuses_of(agents) if status.id == adapter.id)


def statuses_of(agents: list[Inspection]) -> list[AgentStatus]:
    default = load_settings().default_agent
    if default is None:
        known = shown_ids()
        best = best_of(agent for agent in agents if agent.adapter.id in known)
        default = best.adapter.id if best else None
    return [_status(agent, is_default=agent.adapter.id == default) for agent in agents]


def best_of(agents: Iterable[Inspection]) -> Inspection | None:
    """The first available agent, else the first degraded one. It reads no further than it must."""
    degraded = None
    for agent in agents:
        if state_of(agent) == "available":
            return agent
        may_be_picked = agent.capabilities.start_task and not any(p.only_if_named for p in agent.problems)
        if state_of(agent) == "degraded" and may_be_picked:
            degraded = degraded or agent
    return degraded


def state_of(agent: Inspection) -> State:
    if not agent.settings.enabled:
        return "disabled"
    return "blocked" if agent.is_blocked else "degraded" if agent.problems else "available"


def mark_shown(agents: Iterable[Inspection]) -> None:
    """One that was shown as not installed does not count: it is new to the user when it turns up."""
    if new := {agent.adapter.id for agent in agents if agent.is_found} - shown_ids():
        with transaction() as db:
            db.executemany("INSERT OR IGNORE INTO agents_shown VALUES (?)", [(name,) for name in new])


def shown_ids() -> set[str]:
    """An agent that the user has put in order is known to them too."""
    rows = connect().execute("SELECT agent FROM agents_shown")
    return {row["agent"] for row in rows} | set(load_settings().agent_order)


def _status(agent: Inspection, *, is_default: bool) -> AgentStatus:
    state, credential = state_of(agent), agent.payment.credential
    status = AgentStatus(
        id=agent.adapter.id,
        label=agent.adapter.label,
        enabled=agent.settings.enabled,
        is_default=is_default,
        state="selected" if is_default and state == "available" else state,
        version=agent.version,
        binary_path=str(agent.located.path) if agent.located else None,
        login="missing" if agent.payment.dropped and not credential else agent.findings.login,
        billing=credential.billing if credential else "unknown",
        limits=agent.limits,
        connection_modes=agent.connection_modes,
        capabilities=agent.capabilities,
        last_checked_at=datetime.fromtimestamp(agent.probe.checked_at, UTC)
        if agent.probe
        else datetime.now(UTC),
        login_source=credential.source if credential else None,
        shadowed_paths=[str(path) for path in agent.located.shadowed] if agent.located else [],
    )
    if os.path.isdir(hook_file("plugins")):  # noqa: PTH112
        from hub.agents.plugin_state import hook_status

        status.hooks = hook_status(agent.adapter, agent.env)
    if state == "disabled":
        status.reason = "You disabled it."
        status.impact = "It is neither checked nor started. Its settings are kept."
        status.recovery = f"Run `aahub agents enable {status.id}`."
    elif agent.problems:
        status.reason = " ".join(dict.fromkeys(problem.reason for problem in agent.problems))
        status.impact = " ".join(dict.fromkeys(problem.impact for problem in agent.problems))
        status.recovery = " ".join(dict.fromkeys(problem.recovery for problem in agent.problems))
    return status
