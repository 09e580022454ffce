"""`aahub handoff`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.cli.brief_options import REF_HELP, Budget, FromTurn, Goal, KeepPaths, Yes, with_goal
from hub.cli.output import console, has_terminal, note, plain, table
from hub.cli.run_options import NoRecordOption
from hub.wording.times import relative_time

if TYPE_CHECKING:
    from adapters.protocol import Launch
    from schemas.transcript import Transcript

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
    from hub.agents.catalog import find_adapter
    from hub.cli.brief_review import needs_review, review_brief
    from hub.clipboard import copy_text
    from hub.sessions.handoff import continuation, handover_warnings
    from hub.sessions.handoff_records import record_handoff
    from hub.sessions.native_ui import native_ui_of, open_native_ui
    from hub.sessions.reading import read_session

    here = Path.cwd()
    if to:
        native_ui_of(to)
    needs_review(yes=yes)
    if ref is None and has_terminal() and not yes:
        ref = _pick_session(here)
    source = read_session(ref, here, on_choice=note)
    launch = _choose_target(to, source, here)
    label = find_adapter(launch.agent).label
    options = with_goal(BriefOptions(from_turn=from_turn, budget=budget, keep_paths=keep_paths), goal)
    plan = continuation(source, launch.agent, here, options, new=new, ref=ref, with_record=not no_record)
    plan.brief.warnings += [*handover_warnings(source, plan.cwd), *launch.warnings]
    how = f"{label}, resuming its session {plan.resume}" if plan.resume else f"a new {label} session"
    sent = review_brief(plan.handover, yes=yes, question=f"Hand it to {how}?").send()

    def ask_to_paste(message: str) -> None:
        note(f"{label} cannot safely take this message as it opens. {copy_text(message, name='brief')}")
        note("Paste it as your first message.")
        if has_terminal() and not yes:  # the UI clears the screen
            typer.prompt(f"Press Enter to open {label}", default="", show_default=False, err=True)

    record_handoff(source, launch.agent, cwd=plan.cwd, target_session=plan.resume)
    note(f"Opening {how}, in {plan.cwd}." + (" `--new` would start afresh." if plan.resume else ""))
    raise typer.Exit(
        open_native_ui(
            launch.agent,
            plan.cwd,
            sent.brief,
            plan.resume,
            title=sent.title,
            record=sent.record,
            launch=launch,
            on_paste_needed=ask_to_paste,
        )
    )


def _pick_session(here: Path) -> str | None:
    from hub.sessions.listing import list_sessions

    found = [each for each in list_sessions(here, limit=3 * _MOST_CHOICES) if not each.is_subagent]
    recent = [each for each in found if found[0].updated_at - each.updated_at <= RECENT][:_MOST_CHOICES]
    if len(recent) < 2:
        return f"{recent[0].agent}:{recent[0].id}" if recent else None
    rows = table("#", "Agent", "Active", "Title")
    for number, each in enumerate(recent, 1):
        rows.add_row(
            str(number), plain(each.agent), relative_time(each.updated_at), plain(each.title or each.id)
        )
    console(stderr=True).print(rows)
    while not 1 <= (number := typer.prompt("Which session?", default=1, type=int, err=True)) <= len(recent):
        note(f"Give a number from 1 to {len(recent)}.")
    return f"{recent[number - 1].agent}:{recent[number - 1].id}"


def _choose_target(named: str | None, source: "Transcript", here: Path) -> "Launch":
    """The named agent, else the one that the work came from if it is usable, else the best other one."""
    from hub.agents.choose import choose_agent
    from hub.cli.agent_views import ask_billing, confirm_first
    from hub.sessions.handoff import came_from, unfit_targets

    avoid = unfit_targets(source)
    return choose_agent(
        named or came_from(source),
        avoid=avoid,
        ask_billing=ask_billing if has_terminal() else None,
        confirm_first=confirm_first if has_terminal() else None,
        cwd=here,
        for_task=False,
    )
