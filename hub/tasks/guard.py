"""When a worker is killed, nothing of its task may go on: a guard process sees to it, or else any reader."""

from contextlib import suppress

from adapters.host import system
from hub.config.paths import task_lock
from hub.store import tasks as store
from hub.store.db import transaction
from hub.task_marker import MARKERS
from schemas.errors import Failure
from schemas.task import Task


def settle(task: Task) -> Task:
    """The task as it really is: one that is recorded as live while its lock is free has lost its worker."""
    if not task.is_live or system.is_locked(task_lock(task.id)):
        return task
    from adapters.host.process_tree import ProcessTree
    from hub.tasks.notify import notify
    from hub.tasks.record import end_task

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
        task_lock(task.id).unlink()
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
    from adapters.host.process_tree import ProcessTree

    try:
        for task in sorted(store.live(), key=lambda task: task.id != task_id):
            settle(task)
    finally:  # the database may be what failed, or be gone, and the marker needs none
        ProcessTree(MARKERS, task_id, since=0).end()
