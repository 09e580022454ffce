"""Agents as a table and as a card, and the questions about them that a terminal can ask."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from hub.cli.output import confirm, console, note, plain, table
from hub.wording.agents import CAPABILITIES, HOOK_STATES, agent_facts, quota_line, state_word
from schemas.agents import AgentStatus

if TYPE_CHECKING:
    from rich.table import Table

    from schemas.agents import BillingQuestion


def state_table(agents: list[AgentStatus]) -> "Table":
    grid = table("Agent", "State", "Version", "Login", "Billing", "Quota")
    if has_hooks := any(agent.hooks for agent in agents):
        grid.add_column("Hooks")
    for agent in agents:
        default = " (default)" if agent.is_default and agent.state != "selected" else ""
        state, style = state_word(agent)
        grid.add_row(
            plain(agent.id, "bold"),
            plain(state + default, style),
            plain(agent.version or "-"),
            agent.login,
            "-" if agent.billing == "unknown" else agent.billing.replace("api_key", "API key"),
            quota_line(agent.limits),
            *[HOOK_STATES[agent.hooks.state] if agent.hooks else "-"] * has_hooks,
        )
    return grid


def show_agents(agents: list[AgentStatus]) -> None:
    matrix = table("Can", *CAPABILITIES.values())
    for agent in agents:
        can = asdict(agent.capabilities)
        matrix.add_row(plain(agent.id, "bold"), *("yes" if can[name] else "-" for name in CAPABILITIES))
    console().print(state_table(agents), "", matrix)
    notes = _name_and_text_table()
    for agent in agents:
        lines = [agent.reason, agent.impact if agent.state == "degraded" else None, agent.recovery]
        lines.append(agent.hooks.advice if agent.hooks else None)
        if agent.shadowed_paths:
            lines.append(f"It uses {agent.binary_path}, which shadows {', '.join(agent.shadowed_paths)}.")
        if any(lines):
            notes.add_row(plain(agent.id, state_word(agent)[1]), plain("\n".join(filter(None, lines))))
    if notes.rows:
        console().print("", notes)


def show_card(agent: AgentStatus) -> None:
    card = _name_and_text_table()
    for name, value in agent_facts(agent).items():
        card.add_row(plain(name, "bold"), plain(value, state_word(agent)[1] if name == "State" else ""))
    console().print(plain(f"{agent.label} ({agent.id})", "bold"), card)


def _name_and_text_table() -> "Table":
    grid = table("", "")
    grid.show_header = False
    grid.columns[1].overflow = "fold"
    return grid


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
