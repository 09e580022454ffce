"""When a worker is killed, nothing of its task may go on: a guard process sees to it, or else any reader."""

import subprocess
import sys
from contextlib import suppress

from adapters import system
from adapters.process_tree import ProcessTree
from hub.store import tasks as store
from hub.store.db import transaction
from hub.tasks.ceiling import MARKERS
from hub.tasks.notify import notify
from hub.tasks.record import end_task, lock_path
from schemas.errors import Failure
from schemas.task import Task

# Blocked on a pipe, it costs nothing. The pipe closes with no byte only when the worker dies.
_GUARD = "import os, sys; os.read(0, 1) or __import__('subprocess').call(sys.argv[1:])"


def internal_command(module: str, *arguments: str) -> list[str]:
    """Isolated, so that a project's own `hub/` or `schemas/` is never imported."""
    return [sys.executable, "-I", "-m", "aahub", "--internal", module, *arguments]


class Guard:
    def __init__(self, task_id: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, *internal_command("tasks.guard", task_id)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=lock_path(task_id).parent,
            **system.own_group(),
        )

    def dismiss(self) -> None:
        with suppress(OSError):
            self.process.communicate(b".")


def settle(task: Task) -> Task:
    """The task as it really is: one that is recorded as live while its lock is free has lost its worker."""
    if not task.is_live or system.is_locked(lock_path(task.id)):
        return task
    if store.is_live(task.id):  # else it ended between the two looks
        tree = ProcessTree(
            MARKERS, task.id, since=task.created_at.timestamp(), known=store.processes(task.id)
        )
        tree.end()
    with transaction():
        task = store.get(task.id) or task
        if not task.is_live:
            return task
        if task.started_at and task.access != "read":
            task.warnings.append("Its process died before `changed_files` was taken: see `git status`.")
        last = end_task(task, cancelled() if store.cancel_requested(task.id) else _lost(task))
        last.task, last.seq, last.at = task.id, store.last_seq(task.id) + 1, task.ended_at or task.created_at
        store.append_events([last])
        store.save(task)
    with suppress(OSError):
        lock_path(task.id).unlink()
    notify(task)
    return task


def cancelled() -> Failure:
    return Failure("cancelled", "The task was cancelled.", "To go on with it, use `aahub tasks reply`.")


def _lost(task: Task) -> Failure:
    return Failure(
        "lost",
        "The task's process was killed, or the machine stopped. Its changes so far are still on disk.",
        f"See `aahub tasks log {task.id}`, and go on with `aahub run --from {task.id}`.",
    )


def main(task_id: str) -> None:
    """What the guard runs. The task's children and its failover died with it, so look at every live task."""
    try:
        for task in sorted(store.live(), key=lambda task: task.id != task_id):
            settle(task)
    finally:  # the database may be what failed, or be gone, and the marker needs none
        ProcessTree(MARKERS, task_id, since=0).end()
