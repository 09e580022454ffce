"""Where a task that a schedule started stands now."""

from schemas.task import Task


def last_of(task_id: str | None) -> Task | None:
    """The task, or the one that took over from it by failover. None if it was pruned or never started."""
    if task_id is None:
        return None
    from hub.store import tasks
    from hub.tasks.control import get_task, latest

    return latest(get_task(task_id)) if tasks.get(task_id) else None
