from typing import Annotated

import typer

from hub.cli.groups import Group
from hub.cli.output import AsJson, print_json, warn

app = typer.Typer(cls=Group)

AgentId = Annotated[
    str, typer.Argument(metavar="ID", help="Such as claude-code, codex, gemini, opencode or hub.")
]
Refresh = Annotated[bool, typer.Option("--refresh", help="Probe each CLI again.")]


@app.callback(invoke_without_command=True)
def agents(ctx: typer.Context, refresh: Refresh = False, as_json: AsJson = False) -> None:
    """Show which agents work, and why the others do not."""
    if ctx.invoked_subcommand is None:
        _list(refresh=refresh, as_json=as_json)


@app.command()
def show(agent: AgentId, refresh: Refresh = False, as_json: AsJson = False) -> None:
    """Show all that is known of one agent."""
    from hub.agents.status import agent_status
    from hub.cli.agent_views import show_card
    from hub.failures import despite_storage

    status = despite_storage(lambda: agent_status(agent, refresh=refresh, shown=True), warn)
    (print_json if as_json else show_card)(status)


@app.command()
def enable(agent: AgentId, as_json: AsJson = False) -> None:
    """Let an agent be used again."""
    from hub.agents.manage import set_enabled

    set_enabled(agent, True)
    _report(agent, "is enabled", as_json)


@app.command()
def disable(agent: AgentId, as_json: AsJson = False) -> None:
    """Keep an agent from being checked or started. Its settings stay."""
    from hub.agents.manage import set_enabled

    set_enabled(agent, False)
    _report(agent, "is disabled", as_json)


@app.command()
def default(
    agent: Annotated[str | None, typer.Argument(metavar="ID")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Let aahub pick by itself again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Choose the agent that is used when none is named."""
    from hub.agents.manage import set_default

    if clear == (agent is not None):
        raise typer.BadParameter("Give either an agent's ID or --clear.")
    set_default(agent)
    if agent is None:
        _list(as_json=as_json)
    else:
        _report(agent, "is the default", as_json)


@app.command()
def order(agents: Annotated[list[str], typer.Argument(metavar="ID...")], as_json: AsJson = False) -> None:
    """Set the order in which agents are listed and picked. Those left out follow."""
    from hub.agents.manage import set_order

    set_order(agents)
    _list(as_json=as_json)


@app.command()
def set_path(agent: AgentId, path: str, as_json: AsJson = False) -> None:
    """Use this program for an agent, and no other copy."""
    from hub.agents import manage

    manage.set_path(agent, path)
    _report(agent, f"uses {path}", as_json)


@app.command()
def billing(
    agent: AgentId,
    choice: Annotated[str, typer.Argument(metavar="subscription|api_key")],
    as_json: AsJson = False,
) -> None:
    """Choose how an agent is paid for where it has both a subscription and an API key."""
    from hub.agents.manage import set_billing

    set_billing(agent, choice)
    _report(agent, f"is held to {choice} billing", as_json)


def _list(*, refresh: bool = False, as_json: bool) -> None:
    from hub.agents.status import list_agents
    from hub.cli.agent_views import show_agents
    from hub.failures import despite_storage
    from schemas.agents import AgentList

    found = despite_storage(lambda: list_agents(refresh, shown=True), warn)
    if as_json:
        print_json(AgentList(found))
    else:
        show_agents(found)


def _report(agent: str, change: str, as_json: bool) -> None:
    from hub.agents.status import agent_status
    from schemas.text import printable

    status = agent_status(agent, shown=True)
    if as_json:
        print_json(status)
        return
    print(printable(f"{status.label} {change}."))
    if status.state in ("blocked", "degraded"):
        warn(f"It is {status.state}. {status.reason} {status.recovery}")
    elif status.state == "disabled" and status.is_default:
        warn(
            "It is still your default, so a task must name its agent. Change that: `aahub agents default ID`."
        )
