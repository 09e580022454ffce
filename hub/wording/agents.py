"""What is known of an agent."""

from dataclasses import asdict

from hub.wording.times import relative_time
from schemas.agents import AgentStatus, HookStatus, Limits

STATE_STYLES = {
    "selected": "bold green",
    "available": "green",
    "degraded": "yellow",
    "blocked": "red",
    "disabled": "dim",
}

HOOK_STATES = {
    "running": "running",
    "not_seen": "not run yet",
    "needs_consent": "need your trust",
    "off": "switched off",
    "outdated": "out of date",
    "broken": "broken",
}
CAPABILITIES = {
    "task_brief": "brief",
    "start_task": "run",
    "stream_progress": "stream",
    "resume_session": "resume",
    "cancel_task": "cancel",
    "open_native_ui": "own screen",
    "structured_result": "schema",
    "permission_bridge": "asks",
}


def state_word(agent: AgentStatus) -> tuple[str, str]:
    """With its style. A CLI that the user does not have is no fault, unless it is their default."""
    if agent.state == "blocked" and not (agent.binary_path or agent.capabilities.start_task):
        return "not found", STATE_STYLES["blocked" if agent.is_default else "disabled"]
    return agent.state, STATE_STYLES[agent.state]


def quota_line(limits: Limits | None) -> str:
    if limits is None:
        return "-"
    resets = f"resets {relative_time(limits.resets_at)}" if limits.resets_at else None
    parts = (quota_word(limits), resets, f"read {relative_time(limits.read_at)}")
    return ", ".join(filter(None, parts))


def hooks_line(hooks: HookStatus) -> str:
    last = f", last started {relative_time(hooks.last_run_at)}" if hooks.last_run_at else ""
    return f"{HOOK_STATES[hooks.state]}{last}\n{hooks.advice or ''}".strip()


def quota_word(limits: Limits | None) -> str:
    """The reading in a word or two, or nothing."""
    if limits and limits.spent:
        return "spent"
    return f"{limits.used_percent:.0f}% used" if limits and limits.used_percent is not None else ""


def quotas_line(agents: list[AgentStatus]) -> str:
    """For a status line, which is not worth its place with no reading in it."""
    # A CLI hides its own login from its hooks, so one with a reading counts as usable.
    shown = [each for each in agents if each.capabilities.open_native_ui and (each.is_usable or each.limits)]
    if not any(quota_word(agent.limits) for agent in shown):
        return ""
    return " · ".join(f"{agent.id} {quota_word(agent.limits) or 'no reading'}" for agent in shown)


def room_line(with_room: list[AgentStatus], command: str) -> str:
    """`command` is how aahub is called in the screen that shows this."""
    if not with_room:
        return "No other agent has room. `aahub agents` in a terminal says why."
    first, *rest = (
        f"{each.label} ({word})" if (word := quota_word(each.limits)) else each.label for each in with_room
    )
    also = f", as {'has' if len(rest) == 1 else 'have'} {' and '.join(rest)}" if rest else ""
    return f"{first} has room{also}. To go on, type: {command} handoff {with_room[0].id}"


def agent_facts(agent: AgentStatus) -> dict[str, str]:
    can = asdict(agent.capabilities)
    rows = {
        "State": state_word(agent)[0] + (" (default)" if agent.is_default else ""),
        "Reason": agent.reason,
        "Impact": agent.impact,
        "Recovery": agent.recovery,
        "Version": agent.version or "unknown",
        "Program": agent.binary_path,
        "Shadowed": "\n".join(agent.shadowed_paths),
        "Login": agent.login + (f", from {agent.login_source}" if agent.login_source else ""),
        "Billing": agent.billing,
        "Quota": quota_line(agent.limits) if agent.limits else "no reading",
        "Hooks": hooks_line(agent.hooks) if agent.hooks else None,
        "Connections": ", ".join(agent.connection_modes),
        "Can": ", ".join(name for name in can if can[name]),
        "Cannot": ", ".join(name for name in can if not can[name]),
        "Checked": relative_time(agent.last_checked_at),
    }
    return {name: value for name, value in rows.items() if value}
