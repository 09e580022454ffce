"""`aahub handoff`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.cli.brief_options import REF_HELP, Budget, FromTurn, Goal, KeepPaths, Yes, with_goal
from hub.cli.output import has_terminal
from hub.cli.run_options import NoRecordOption

app = typer.Typer()

RECENT = timedelta(hours=12)
"""Sessions this close to the newest are offered beside it."""
_MOST_CHOICES = 9


@app.command()
def handoff(
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", help=REF_HELP)] = None,
    to: Annotated[
        str | None, typer.Option("--to", metavar="ID", help="The agent to open. Default: another usable one.")
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Start afresh, also in an agent that had this work before.")
    ] = False,
    goal: Goal = None,
    from_turn: FromTurn = None,
    budget: Budget = DEFAULT_BUDGET,
    keep_paths: KeepPaths = False,
    no_record: NoRecordOption = False,
    yes: Yes = False,
) -> None:
    """Review a session's brief, then open another agent's own UI with it."""
    from hub.cli.brief_review import needs_review
    from hub.cli.person import AtTerminal
    from hub.work.handoff import hand_off, require_own_ui

    here = Path.cwd()
    require_own_ui(to)
    needs_review(yes=yes)
    if ref is None and has_terminal() and not yes:
        ref = _pick_session(here)
    options = with_goal(BriefOptions(from_turn=from_turn, budget=budget, keep_paths=keep_paths), goal)
    raise typer.Exit(
        hand_off(ref, here, AtTerminal(yes=yes), to=to, options=options, new=new, with_record=not no_record)
    )


def _pick_session(here: Path) -> str | None:
    from hub.cli.session_picker import pick_session
    from hub.sessions.listing import list_sessions

    found = list_sessions(here, tasks=False, limit=_MOST_CHOICES)
    recent = [each for each in found if found[0].updated_at - each.updated_at <= RECENT]
    if len(recent) < 2:
        return f"{recent[0].agent}:{recent[0].id}" if recent else None
    return pick_session(recent)
