"""Which agent takes a task, and how it is started."""

from collections.abc import Callable, Collection
from pathlib import Path

from adapters.protocol import Launch
from hub.agents.catalog import find_adapter, listed_adapters
from hub.agents.inspecting import inspect
from hub.agents.inspection import Inspection
from hub.agents.status import best_of, mark_shown, shown_ids, state_of, statuses_of
from hub.config.settings import load_settings
from schemas.agents import AgentStatus, BillingQuestion
from schemas.errors import HubError
from schemas.ids import KeptVariables

OFFER_BRIEF = "`aahub brief --copy` gives a brief that you can paste into any agent."


AskBilling = Callable[[BillingQuestion], str]
"""Answers "subscription" or "api_key"."""

ConfirmFirst = Callable[[list[AgentStatus], AgentStatus], bool]
"""Shows the agents to a user who has not seen them yet, and asks whether to use the one proposed."""


def choose_agent(
    named: str | None,
    *,
    avoid: Collection[str] = (),
    ask_billing: AskBilling | None = None,
    confirm_first: ConfirmFirst | None = None,
    cwd: Path | None = None,
    for_task: bool = True,
    kept: KeptVariables | None = None,
) -> Launch:
    """The named agent, else the user's default, else the best one that is not to be avoided.

    Without `for_task` the agent's own UI is wanted, which also an agent that cannot run tasks may have.
    `kept` are the variables of the task or the schedule that it is for.
    """
    default = load_settings().default_agent
    name = named or (default if default not in avoid else None)
    if name:
        agent = inspect([find_adapter(name)], retry_failed=True, cwd=cwd, kept=kept)[0]
        _check_usable(agent, named=bool(named), for_task=for_task)
    else:
        agent = _pick(avoid, confirm_first, can_ask_billing=ask_billing is not None, cwd=cwd, kept=kept)
    if agent.payment.choices:
        _settle_billing(agent, ask_billing)
        return choose_agent(agent.adapter.id, cwd=cwd, for_task=for_task, kept=kept)
    return _launch(agent)


def _check_usable(agent: Inspection, *, named: bool, for_task: bool) -> None:
    who = agent.adapter.label if named else f"Your default agent, {agent.adapter.label},"
    otherwise = "" if named else " Or name another with --agent."
    if not agent.settings.enabled:
        recovery = f"Run `aahub agents enable {agent.adapter.id}`.{otherwise}"
        raise HubError(f"{who} is disabled.", recovery=recovery, error_class="no_agent")
    for problem in agent.problems:
        if problem.error_class and not (named and problem.guess):
            raise HubError(
                f"{who} is blocked. {problem.reason}",
                recovery=f"{problem.recovery}{otherwise} {OFFER_BRIEF}",
                error_class=problem.error_class,
            )
    can = agent.capabilities
    if not can.start_task and (for_task or not can.open_native_ui):
        raise HubError(
            " ".join([f"{who} cannot be started.", *(problem.reason for problem in agent.problems)]),
            recovery=" ".join([*(problem.recovery for problem in agent.problems[:1]), OFFER_BRIEF]),
            error_class="unsupported",
        )


def _pick(
    avoid: Collection[str],
    confirm_first: ConfirmFirst | None,
    *,
    can_ask_billing: bool,
    cwd: Path | None,
    kept: KeptVariables | None,
) -> Inspection:
    adapters = [adapter for adapter in listed_adapters() if adapter.id not in avoid]
    known = shown_ids()
    if best := best_of(
        inspect([adapter], cwd=cwd, kept=kept)[0] for adapter in adapters if adapter.id in known
    ):
        return (
            inspect([best.adapter], retry_failed=True, cwd=cwd, kept=kept)[0] if best.lacks_feature else best
        )
    agents = inspect(adapters, retry_failed=True, cwd=cwd, kept=kept)
    best = best_of(agents) or (next(filter(_awaits_only_billing, agents), None) if can_ask_billing else None)
    if best is None:
        raise _none_usable(agents, avoid)
    if best.adapter.id in known:
        return best
    if confirm_first:
        statuses = statuses_of(agents)
        agreed = confirm_first(statuses, next(found for found in statuses if found.id == best.adapter.id))
        mark_shown(agents)
        if agreed:
            return best
        recovery = "Name one with --agent ID, or choose for good with `aahub agents default ID`."
        raise HubError("No agent was chosen.", recovery=recovery, error_class="no_agent")
    usable = ", ".join(agent.adapter.id for agent in agents if best_of([agent]) or agent is best)
    raise HubError(
        f"No agent was named, and aahub picks none that it has not shown you yet. Ready to use: {usable}.",
        recovery=f"Add `--agent {best.adapter.id}`, or run `aahub agents` once: it then picks by itself.",
        error_class="no_agent",
    )


def _awaits_only_billing(agent: Inspection) -> bool:
    holding_back = [problem for problem in agent.problems if problem.only_if_named]
    return state_of(agent) == "degraded" and bool(agent.payment.choices) and len(holding_back) == 1


def _none_usable(agents: list[Inspection], avoid: Collection[str]) -> HubError:
    nearly = [agent for agent in agents if agent.settings.enabled and agent.located and agent.problems]
    nearly.sort(key=lambda agent: agent.is_blocked)
    causes = [f"{agent.adapter.label}: {agent.problems[0].reason}" for agent in nearly]
    first_step = nearly[0].problems[0].recovery if nearly else "`aahub agents` says how to set one up."
    return HubError(
        " ".join([f"No {'other ' if avoid else ''}agent is ready to use.", *causes]),
        recovery=f"{first_step} Meanwhile, {OFFER_BRIEF}",
        error_class="no_agent",
    )


def _settle_billing(agent: Inspection, ask: AskBilling | None) -> None:
    problem, credential = agent.payment.problem, agent.payment.credential
    assert problem and credential
    if ask is None:
        message = f"{agent.adapter.label}: {problem.reason} {problem.impact}"
        raise HubError(message, recovery=problem.recovery, error_class="no_agent")
    from hub.config.editing import set_keys

    subscription, key = agent.payment.choices
    question = BillingQuestion(
        label=agent.adapter.label,
        subscription=subscription.source,
        api_key=key.source,
        would_use=credential.source,
    )
    set_keys({("agents", agent.adapter.id, "billing"): ask(question)})


def _launch(agent: Inspection) -> Launch:
    env = {name: value for name, value in agent.env.items() if name not in agent.payment.dropped}
    if agent.payment.credential:
        env |= agent.payment.credential.env
    if agent.located:
        env["PATH"] = agent.located.search_path
    return Launch(
        agent=agent.adapter.id,
        command=agent.located.command if agent.located else [],
        env=env,
        version=agent.version,
        connection="acp" if agent.settings.command else agent.connection,
        features=frozenset(agent.probe.features if agent.probe else ()),
        warnings=[
            f"{agent.adapter.label}: {found.reason} {found.impact}"
            for found in agent.problems
            if not found.checked_by_run
        ],
    )
