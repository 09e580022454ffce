"""Run a comparison for the `compare` command, and show its table."""

from dataclasses import replace

import anyio
import typer

from hub.cli.approval import can_ask
from hub.cli.output import console, note, plain, print_json, table
from hub.cli.person import AtTerminal
from hub.cli.progress import Progress
from hub.cli.running import check_mode, print_event
from hub.cli.streams import stop_with_user
from hub.tasks.approvals import Ask
from hub.tasks.compare import run_contest
from hub.tasks.detach import start_detached
from hub.tasks.runner import Host
from hub.tasks.worktrees import lifecycle
from hub.wording.tasks import STATUS_STYLES, status_of, tokens_of
from hub.wording.times import duration
from hub.work.comparing import prepare_comparison
from schemas.task import Task, TaskList, TaskSpec
from schemas.text import one_line


def compare_and_exit(
    spec: TaskSpec, agents: list[str], *, parallel: int | None, detach: bool, as_json: bool, mode: str
) -> None:
    """Exits 0 if any agent succeeded, else with the first one's code."""
    check_mode(mode, detach=detach, as_json=as_json)
    specs = prepare_comparison(spec, agents, AtTerminal(), parallel)
    if detach:
        tasks = [start_detached(each, task_id=task_id) for task_id, each in specs.items()]
        print_json(TaskList(tasks)) if as_json else print("\n".join(task.id for task in tasks))
        note("`aahub tasks` shows how they do, and `aahub tasks diff TASK` what each one did.")
        return
    tasks = anyio.run(_run, specs, as_json, mode == "json")
    if as_json:
        print_json(TaskList(tasks))
    elif mode != "json":
        _print_table(tasks, _labels(specs))
    raise typer.Exit(tasks[0].exit_code if all(task.error for task in tasks) else 0)


async def _run(specs: dict[str, TaskSpec], as_json: bool, as_events: bool) -> list[Task]:
    stop = stop_with_user()
    labels = _labels(specs)
    with Progress(stop, quiet=as_json or as_events, labels=labels) as progress:

        def asking_as(label: str) -> Ask | None:
            return (lambda approval: progress.ask(replace(approval, name=label))) if can_ask() else None

        on_event = print_event if as_events else progress.show
        hosts = {
            task_id: Host(on_event=on_event, ask=asking_as(label), stop=stop)
            for task_id, label in labels.items()
        }
        return await run_contest(specs, hosts)


def _labels(specs: dict[str, TaskSpec]) -> dict[str, str]:
    return {task_id: ":".join(filter(None, (spec.agent, spec.model))) for task_id, spec in specs.items()}


def _print_table(tasks: list[Task], labels: dict[str, str]) -> None:
    view = table("Agent", "Task", "Status", "Check", "Diff", "Time", "Tokens")
    for task in tasks:
        check = "-" if task.check is None else "passed" if task.check.exit_code == 0 else "failed"
        status = plain(status_of(task), STATUS_STYLES.get(task.status, ""))
        view.add_row(
            plain(labels.get(task.id, task.agent)),
            task.id,
            status,
            check,
            _diff_size(task),
            duration(task.seconds_run),
            tokens_of(task.usage),
        )
    console().print(view)
    for task in tasks:
        if task.error:
            note(f"{labels.get(task.id, task.agent)}: {one_line(task.error.message, 200)}")
    note("Look at one with `aahub tasks diff TASK`. `accept` takes it, and offers to discard the others.")


def _diff_size(task: Task) -> str:
    if task.worktree is None:
        return "-"
    work = lifecycle.diff(task)
    return f"{len(work.files)} file(s) +{work.added_lines} -{work.removed_lines}"
