"""What comes after a task: a reply in its session, its worktree accepted or discarded, and pruning."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from hub.store import tasks as store
from hub.store.db import transaction
from hub.tasks import worktrees
from hub.tasks.ceiling import refuse_inside_a_task
from hub.tasks.control import get_task, latest, list_tasks
from schemas.errors import HubError
from schemas.policy import Access
from schemas.task import PromptPart, Task, TaskDiff, TaskSpec, Worktree


def reply_spec(
    reference: str, prompt: list[PromptPart], access: Access | None = None
) -> tuple[TaskSpec, bool]:
    """The next task in this task's session, and whether it must queue. It keeps the rules and the check."""
    from hub.config.settings import load_settings
    from hub.tasks.execution import session_to_continue
    from hub.tasks.workspace import require_open_worktree

    task = _end_of_conversation(get_task(reference))
    if not task.is_live or not load_settings().keep_session_refs:
        session_to_continue(task)
    require_open_worktree(task)
    spec = replace(
        store.spec_of(task.id),
        prompt=prompt,
        cwd=task.cwd,
        agent=task.agent,
        access=access or task.access,
        previous=task.id,
        reply=True,
        resume=None,
        after=None,
        not_before=None,
        name=None,
    )
    return spec, task.is_live


def _end_of_conversation(task: Task) -> Task:
    """Replies form one line, so that two never write to the session at once."""
    task = latest(task)
    while later := store.continuations(task.id):
        following = latest(get_task(later[0].id))
        if not following.is_live and following.session_id is None:  # it never got going
            break
        task = following
    return task


def worktree_of(task: Task) -> Worktree:
    if task.worktree is None:
        changed = f" It changed: {', '.join(task.changed_files[:10])}." if task.changed_files else ""
        raise HubError(
            f"The task {task.id} has no worktree: it works directly in {task.cwd}.{changed}",
            recovery="See `git diff` there. To keep a task's work apart, start it with --worktree.",
        )
    return task.worktree


def task_diff(task: Task) -> TaskDiff:
    work = worktrees.worktree_diff(worktree_of(task))
    patch = work.patch.decode("utf-8", "surrogateescape")
    return TaskDiff(
        task=task.id, files=work.files, added_lines=work.insertions, removed_lines=work.deletions, patch=patch
    )


def accept(reference: str) -> Task:
    refuse_inside_a_task("accept a task's work")
    return _close(get_task(reference), accepted=True)


def discard(reference: str) -> Task:
    return _close(get_task(reference), accepted=False)


def _close(task: Task, *, accepted: bool) -> Task:
    worktree = worktree_of(task)
    sharing = [get_task(other.id) for other in store.sharing_worktree(worktree.path)]
    queued = [get_task(later.id) for other in sharing for later in store.continuations(other.id)]
    if busy := next((other for other in (*sharing, *queued) if other.is_live), None):
        raise HubError(
            f"The task {busy.id} is still {busy.status} in this worktree.",
            recovery=f"Run `aahub tasks wait {busy.id}` or `aahub tasks cancel {busy.id}` first.",
        )
    closed = worktrees.accept_worktree(worktree) if accepted else worktrees.discard_worktree(worktree)
    with transaction():
        for other in sharing:
            store.save(replace(other, worktree=closed))
    return replace(task, worktree=closed)


@dataclass
class Pruned:
    removed: list[Task] = field(default_factory=list)
    kept_for_their_work: list[Task] = field(default_factory=list)


def prune(older_than: timedelta = timedelta()) -> Pruned:
    """Forget ended tasks, and remove their worktrees that hold no work."""
    result = Pruned()
    tasks = list_tasks()
    cutoff = datetime.now(UTC) - older_than
    staying = [task for task in tasks if not task.ended_at or task.ended_at > cutoff]
    needed = _linked_to(staying, {task.id: task for task in tasks})
    for task in tasks:
        if task.id in needed:
            continue
        if task.worktree and worktrees.has_unaccepted_work(task.worktree):
            result.kept_for_their_work.append(task)
            continue
        if task.worktree:
            worktrees.discard_worktree(task.worktree)
        store.delete(task)
        result.removed.append(task)
    return result


def _linked_to(staying: list[Task], tasks: dict[str, Task]) -> set[str]:
    """A task that stays needs the ones that it continues or waits for, and its children."""
    needed = {task.id for task in staying}
    for task in staying:  # grows as it is walked
        after = store.spec_of(task.id).after if task.is_live else None
        children = [other.id for other in tasks.values() if other.parent == task.id]
        for linked in (task.previous, task.next, after, *children):
            if linked in tasks and linked not in needed:
                needed.add(linked)
                staying.append(tasks[linked])
    return needed
