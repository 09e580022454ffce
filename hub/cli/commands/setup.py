from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from hub.cli.output import AsJson, confirm, has_terminal, print_failure, print_json
from schemas.errors import usage_error
from schemas.text import printable

if TYPE_CHECKING:
    from schemas.setup import FileChange, SetupReport

app = typer.Typer()


@app.command()
def setup(
    agents: Annotated[
        list[str] | None, typer.Argument(metavar="[AGENT]...", help="By default, each CLI that is there.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show, with each file's content.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take it all back.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Agree without being asked.")] = False,
    as_json: AsJson = False,
) -> None:
    """Install aahub's hooks, MCP server and skill into each CLI, after showing every file and command."""
    from hub.work.setup import carry_out, plan_removal, plan_setup

    plan = (plan_removal if remove else plan_setup)(agents or [])
    report = plan.report
    if not as_json:
        _show_plan(report, contents=dry_run, removes=remove)
    if not dry_run:
        if report.has_changes and not yes:
            _ask(can_ask=has_terminal() and not as_json)
        carry_out(plan)
    if as_json:
        print_json(report)
    else:
        _show_outcome(report, removes=remove)
    if failures := [agent.error for agent in report.agents if agent.error]:
        raise typer.Exit(failures[0].exit_code)


def _ask(*, can_ask: bool) -> None:
    if not can_ask:
        message = "Nothing was changed, as you cannot be asked."
        raise usage_error(message, "Add --yes to agree, or --dry-run to only look.")
    if not confirm("Make these changes?"):
        print("Nothing was changed.")
        raise typer.Exit(1)


def _show_plan(report: "SetupReport", *, contents: bool, removes: bool) -> None:
    from hub.config.paths import from_home

    def lines(files: "list[FileChange]") -> list[str]:
        return [
            f"{file.action:<7}{from_home(file.path)}"
            + (", which has been changed" if file.action == "leave" else "")
            + ("\n" + indent(file.content, " " * 7) if contents and file.content else "")
            for file in files
        ]

    parts = [("All agents", lines(report.files))] if report.files else []
    for agent in report.agents:
        changes = lines(agent.files) + [f"run    {command}" for command in agent.commands]
        idle = "cannot be set up" if agent.error else "nothing is left" if removes else "is up to date"
        parts.append((agent.label, changes or [idle]))
    for title, changes in parts:
        print(printable(title + "\n" + indent("\n".join(changes), "  ")), flush=True)


def _show_outcome(report: "SetupReport", *, removes: bool) -> None:
    done = ", ".join(agent.label for agent in report.agents if not agent.error)
    if not report.agents:
        print("aahub is not set up there, so there is nothing to remove.")
    elif done and report.applied and report.has_changes:
        print(printable(f"\n{'Removed from' if removes else 'Set up in'} {done}."))
        print("Restart any session that is open now.")
    for agent in report.agents:
        if agent.error:
            print_failure(agent.error)
        elif agent.notes:
            print(printable(f"{agent.label}: {' '.join(agent.notes)}"))
    if report.left_out:
        print(f"Left out, as aahub has no hooks there: {', '.join(report.left_out)}.")
        print("Tasks and handoffs that go there still get your rules.")
