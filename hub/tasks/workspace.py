"""Where a task works: its folder or worktree, and who else is writing there."""

from collections.abc import Mapping
from pathlib import Path

import anyio

from adapters.shell import run_shell
from hub.policy.project import project_defaults
from hub.tasks.control import live_tasks
from hub.tasks.record import TaskRecord
from schemas.errors import HubError
from schemas.events import Notice, WorkspaceChanged
from schemas.text import head_and_tail


async def open_worktree(record: TaskRecord) -> None:
    from hub.tasks.worktrees import create_worktree, workspace_in

    task = record.task
    origin = Path(task.cwd)
    with anyio.CancelScope(shield=True):  # a worktree that exists is always on record
        worktree = task.worktree = await anyio.to_thread.run_sync(create_worktree, origin, task.id)
        cwd = workspace_in(worktree, origin)
        cwd.mkdir(parents=True, exist_ok=True)
        task.cwd = str(cwd)
        record.emit(WorkspaceChanged(cwd=task.cwd, worktree=worktree))


async def set_up_worktree(record: TaskRecord, env: Mapping[str, str]) -> None:
    from hub.tasks.worktrees import after_setup

    task = record.task
    if (worktree := task.worktree) and (setup := project_defaults(Path(record.spec.cwd)).setup):
        record.emit(Notice(text=f"Setting up the worktree: {setup}"))
        done = await run_shell(setup, cwd=Path(worktree.path), env=env, timeout=None, merge_stderr=True)
        if done.exit_code != 0:
            raise HubError(
                f"The worktree's setup command exited {done.exit_code}:\n{head_and_tail(done.stdout, 1_500)}",
                recovery="Mend `setup` in .aahub/config.toml, then run `aahub trust` again.",
                error_class="setup_failed",
            )
        task.worktree = await anyio.to_thread.run_sync(after_setup, worktree)
        record.save()


def warn_of_other_writers(record: TaskRecord, lineage: tuple[str, ...]) -> None:
    task = record.task
    if task.access == "read":
        return
    for other in live_tasks(besides=task.id):
        related = other.id in lineage or other.parent in lineage
        if (
            not related
            and other.access != "read"
            and other.status != "queued"
            and _overlap(task.cwd, other.cwd)
        ):
            record.warn(
                f"The task {other.id} can also write in this folder, so they may undo each other's work. "
                "--worktree keeps tasks apart."
            )


def _overlap(first: str, second: str) -> bool:
    return Path(first).is_relative_to(second) or Path(second).is_relative_to(first)
