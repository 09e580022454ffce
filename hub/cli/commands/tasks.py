import re
from pathlib import Path
from typing import Annotated

import typer

from hub.cli import run_options as options
from hub.cli.commands import task_worktrees as worktrees
from hub.cli.groups import Group
from hub.cli.interrupted import finish_interrupted_closings
from hub.cli.output import AsJson, note, print_json
from hub.cli.run_options import TaskArgument
from schemas.policy import Access, Decision
from schemas.task import Task, TaskList


class _Group(Group):
    hint = "To see one task, run `aahub tasks show TASK`."


app = typer.Typer(cls=_Group)

RequestOption = Annotated[
    str | None,
    typer.Option("--request", metavar="ID", help="Which request, when several wait. Default: the oldest."),
]


@app.callback(invoke_without_command=True)
def tasks(
    ctx: typer.Context,
    limit: Annotated[int, typer.Option(min=0, help="How many ended tasks to list; 0 lists all.")] = 50,
    here: Annotated[bool, typer.Option("--here", help="Only this project's.")] = False,
    as_json: AsJson = False,
) -> None:
    """List tasks, or look at, answer, cancel and continue one."""
    if ctx.invoked_subcommand not in ("accept", "discard", "undo"):  # these take up their own
        finish_interrupted_closings()
    if ctx.invoked_subcommand is not None:
        return
    from hub.cli.task_views import print_tasks
    from hub.tasks.control import list_tasks

    found = list_tasks(limit or None, project=Path.cwd() if here else None)
    print_json(TaskList(found)) if as_json else print_tasks(found, here=here)


def _report(task: Task, as_json: bool, text: str) -> None:
    print_json(task) if as_json else print(text)


@app.command()
def show(task: TaskArgument, as_json: AsJson = False) -> None:
    """Show a task, with the exact command or diff that it waits on."""
    from hub.cli.task_views import print_task
    from hub.tasks.control import get_task

    print_json(get_task(task)) if as_json else print_task(get_task(task))


@app.command()
def log(
    task: TaskArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the task ends.")
    ] = False,
    mode: options.ModeOption = "text",
    keep_secrets: Annotated[bool, typer.Option("--keep-secrets", help="Do not redact secrets.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a task's events."""
    from hub.tasks import control
    from hub.tasks.log import redacted
    from hub.wording.tasks import EventLines
    from schemas.codec import to_json
    from schemas.events import EventList
    from schemas.text import printable

    events = control.follow(control.get_task(task), wait=follow)
    if not keep_secrets:
        events = redacted(events)
    if as_json:
        print_json(EventList(list(events)))
        return
    lines = EventLines()
    for event in events:
        if mode == "json":
            print(to_json(event), flush=follow)
        elif line := lines.line(event):
            print(f"{event.at.astimezone():%H:%M:%S} {printable(line[0])}", flush=follow)


@app.command()
def wait(task: TaskArgument, timeout: options.TimeoutOption = None, as_json: AsJson = False) -> None:
    """Wait for a task to end, print its result, and exit with its code; 124 if --timeout comes first."""
    from hub.cli.output import warn
    from hub.cli.streams import outlast_reader
    from hub.cli.task_views import announce_request, print_outcome
    from hub.tasks.control import wait_for

    found = wait_for(task, timeout, on_request=announce_request)
    outlast_reader()
    if found.is_live:
        print_json(found) if as_json else note(f"The task {found.id} is still {found.status}.")
        raise typer.Exit(124)
    for warning in () if as_json else found.warnings:
        warn(warning)
    print_outcome(found, as_json=as_json)
    raise typer.Exit(found.exit_code)


@app.command()
def approve(
    task: TaskArgument,
    always: Annotated[
        bool, typer.Option("--always", help="Also approve the same call later in this task.")
    ] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Also approve it from now on, in every task of this project.")
    ] = False,
    command: Annotated[str | None, typer.Option(metavar="CMD", help="Run this command instead.")] = None,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON", help="Change these arguments of the call.")
    ] = None,
    request: RequestOption = None,
    as_json: AsJson = False,
) -> None:
    """Let a waiting task make its call."""
    from schemas.codec import parse_json
    from schemas.errors import HubError

    try:
        edited = {**parse_json(edit or "{}"), **({"command": command} if command is not None else {})}
    except (ValueError, TypeError):
        raise HubError(
            "--edit takes a JSON object.", recovery="""For example: --edit '{"command": "ls"}'"""
        ) from None
    if project and edited:
        raise typer.BadParameter("--project keeps the call as it is, so it cannot go with a change to it.")
    decision = Decision(
        decision="edit" if edited else "approve",
        edited_args=edited or None,
        always=always,
        for_project=project,
    )
    _decide(task, decision, request, as_json, "Approved")


