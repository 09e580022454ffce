from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub.cli.groups import Group
from hub.cli.output import AsJson, confirm, has_terminal, note, print_json, warn
from hub.cli.schedule_options import ScheduleFlags
from hub.cli.task_flags import with_flags
from schemas.errors import usage_error
from schemas.schedule import Schedule, ScheduleList
from schemas.task import PromptPart, prompt_text
from schemas.text import one_line, visible

if TYPE_CHECKING:
    from hub.schedules.manage import ConfirmCommand

app = typer.Typer(cls=Group)

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A schedule's id, or its first characters.")]
YesOption = Annotated[
    bool, typer.Option("--yes", "-y", help="Confirm a watched command without being asked.")
]


@app.callback(invoke_without_command=True)
def schedule(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Start an agent at a time, or only when something changed."""
    if ctx.invoked_subcommand is None:
        list_all(as_json)


@app.command()
@with_flags(without=("image",))
def add(
    prompt: Annotated[str, typer.Argument(help="What to do at each firing; - reads it from stdin.")],
    *,
    flags: ScheduleFlags,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="REF", help="Give each task a brief of this session, as of now."),
    ] = None,
    brief: Annotated[
        Path | None, typer.Option("--brief", metavar="FILE", help="Give each task this brief.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", hidden=True, help="A firing is always detached.")
    ] = False,
    yes: YesOption = False,
    as_json: AsJson = False,
) -> None:
    """Add a schedule, or with a --watch-* flag, a watch."""
    from hub.schedules.manage import add_schedule
    from hub.schedules.plan import ScheduleDraft

    plan = flags.applied_to(ScheduleDraft(spec=None, timing=None), _prompt(prompt))
    if plan.spec and (source is not None or brief is not None):
        plan.title = plan.title or one_line(prompt_text(plan.spec.prompt), 60)
        plan.spec = flags.take_over(plan.spec, source, brief, "project", yes=yes)
    added = add_schedule(plan, confirm_command=_confirmer(yes))
    if has_terminal() and not yes:  # nobody can be asked at the firing
        from hub.cli.trust_review import offer_trust

        offer_trust(Path(added.cwd), agent=added.agent)
    _report_saved(added, as_json)


@app.command()
@with_flags(without=("no_record", "image"))
def edit(
    reference: IdArgument,
    *,
    prompt: Annotated[str | None, typer.Option(help="A new prompt; - reads it from stdin.")] = None,
    flags: ScheduleFlags,
    no_watch: Annotated[bool, typer.Option("--no-watch", help="Fire every time, with no check.")] = False,
    no_worktree: Annotated[bool, typer.Option("--no-worktree", help="Work in the folder itself.")] = False,
    no_rules: Annotated[bool, typer.Option("--no-rules", help="Drop its allow, ask and deny rules.")] = False,
    new_variables: Annotated[
        bool, typer.Option("--new-variables", help="Take this shell's account, provider and model variables.")
    ] = False,
    yes: YesOption = False,
    as_json: AsJson = False,
) -> None:
    """Change what is named and keep the rest. Changing what is watched resets the baseline."""
    from hub.config.accounts import current_variables
    from hub.schedules.manage import edit_schedule, plan_of

    plan = plan_of(reference)
    switches = (no_watch, no_worktree, no_rules, new_variables)
    if flags == ScheduleFlags() and prompt is None and not (any(switches) or plan.damaged):
        raise usage_error("Nothing to change was named.", "See `aahub schedule edit --help`.")
    if no_watch:
        plan.watch, plan.max_per_day, plan.damaged = None, None, []
    if no_rules and plan.spec:
        plan.spec.rules = []
    if no_worktree and plan.spec:
        plan.spec.worktree = False
    if new_variables and plan.spec:
        plan.spec.variables = current_variables()
    earlier_agent = plan.spec and plan.spec.agent
    plan = flags.applied_to(plan, None if prompt is None else _prompt(prompt))
    saved = edit_schedule(reference, plan, confirm_command=_confirmer(yes))
    _report_saved(saved, as_json)
    if saved.model and flags.spec([]).model is None and saved.agent != earlier_agent:
        warn(f"Its new agent may not know the model {saved.model}. To drop that: --model ''")


def _prompt(argument: str) -> list[PromptPart]:
    from hub.cli.prompt_input import read_request
    from hub.tasks.prompts import caller

    return read_request(argument)[0] if argument == "-" else [PromptPart(caller(), argument)]


def _confirmer(yes: bool) -> "ConfirmCommand | None":
    def ask(command: str, cwd: str) -> bool:
        from hub.schedules.manage import sandbox_name
        from hub.wording.schedules import unattended_line

        note(unattended_line(cwd, sandbox_name()) + "\n")
        note("    " + visible(command).replace("\n", "\n    ") + "\n")
        return confirm("Run it at every check?")

    if yes:
        return lambda command, cwd: True
    return ask if has_terminal() else None


def _report_saved(saved: Schedule, as_json: bool) -> None:
    from hub.cli.schedule_views import print_schedule, warn_if_nothing_runs
    from hub.work.person import Person
    from hub.work.scheduling import warnings_for

    print_json(saved) if as_json else print_schedule(saved)
    for warning in warnings_for(saved, Person()):
        warn(warning)
    warn_if_nothing_runs([saved])


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the schedules, with what each last did."""
    from hub.cli.schedule_views import print_schedules, warn_if_nothing_runs
    from hub.schedules.manage import list_schedules

    found = list_schedules()
    print_json(ScheduleList(found)) if as_json else print_schedules(found)
    warn_if_nothing_runs(found)


@app.command()
def show(reference: IdArgument, as_json: AsJson = False) -> None:
    """Show a schedule and its recent history."""
    from hub.cli.schedule_views import print_schedule
    from hub.schedules.manage import get_schedule

    print_json(get_schedule(reference)) if as_json else print_schedule(get_schedule(reference))


@app.command()
def run(reference: IdArgument, as_json: AsJson = False) -> None:
    """Take its turn now. A watch is checked, and fires only if something changed."""
    import anyio

    from hub.schedules.manage import get_schedule
    from hub.schedules.scheduler import run_now
    from hub.wording.schedules import entry_line, status_line

    events = anyio.run(run_now, reference)
    after = get_schedule(reference)
    print_json(after) if as_json else print("\n".join(map(entry_line, events)) or status_line(after))


@app.command()
def enable(reference: IdArgument, as_json: AsJson = False) -> None:
    """Turn a schedule on."""
    from hub.cli.schedule_views import warn_if_nothing_runs
    from hub.schedules.manage import set_enabled
    from hub.wording.schedules import next_line

    after = set_enabled(reference, True)
    print_json(after) if as_json else print(f"{after.id} is on. Next: {next_line(after)}.")
    warn_if_nothing_runs([after])


@app.command()
def disable(reference: IdArgument, as_json: AsJson = False) -> None:
    """Turn a schedule off. A task that is running goes on."""
    from hub.schedules.manage import set_enabled

    after = set_enabled(reference, False)
    print_json(after) if as_json else print(f"{after.id} is off.")


@app.command()
def remove(reference: IdArgument, as_json: AsJson = False) -> None:
    """Remove a schedule and its history. Its tasks stay."""
    from hub.schedules.manage import remove_schedule

    removed = remove_schedule(reference)
    print_json(removed) if as_json else print(f"Removed {removed.id}.")


@app.command()
def tick(as_json: AsJson = False) -> None:
    """Run what is due, and exit. For cron or another timer."""
    import anyio

    from hub.cli.schedule_views import log_entry
    from hub.schedules import scheduler
    from hub.schedules.manage import list_schedules

    anyio.run(lambda: scheduler.tick(report=log_entry))
    if as_json:
        print_json(ScheduleList(list_schedules()))


@app.command()
def serve(
    env_file: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Take NAME=VALUE lines from this file, if it exists."),
    ] = None,
) -> None:
    """Run the schedules in the foreground, until Ctrl-C. Running tasks go on afterwards."""
    import os

    import anyio

    from hub.cli.schedule_views import log_entry
    from hub.schedules import scheduler
    from hub.schedules.service_file import read_env_file
    from hub.tasks.signals import stop_on_signals

    for path in env_file or []:
        os.environ.update(read_env_file(path))
    stop = stop_on_signals()
    note("Running the schedules. Ctrl-C stops.")
    anyio.run(lambda: scheduler.serve(stop, report=log_entry))


