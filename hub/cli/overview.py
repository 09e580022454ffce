"""Bare `aahub`: the inbox, the agents, and with nothing to deal with, what to try next."""

from hub.cli.output import console, plain, table, warn
from hub.config.paths import from_home
from hub.failures import despite_storage
from hub.wording.agents import STATE_STYLES, quota_word
from hub.wording.times import time_ago
from hub.work.inbox import Inbox, Item, Kind, mark_seen, read_inbox
from schemas.agents import AgentStatus

_SECTIONS: dict[Kind, tuple[str, str]] = {
    "waiting": ("Waiting for you", "bold yellow"),
    "cut_off": ("Cut off by a quota", "bold yellow"),
    "failed": ("Failed since you last looked", "bold red"),
    "succeeded": ("Done since you last looked", "bold green"),
    "worktree": ("Open worktrees", "bold"),
}
_MOST_SHOWN = 8


def show_overview() -> None:
    inbox = despite_storage(read_inbox, warn)
    for kind, (heading, style) in _SECTIONS.items():
        if items := [item for item in inbox.items if item.kind == kind]:
            console().print(plain(heading, style))
            shown = items if kind in ("waiting", "cut_off") else items[:_MOST_SHOWN]
            for item in shown:
                _show_item(item, inbox)
            if more := len(items) - len(shown):
                console().print(plain(f"  and {more} more: ") + plain("aahub tasks --limit 0", "cyan"))
            console().print()
    if not inbox.items:
        console().print("Nothing needs you.\n")
    if inbox.running:
        console().print(plain(f"{inbox.running} running: ") + plain("aahub tasks", "cyan"))
    _show_agents(inbox)
    if not inbox.items:
        steps = table("Try next", "")
        for command, purpose in _next_steps(inbox.agents):
            steps.add_row(plain(command, "cyan"), plain(purpose))
        console().print("", steps)
    mark_seen(inbox)


def _show_item(item: Item, inbox: Inbox) -> None:
    agent, _, session_id = item.name.partition(":")
    name = f"{agent}:{session_id[:13]}" if session_id else item.name
    about = (time_ago(item.at, inbox.read_at), from_home(item.folder), item.title)
    for line in (
        plain(f"  {name}", "bold") + plain(f"  {item.state}" + (f": {item.detail}" if item.detail else "")),
        plain("    " + " · ".join(filter(None, about)), "dim"),
    ):
        console().print(line, no_wrap=True, overflow="ellipsis")
    console().print(plain(f"    {item.command}", "cyan"), soft_wrap=True)


def _show_agents(inbox: Inbox) -> None:
    """One line, and another for each agent with a fault."""
    line = plain("Agents: ", "bold")
    usable = [agent for agent in inbox.agents if agent.is_usable]
    for number, agent in enumerate(usable):
        notes = ", ".join(filter(None, ("default" if agent.is_default else "", quota_word(agent.limits))))
        line += plain(", " * bool(number)) + plain(agent.id, STATE_STYLES[agent.state])
        line += plain(f" ({notes})" if notes else "")
    console().print(line if usable else line + plain("none works yet"))
    for agent in inbox.faulty_agents:
        fault = plain(f"  {agent.id} is {agent.state}", STATE_STYLES[agent.state])
        console().print(fault + plain(f". {agent.reason} ") + plain(f"aahub agents show {agent.id}", "cyan"))


def _next_steps(agents: list[AgentStatus]) -> list[tuple[str, str]]:
    usable = [agent for agent in agents if agent.is_usable]
    default = next((agent for agent in usable if agent.is_default), None)
    steps = [] if usable else [("aahub agents", "see why no agent works yet, and how to fix it")]
    if any(agent.binary_path for agent in agents):
        steps.append(("aahub brief", "turn your newest session here into a brief"))
    else:
        steps.append(("aahub brief example", "see a brief of a made-up session"))
    if len(usable) > 1:
        steps.append(("aahub handoff", "carry that session on in another agent"))
    if default:
        steps.append(('aahub run "PROMPT"', f"give {default.label} a task"))
    return [*steps, ("aahub --help", "list every command")]
