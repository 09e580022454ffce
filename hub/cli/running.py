"""Run a spec for a command: in the foreground with progress and questions, or detached."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hub.cli.output import has_terminal, note, print_json, warn
from hub.cli.streams import stop_with_user
from schemas.codec import to_json
from schemas.errors import HubError, usage_error
from schemas.task import Task, TaskSpec

if TYPE_CHECKING:
    from schemas.events import Event


def ask_first(spec: TaskSpec) -> None:
    """Ask and warn now, since a detached task or a failover cannot."""
    if not has_terminal() and not spec.fallback:
        return
    from hub.agents.models import require_abilities
    from hub.cli.person import AtTerminal
    from hub.tasks.admission import WAIT, check_input, fallback_ids
    from hub.work.choosing import choose, choose_for

    check_input(spec)
    fallbacks = [name.partition(":")[0] for name in fallback_ids(spec) if name != WAIT]
    if has_terminal():
        choose_for(spec, AtTerminal())
    for name in fallbacks:
        try:
            require_abilities(replace(spec, effort=None), choose(name, Path(spec.cwd), AtTerminal()).agent)
        except HubError as error:
            warn(f"The fallback `{name}` cannot be used now: {error}")


def run_here(spec: TaskSpec, *, as_json: bool = False, as_events: bool = False) -> Task:
    import anyio

    from hub.cli.approval import can_ask
    from hub.cli.progress import Progress
    from hub.tasks.runner import run_task

    stop = stop_with_user()

    async def run() -> Task:
        with Progress(stop, quiet=as_events or (as_json and not has_terminal())) as progress:
            on_event = print_event if as_events else progress.show
            ask = progress.ask if can_ask() else None
            return await run_task(spec, on_event=on_event, ask=ask, stop=stop, owns_process=True)

    return anyio.run(run)


def print_event(event: "Event") -> None:
    print(to_json(event), flush=True)


def check_mode(mode: str, *, detach: bool, as_json: bool) -> None:
    if mode == "json" and (detach or as_json):
        raise usage_error(
            f"--mode json streams events, so it cannot go with {'--detach' if detach else '--json'}.",
            "Give one of them. `aahub tasks log TASK --follow --mode json` streams a detached task.",
        )


def run_and_exit(spec: TaskSpec, *, detach: bool, as_json: bool, mode: str) -> None:
    check_mode(mode, detach=detach, as_json=as_json)
    ask_first(spec)
    if detach:
        from hub.tasks.detach import start_detached

        print_started(start_detached(spec), as_json=as_json)
        return
    task = run_here(spec, as_json=as_json, as_events=mode == "json")
    if mode != "json":
        from hub.cli.task_views import print_outcome

        print_outcome(task, as_json=as_json)
    raise typer.Exit(task.exit_code)


def print_started(task: Task, *, as_json: bool) -> None:
    if as_json:
        print_json(task)
        return
    print(task.id, flush=True)
    for warning in task.warnings:
        warn(warning)
    how = f"Queued behind {task.previous}" if task.previous else f"Started on {task.agent}"
    note(f"{how}. Next: aahub tasks show|log --follow|wait|cancel {task.id}")
