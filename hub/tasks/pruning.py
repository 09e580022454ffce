"""Forget ended tasks, with all that was kept for them, and give the space back."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from hub.sessions.record_files import prune_records, records_in_use
from hub.store import tasks as store
from hub.store.db import give_space_back
from hub.task_marker import refuse_inside_a_task
from hub.tasks.control import list_tasks
from hub.tasks.images import prune_images
from hub.tasks.worktrees import lifecycle
from hub.tasks.worktrees.kept import Kept
from schemas.task import Task

_AT_ONCE = 200  # in one transaction, so that running tasks can write in between


@dataclass
class Pruned:
    removed: list[Task] = field(default_factory=list)
    kept_for_their_work: list[Task] = field(default_factory=list)
    records: int = 0


def prune(older_than: timedelta = timedelta()) -> Pruned:
    refuse_inside_a_task("prune tasks")
    tasks = {task.id: task for task in list_tasks()}
    cutoff = datetime.now(UTC) - older_than
    recent = _with_linked([task for task in tasks.values() if _is_recent(task, cutoff)], tasks)
    with_work = [
        task
        for task in tasks.values()
        if task.id not in recent
        and task.worktree
        and task.worktree.id == task.id
        and not lifecycle.forget(task)
    ]
    needed = recent | _with_linked(with_work, tasks)
    removed = [task for task in tasks.values() if task.id not in needed]
    their_records = records_in_use()
    for start in range(0, len(removed), _AT_ONCE):
        store.delete(*(task.id for task in removed[start : start + _AT_ONCE]))
    give_space_back()
    prune_images(store.images_in_use())
    return Pruned(removed, with_work, prune_records(cutoff, their_records))


def _is_recent(task: Task, cutoff: datetime) -> bool:
    """An accept or a discard can be undone for as long as a task of that age would stay."""
    if task.ended_at is None or task.ended_at > cutoff:
        return True
    record = task.worktree and Kept(task.worktree).closing
    return bool(record and record.exists() and record.stat().st_mtime > cutoff.timestamp())


def _with_linked(staying: list[Task], tasks: dict[str, Task]) -> set[str]:
    """A task that stays needs those that it continues or waits for, its children, and all in its worktree."""
    dependents = defaultdict[str | None, list[str]](list)
    for task in tasks.values():
        dependents[task.parent].append(task.id)
        if task.worktree:
            dependents[task.worktree.id].append(task.id)
    needed = {task.id for task in staying}
    unvisited = list(staying)
    while unvisited:
        task = unvisited.pop()
        after = store.spec_of(task.id).after if task.is_live else None
        for linked in (task.previous, task.next, after, *dependents[task.id]):
            if linked in tasks and linked not in needed:
                needed.add(linked)
                unvisited.append(tasks[linked])
    return needed
