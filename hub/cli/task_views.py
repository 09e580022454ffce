"""Tasks and events as a person reads them."""

import sys
from pathlib import Path

from hub.cli.output import console, note, plain, print_facts, print_failure, print_json, table
from hub.config.secrets import without_secrets
from hub.wording.tasks import STATUS_STYLES, review_state, status_of, task_facts, tokens_of
from hub.wording.times import duration, relative_time
from schemas.codec import to_json
from schemas.task import Task, TaskDiff
from schemas.text import one_line, printable, some_of


def print_outcome(task: Task, *, as_json: bool) -> None:
    """The result alone on stdout, and the rest for the person on stderr."""
    if as_json:
        print_json(task)
        return
    result = task.result if task.structured is None else to_json(task.structured, indent=True)
    if result:
        print(printable(result) if sys.stdout.isatty() else result, flush=True)
    print_ending(task)


def print_ending(task: Task) -> None:
    facts = [
        f"Task {task.id} {task.status}",
        duration(task.seconds_run),
        f"{tokens_of(task.usage)} tokens",
    ]
    if task.changed_files:
        facts.append(f"changed {some_of(task.changed_files, 5)}")
    if task.denied:
        facts.append(f"{len(task.denied)} denied")
    note(" · ".join(facts))
    if review := review_state(task):
        note(f"Review by {review}")
    if hint := _worktree_hint(task):
        note(hint)
    if task.error:
        print_failure(task.error)


def _worktree_hint(task: Task) -> str | None:
    if task.open_worktree and not task.is_live:
        return f"Its work is in a worktree: aahub tasks diff|accept|discard {task.id}"
    return None


def print_tasks(tasks: list[Task], *, here: bool = False) -> None:
    from hub.sessions.task_sessions import project_of, schedule_of, title_of

    if not tasks:
        print(
            f'No task {"here" if here else "yet"}. Start one: aahub run "explain this project" --access read'
        )
        return
    view = table("Task", "Agent", "Status", "Started", "Project", "Prompt")
    for column in view.columns[:4]:
        column.no_wrap = True
    for task in sorted(tasks, key=lambda task: task.status != "waiting"):
        worktree = ", worktree open" if _worktree_hint(task) else ""
        schedule = schedule_of(task)
        view.add_row(
            task.id,
            plain(f"↳ {task.name or task.agent}" if task.parent else task.agent),
            plain(status_of(task) + worktree, STATUS_STYLES.get(task.status, "")),
            relative_time(task.created_at),
            plain(one_line(Path(project_of(task)).name, 20)),
            plain(f"[{one_line(schedule, 30)}] " if schedule else "", "dim") + plain(title_of(task)),
        )
    console().print(view)
    for task in tasks:
        if task.pending and task.parent is None:
            print(f"\n{task.id} waits for you. See what for: aahub tasks show {task.id}")


def print_stats(work: TaskDiff) -> None:
    view = table("File", "Added", "Removed")
    view.columns[0].overflow = "fold"
    for column in view.columns[1:]:
        column.justify = "right"
    for each in work.stats:
        counts = (plain(f"+{each.added_lines}", "green"), plain(f"-{each.removed_lines}", "red"))
        view.add_row(plain(each.label), *(["binary"] if each.added_lines is None else counts))
    view.add_row(f"{len(work.stats)} file(s)", f"+{work.added_lines}", f"-{work.removed_lines}", style="bold")
    console().print(view)


def print_task(task: Task) -> None:
    from hub.wording.approvals import how_to_answer, request_view

    print_facts(task_facts(task))
    for approval in task.pending:
        which = f" --request {approval.id}" if len(task.pending) > 1 else ""
        print()
        console().print(request_view(approval), soft_wrap=True)
        if approval.question:
            print(f"aahub tasks answer {task.id}{which} TEXT    ({how_to_answer(approval.question).lower()})")
            print(f"aahub tasks deny {task.id}{which}    (it decides for itself)")
            continue
        print(f"aahub tasks approve {task.id}{which} [--always|--project]")
        print(f"aahub tasks deny {task.id}{which} [-m WHY]")
    if hint := _worktree_hint(task):
        print(f"\n{hint}")


def announce_request(task: Task) -> None:
    """The newest, for a user who only waits."""
    newest = task.pending[-1]
    if newest.question:
        note(f"{task.id} asks: {without_secrets(newest.question.text)}")
        note(f"From another terminal: aahub tasks show|answer {task.id}")
    else:
        note(f"{task.id} waits for approval: {without_secrets(newest.tool_call.summary)}")
        note(f"From another terminal: aahub tasks approve|deny {task.id}")
