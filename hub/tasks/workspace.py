"""Where a task works: its folder or worktree, and who else is writing there."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import anyio

from adapters.host.spelling import on_disk
from adapters.shell import run_shell
from hub.policy.project import project_defaults
from hub.store import tasks as store
from hub.tasks.control import get_task, live_tasks
from hub.tasks.record import TaskRecord
from schemas.errors import HubError
from schemas.events import Notice, WorkspaceChanged
from schemas.task import Task, Worktree
from schemas.text import head_and_tail, some_of

_PACKAGE_FOLDERS = ("node_modules", ".venv", "venv")


async def open_worktree(record: TaskRecord) -> None:
    """A new one for the task, or the one that it goes on in."""
    from hub.tasks.worktrees import checkouts, lifecycle

    task = record.task
    with anyio.CancelScope(shield=True):
        if task.worktree is None:  # on record before it exists, so that it is never an orphan
            origin = on_disk(task.cwd)
            task.worktree = await anyio.to_thread.run_sync(checkouts.plan_worktree, origin, task.id)
            task.cwd = str(task.worktree.path / origin.relative_to(task.worktree.repository))
            record.save()
            if record.spec.copies:
                await anyio.to_thread.run_sync(lifecycle.copy_work, get_task(record.spec.copies), task)
        task.worktree = await anyio.to_thread.run_sync(lifecycle.make_ready, task)
        record.emit(WorkspaceChanged(cwd=task.cwd, worktree=task.worktree))


async def set_up_worktree(record: TaskRecord, env: Mapping[str, str]) -> None:
    """Once for each checkout that is made."""
    from hub.tasks.worktrees import checkouts, lifecycle
    from hub.tasks.worktrees.kept import Kept

    task = record.task
    if (worktree := task.worktree) is None or not Kept(worktree).needs_setup.exists():
        return
    Kept(worktree).needs_setup.unlink()
    setup = project_defaults(Path(task.project_folder)).setup
    if setup:
        has_work = await anyio.to_thread.run_sync(lifecycle.holds_work, worktree)
        record.emit(Notice(text=f"Setting up the worktree: {setup}"))
        done = await run_shell(setup, cwd=Path(worktree.path), env=env, timeout=None, merge_stderr=True)
        if done.exit_code != 0:
            raise HubError(
                f"The worktree's setup command exited {done.exit_code}:\n{head_and_tail(done.stdout, 1_500)}",
                recovery="Mend `setup` in .aahub/config.toml, then run `aahub trust` again.",
                error_class="setup_failed",
            )
        if not has_work:  # which would count as setup's, and never come back
            task.worktree = await anyio.to_thread.run_sync(checkouts.after_setup, worktree)
            store.save_worktree(task.worktree)
    if missing := await anyio.to_thread.run_sync(checkouts.not_brought, worktree):
        record.warn(
            f"The worktree lacks these submodules or inner repositories: {some_of(missing, 10)}. "
            'To fetch submodules: aahub trust defaults --setup "git submodule update --init"'
        )
    if record.spec.check and not setup and (lacking := _packages_left_behind(worktree, Path(task.cwd))):
        record.warn(
            f"The worktree lacks your {some_of(lacking, 4)}, so the check may fail or test other code. "
            'To install packages in each new worktree: aahub trust defaults --setup "COMMAND"'
        )


def _packages_left_behind(worktree: Worktree, cwd: Path) -> list[str]:
    folders = (Path(), cwd.relative_to(worktree.path))
    names = dict.fromkeys((folder / name).as_posix() for folder in folders for name in _PACKAGE_FOLDERS)
    return [
        name
        for name in names
        if Path(worktree.repository, name).is_dir() and not Path(worktree.path, name).exists()
    ]


async def clear_empty_worktree(record: TaskRecord) -> None:
    """Whatever goes wrong here leaves the worktree for `prune`, and must not fail the task."""
    if record.task.open_worktree:
        from hub.tasks.worktrees import lifecycle

        with anyio.CancelScope(shield=True), suppress(HubError, OSError, sqlite3.Error):
            record.task.worktree = await anyio.to_thread.run_sync(lifecycle.clear_if_empty, record.task)


def warn_of_work_apart(record: TaskRecord, accepted: Task) -> None:
    from hub.tasks.follow_up import branch_apart

    if accepted.worktree and (branch := branch_apart(accepted.worktree)):
        record.warn(
            f"This goes on in your folder, but the work of {accepted.id} is on the branch {branch}. "
            "To build on it, switch to that branch before you reply."
        )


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