@app.command()
def install(
    only_print: Annotated[bool, typer.Option("--print", help="Show it, and change nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", "--uninstall", help="Stop and remove the service.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Install without being asked.")] = False,
    as_json: AsJson = False,
) -> None:
    """Keep the schedules running, as a systemd user unit, a launchd agent or a Windows task."""
    from hub.cli.schedule_views import service_text
    from hub.schedules import service
    from hub.schedules.service_environment import service_warnings

    plan = service.plan_service(undo=undo)
    if not as_json and (only_print or not undo):
        print(service_text(plan, undo=undo), flush=True)
    elif not (only_print or undo or yes) and has_terminal():  # nobody agrees to what they were not shown
        note(service_text(plan, undo=False))
    plan.warnings = [] if undo else service_warnings()
    for warning in plan.warnings:
        warn(warning)
    if undo and not only_print:
        plan = service.uninstall(plan)
        note(
            "The service is removed. The schedules are kept." if plan.applied else "No service is installed."
        )
    elif not only_print:
        if not (yes or has_terminal()):
            raise usage_error("Nobody has confirmed the service.", "Add --yes.")
        if not (yes or confirm("Install it?")):
            raise typer.Abort
        plan = service.install(plan)
        note("The service is installed and started. `aahub schedule install --undo` removes it.")
    if as_json:
        print_json(plan)