def _decide(reference: str, decision: Decision, request: str | None, as_json: bool, done: str) -> None:
    from hub.sessions.task_refs import ANSWER
    from hub.tasks.control import answer, get_task, latest

    task = latest(get_task(reference, ANSWER))
    asked = next((each for each in task.pending if request in (None, each.id)), None)
    found = answer(task.id, decision, asked.id if asked else request)
    if asked and asked.question:
        done = "That was a question, so the agent decides for itself"
    _report(found, as_json, f"{done}. The task {found.id} is {found.status}.")


@app.command()
def deny(
    task: TaskArgument,
    feedback: Annotated[
        str | None, typer.Option("--feedback", "-m", help="Tell the agent why, or what to do.")
    ] = None,
    request: RequestOption = None,
    as_json: AsJson = False,
) -> None:
    """Refuse a waiting task's call. The task goes on without it."""
    _decide(task, Decision(decision="reject", feedback=feedback), request, as_json, "Denied")


@app.command("answer")
def answer_question(
    task: TaskArgument,
    text: Annotated[str, typer.Argument(help="Your words, or the number of an option.")],
    request: RequestOption = None,
    as_json: AsJson = False,
) -> None:
    """Answer the question that a task waits on."""
    from hub.tasks import control

    found = control.answer_question(task, text, request)
    more = f" See what for: aahub tasks show {found.id}" if found.pending else ""
    _report(found, as_json, f"Answered. The task {found.id} is {found.status}.{more}")


@app.command()
def cancel(task: TaskArgument, as_json: AsJson = False) -> None:
    """Stop a task, the replies queued behind it, and every process that it started."""
    from hub.tasks import control

    found = control.cancel(task)
    how = "is cancelled" if found.status == "cancelled" else f"had already ended: it {found.status}"
    _report(found, as_json, f"The task {found.id} {how}.")


@app.command()
def reply(
    task: TaskArgument,
    text: Annotated[str, typer.Argument(help="The next message; - reads it from stdin.")],
    access: Annotated[
        Access | None,
        typer.Option(case_sensitive=False, help="What needs no approval. Default: the same as in that task."),
    ] = None,
    allow: options.AllowOption = None,
    image: options.ImageOption = None,
    effort: options.EffortOption = None,
    detach: options.DetachOption = False,
    stdin: options.StdinOption = False,
    as_json: AsJson = False,
    mode: options.ModeOption = "text",
) -> None:
    """Continue a task's session. If the task still runs, the reply is queued in the background."""
    from hub.cli.prompt_input import read_request
    from hub.cli.running import run_and_exit
    from hub.policy.policy_file import allow_rule
    from hub.tasks.follow_up import reply_spec

    prompt, piped_images = read_request(text, wait_for_stdin=stdin)
    spec, must_queue = reply_spec(task, prompt, access)
    spec.images, spec.effort = [*map(str, image or []), *piped_images], effort or spec.effort
    spec.rules += map(allow_rule, allow or [])
    run_and_exit(spec, detach=detach or (must_queue and mode != "json"), as_json=as_json, mode=mode)


@app.command("open")
def open_natively(task: TaskArgument) -> None:
    """Take a task's session over in the agent's own screen. If it runs, you are asked to cancel it first."""

    from hub.cli.output import has_terminal
    from hub.cli.person import AtTerminal
    from hub.sessions.task_refs import GO_ON
    from hub.tasks import control
    from hub.work.handoff import stay_with
    from hub.work.resume import holder_of_session, prepare_task
    from schemas.errors import HubError

    found = holder_of_session(control.get_task(task, GO_ON))
    control.session_to_continue(found)
    control.require_workspace(found)
    if not has_terminal():
        raise HubError(
            "An agent's own screen needs a terminal.", recovery=f"Use `aahub tasks reply {found.id} TEXT`."
        )
    raise typer.Exit(stay_with(prepare_task(found, Path(found.cwd), AtTerminal()), AtTerminal()))


for _command in (worktrees.diff, worktrees.accept, worktrees.discard, worktrees.undo):
    app.command()(_command)


def _days(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,5}) ?(?:d|days?)?", str(text).strip().lower())
    if found and int(found[1]) <= 36_500:
        return int(found[1])
    raise typer.BadParameter("give whole days up to 36,500, such as 7 or 7d.")


@app.command()
def prune(
    older_than: Annotated[
        int, typer.Option(parser=_days, metavar="DAYS", help="Only tasks that ended this long ago.")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Forget ended tasks. One whose worktree holds work that was not accepted stays."""
    from datetime import timedelta

    from hub.tasks import pruning

    pruned = pruning.prune(timedelta(days=older_than))
    print_json(TaskList(pruned.removed)) if as_json else print(
        f"Removed {len(pruned.removed)} ended task(s)."
    )
    if pruned.records:
        note(f"Removed {pruned.records} record(s) of sessions that were handed over.")
    for kept in pruned.kept_for_their_work:
        note(f"Kept {kept.id}, whose work was not accepted: aahub tasks diff|accept|discard {kept.id}")
