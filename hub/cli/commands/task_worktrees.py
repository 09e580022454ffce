"""The subcommands of `tasks` that are about a task's worktree."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from hub.cli.interrupted import finish_interrupted_closings
from hub.cli.output import AsJson, confirm, has_terminal, note, print_json
from hub.cli.run_options import TaskArgument
from schemas.errors import usage_error
from schemas.task import Task, TaskList

if TYPE_CHECKING:
    from hub.work.finish import ConflictError, Outcome


def diff(
    task: TaskArgument,
    stat: Annotated[bool, typer.Option("--stat", help="Only list the files, with their lines.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the work in a task's worktree as a patch."""
    from hub.cli.task_views import print_stats
    from hub.sessions.task_refs import DIFF
    from hub.tasks.control import get_task
    from hub.tasks.worktrees import lifecycle

    found = get_task(task, DIFF)
    work = lifecycle.diff(found)
    for kind in work.left_out:
        note(f"Its work also has {kind}.")
    if as_json:
        print_json(work)
    elif not work.files:
        note(f"The task {found.id} has changed nothing{' else' if work.left_out else ''}.")
    elif stat:
        print_stats(work)
    elif sys.stdout.isatty():
        from hub.cli.output import console
        from hub.wording.approvals import diff_view

        console().print(diff_view(work.patch), soft_wrap=True)
    else:
        sys.stdout.buffer.write(work.patch.encode("utf-8", "surrogateescape"))


def accept(
    task: TaskArgument,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="Only these files or folders. The rest stays in the worktree."
        ),
    ] = None,
    branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Commit it to this new branch, and leave your folder alone."),
    ] = None,
    commit: Annotated[
        bool, typer.Option("--commit", help="Also commit it, without any work of yours.")
    ] = False,
    message: Annotated[
        str | None,
        typer.Option("--message", "-m", help="The commit's message. Default: the prompt's first line."),
    ] = None,
    keep_mine: Annotated[
        bool, typer.Option("--keep-mine", help="Where it would remove or revert work of yours, keep yours.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Apply it there too.")] = False,
    ignored: Annotated[
        bool, typer.Option("--ignored", help="Also take the files of its work that git ignores.")
    ] = False,
    markers: Annotated[
        bool, typer.Option("--markers", help="Apply a conflict with conflict markers.")
    ] = False,
    hand_back: Annotated[
        bool, typer.Option("--hand-back", help="Apply nothing yet: have its agent resolve a conflict.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Apply the work in a task's worktree to your files or a new branch, whole or not at all."""
    from dataclasses import replace

    from hub.work import finish

    if keep_mine and overwrite:
        raise typer.BadParameter("give --keep-mine or --overwrite, not both.")
    how = finish.Acceptance(
        paths=tuple(paths or ()),
        branch=branch,
        commit=commit,
        message=message,
        mine="keep" if keep_mine else "overwrite" if overwrite else None,
        with_ignored=ignored,
        markers=markers,
    )
    if hand_back and how != finish.Acceptance():
        raise usage_error(
            "--hand-back applies nothing, so it takes no path or flag.", "Give those afterwards."
        )
    task_id, can_ask = _to_close(task), has_terminal() and not as_json
    if hand_back:
        _hand_back(task_id, as_json)
    try:
        outcome = finish.accept(task_id, how)
    except finish.ConflictError as conflict:
        choice = _way_out(conflict, can_mark=conflict.can_mark and not commit) if can_ask else None
        if choice is None:
            raise
        if choice == "a":
            _hand_back(task_id, as_json)
        outcome = finish.accept(task_id, replace(how, markers=True))
    _report(outcome, as_json)
    _offer_to_discard(finish.rivals(outcome.task), can_ask=can_ask)


def _way_out(conflict: "ConflictError", *, can_mark: bool) -> str | None:
    note(conflict.failure.message)
    markers = "[m] apply it with conflict markers, " if can_mark else ""
    answer = typer.prompt(f"{markers}[a] have its agent merge it, [n] leave it", default="n", err=True)
    choices = {"a": "a", "agent": "a"} | ({"m": "m", "markers": "m"} if can_mark else {})
    return choices.get(answer.strip().lower())


def _hand_back(task_id: str, as_json: bool) -> None:
    from hub.cli.running import run_and_exit
    from hub.work import finish

    run_and_exit(finish.hand_back(task_id), detach=False, as_json=as_json, mode="text")


def _offer_to_discard(rivals: list[Task], *, can_ask: bool) -> None:
    if not rivals:
        return
    names = ", ".join(f"{each.id} ({each.agent})" for each in rivals)
    if can_ask and confirm(f"Discard the rest of the comparison, {names}?", default=True):
        discard([each.id for each in rivals])
    else:
        note(
            f"To drop the rest of the comparison: aahub tasks discard {' '.join(each.id for each in rivals)}"
        )


def discard(
    tasks: Annotated[
        list[str], typer.Argument(metavar="TASK...", help="Ids, their first characters, or `last`.")
    ],
    as_json: AsJson = False,
) -> None:
    """Remove the worktrees of tasks and the work in them. For several, --json prints a list of tasks."""
    from hub.work import finish

    gone = []
    for outcome in finish.discard([_to_close(task) for task in tasks]):
        gone.append(outcome.task)
        if not as_json:
            _report(outcome, as_json)
    if as_json:
        print_json(TaskList(gone) if tasks[1:] else gone[0])


def undo(task: TaskArgument, as_json: AsJson = False) -> None:
    """Take back an accept or a discard, until `prune`. Your later edits stay, or nothing changes."""
    from hub.work import finish

    _report(finish.undo(_to_close(task, to_undo=True)), as_json)


def _to_close(reference: str, *, to_undo: bool = False) -> str:
    """The task's id. Another's half-written files are set right first; its own, the command takes up."""
    from hub.sessions.task_refs import CLOSE, UNDO
    from hub.tasks.control import get_task

    task = get_task(reference, UNDO if to_undo else CLOSE)
    finish_interrupted_closings(besides=task.worktree)
    return task.id


def _report(outcome: "Outcome", as_json: bool) -> None:
    for text in outcome.notes:
        note(text)
    print_json(outcome.task) if as_json else print(outcome.summary)
