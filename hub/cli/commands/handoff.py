"""`aahub handoff`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.cli.brief_options import REF_HELP, Budget, FromTurn, Goal, KeepPaths, Yes, with_goal
from hub.cli.output import has_terminal, note
from hub.cli.run_options import NoRecordOption
from hub.wording.times import relative_time
from schemas.text import printable

app = typer.Typer()

RECENT = timedelta(hours=12)
"""Sessions this close to the newest are offered beside it."""
_MOST_CHOICES = 9


@app.command()
def handoff(
    ref: Annotated[str | None, typer.Argument(metavar="[REF]", help=REF_HELP)] = None,
    to: Annotated[
        str | None,
        typer.Option("--to", metavar="ID[:MODEL]", help="The agent to open. Default: another usable one."),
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
    """Review a session's brief and open another agent's own screen with it. Also works from inside one."""
    from hub.cli.brief_review import needs_review
    from hub.cli.person import AtTerminal
    from hub.sessions.handoff_ready import HandoffRequest, take_ready
    from hub.work.handoff import hand_off, require_own_ui
    from hub.work.leaving import is_inside_a_screen, leave

    here = Path.cwd()
    require_own_ui(to)
    options = with_goal(BriefOptions(), goal)
    request = HandoffRequest(
        ref=ref,
        to=to,
        new=new,
        goal=options.goal,
        goal_is_users=options.goal_is_users,
        from_turn=from_turn,
        budget=budget,
        keep_paths=keep_paths,
        no_record=no_record,
        cwd=str(here),
    )
    if ready := take_ready(ref, here) if has_terminal() else None:
        note(f"Taking the handoff of {ready.ref}, which was made ready {relative_time(ready.at)}.")
        request = ready.with_flags_of(request)
    elif is_inside_a_screen(has_terminal=has_terminal()):
        print(printable(leave(request, yes=yes)))
        return
    needs_review(yes=yes)
    if request.ref is None and has_terminal() and not yes:
        request.ref = _pick_session(here)
    code = hand_off(
        request.ref,
        Path(request.cwd),
        AtTerminal(yes=yes),
        to=request.to,
        options=request.options,
        new=request.new,
        with_record=not request.no_record,
    )
    raise typer.Exit(code)


def _pick_session(here: Path) -> str | None:
    from hub.cli.session_picker import pick_session
    from hub.sessions.listing import list_sessions

    found = list_sessions(here, tasks=False, limit=_MOST_CHOICES)
    recent = [each for each in found if found[0].updated_at - each.updated_at <= RECENT]
    if len(recent) < 2:
        return recent[0].ref if recent else None
    return pick_session(recent)
