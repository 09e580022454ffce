"""Agents as a table and as a card, and the questions about them that a terminal can ask."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from hub.cli.output import confirm, console, note, plain, relative_time, table
from schemas.agents import AgentStatus, Limits

if TYPE_CHECKING:
    from rich.table import Table

    from hub.agents.choose import BillingQuestion

STYLES = {
    "selected": "bold green",
    "available": "green",
    "degraded": "yellow",
    "blocked": "red",
    "disabled": "dim",
}
CAPABILITIES = {
    "task_brief": "brief",
    "start_task": "run",
    "stream_progress": "stream",
    "resume_session": "resume",
    "cancel_task": "cancel",
    "open_native_ui": "own UI",
    "structured_result": "schema",
    "permission_bridge": "asks",
}


def state_table(agents: list[AgentStatus]) -> "Table":
    grid = table("Agent", "State", "Version", "Login", "Billing", "Quota")
    for agent in agents:
        default = " (default)" if agent.is_default and agent.state != "selected" else ""
        grid.add_row(
            plain(agent.id, "bold"),
            plain(agent.state + default, STYLES[agent.state]),
            plain(agent.version or "-"),
            agent.login,
            "-" if agent.billing == "unknown" else agent.billing.replace("api_key", "API key"),
            _quota(agent.limits),
        )
    return grid


def show_agents(agents: list[AgentStatus]) -> None:
    matrix = table("Can", *CAPABILITIES.values())
    for agent in agents:
        can = asdict(agent.capabilities)
        matrix.add_row(plain(agent.id, "bold"), *("yes" if can[name] else "-" for name in CAPABILITIES))
    console().print(state_table(agents), "", matrix)
    notes = table("", "")
    notes.show_header = False
    notes.columns[1].overflow = "fold"
    for agent in agents:
        lines = [agent.reason, agent.impact if agent.state == "degraded" else None, agent.recovery]
        if agent.shadowed_paths:
            lines.append(f"It uses {agent.binary_path}, which shadows {', '.join(agent.shadowed_paths)}.")
        if any(lines):
            notes.add_row(plain(agent.id, STYLES[agent.state]), plain("\n".join(filter(None, lines))))
    if notes.rows:
        console().print("", notes)


def show_card(agent: AgentStatus) -> None:
    can = asdict(agent.capabilities)
    rows = {
        "State": agent.state + (" (default)" if agent.is_default else ""),
        "Reason": agent.reason,
        "Impact": agent.impact,
        "Recovery": agent.recovery,
        "Version": agent.version or "unknown",
        "Program": agent.binary_path,
        "Shadowed": "\n".join(agent.shadowed_paths),
        "Login": agent.login + (f", from {agent.login_source}" if agent.login_source else ""),
        "Billing": agent.billing,
        "Quota": _quota(agent.limits) if agent.limits else "no reading",
        "Connections": ", ".join(agent.connection_modes),
        "Can": ", ".join(name for name in can if can[name]),
        "Cannot": ", ".join(name for name in can if not can[name]),
        "Checked": relative_time(agent.last_checked_at),
    }
    card = table("", "")
    card.show_header = False
    card.columns[1].overflow = "fold"
    for name, value in rows.items():
        if value:
            card.add_row(plain(name, "bold"), plain(value, STYLES[agent.state] if name == "State" else ""))
    console().print(plain(f"{agent.label} ({agent.id})", "bold"), card)


def _quota(limits: Limits | None) -> str:
    if limits is None:
        return "-"
    used = None if limits.used_percent is None else f"{limits.used_percent:.0f}% used"
    resets = f"resets {relative_time(limits.resets_at)}" if limits.resets_at else None
    parts = ("spent" if limits.spent else used, resets, f"read {relative_time(limits.read_at)}")
    return ", ".join(filter(None, parts))


def ask_billing(question: "BillingQuestion") -> str:
    note(f"{question.label} can be paid for in two ways. Left alone, it would use {question.would_use}.")
    note(f"  1  subscription  {question.subscription}")
    note(f"  2  api_key       {question.api_key}, billed by the token")
    answers = {"1": "subscription", "2": "api_key", "subscription": "subscription", "api_key": "api_key"}
    while True:
        answer = typer.prompt("Which should aahub always use?", default="1", err=True).strip().lower()
        if answer in answers:
            return answers[answer]


def confirm_first(agents: list[AgentStatus], proposed: AgentStatus) -> bool:
    console(stderr=True).print(state_table(agents), "")
    return confirm(f"Use {proposed.label}?", default=True)
