"""What comes after a task: a reply in its session, its worktree accepted or discarded, and pruning."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hub.store import tasks as store
from hub.store.db import transaction
from hub.task_marker import refuse_inside_a_task
from hub.tasks import worktrees
from hub.tasks.control import get_task, list_tasks, require_workspace, session_to_continue
from schemas.errors import HubError
from schemas.events import ToolCalled
from schemas.policy import Access
from schemas.task import PromptPart, Task, TaskDiff, TaskSpec, Worktree
from schemas.text import some_of
from schemas.tools import READ_TOOLS


def reply_spec(
    reference: str, prompt: list[PromptPart], access: Access | None = None
) -> tuple[TaskSpec, bool]:
    """The next task in this task's session, and whether it must queue. It keeps the rules and the check."""
    from hub.config.settings import load_settings

    task = end_of_conversation(get_task(reference))
    if not task.is_live or not load_settings().keep_session_refs:
        session_to_continue(task)
    require_workspace(task)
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


def end_of_conversation(task: Task) -> Task:
    """Replies form one line, so that two never write to the session at once."""
    while _never_got_going(task) and task.previous and store.spec_of(task.id).reply:
        task = get_task(task.previous)
    while True:
        replies = (get_task(later.id) for later in _replies_to(task))
        following = next((reply for reply in replies if not _never_got_going(reply)), None)
        if following is None and task.next is None:
            return task
        task = following or get_task(task.next or "")


def _replies_to(task: Task) -> list[Task]:
    return [later for later in store.continuations(task.id) if store.spec_of(later.id).reply]


def _never_got_going(task: Task) -> bool:
    return not task.is_live and task.session_id is None and task.next is None


def worktree_of(task: Task) -> Worktree:
    if task.worktree is None:
        changed = f" It changed: {some_of(task.changed_files, 10)}." if task.changed_files else ""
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
    refuse_inside_a_task("discard a task's work")
    task = get_task(reference)
    if worktree_of(task).state == "accepted":
        raise HubError(
            f"The work of {task.id} was already accepted, and is in your files.",
            recovery="To undo it, see `git diff` and use `git restore`.",
        )
    return _close(task, accepted=False)


def _close(task: Task, *, accepted: bool) -> Task:
    worktree = worktree_of(task)
    sharing = [get_task(other.id) for other in store.sharing_worktree(worktree.path)]
    if busy := next((other for other in sharing if other.is_live), None):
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
    refuse_inside_a_task("prune tasks")
    result = Pruned()
    tasks = list_tasks()
    cutoff = datetime.now(UTC) - older_than
    staying = [task for task in tasks if not task.ended_at or task.ended_at > cutoff]
    result.kept_for_their_work = [task for task in tasks if task not in staying and _may_hold_work(task)]
    staying += result.kept_for_their_work
    needed = _linked_to(staying, {task.id: task for task in tasks})
    for task in tasks:
        if task.id in needed:
            continue
        if task.worktree and not any(
            other.id in needed for other in store.sharing_worktree(task.worktree.path)
        ):
            worktrees.discard_worktree(task.worktree)
        store.delete(task.id)
        result.removed.append(task)
    return result


def _may_hold_work(task: Task) -> bool:
    """A diff cannot tell: work may lie in an ignored folder, or in a commit that is not checked out."""
    if task.worktree is None or task.worktree.state != "open" or not Path(task.worktree.path).exists():
        return False
    calls = (
        event.tool_call for event in store.events(task.id, tokens=False) if isinstance(event, ToolCalled)
    )
    could_write = task.access != "read" and any(call.name not in READ_TOOLS for call in calls)
    return could_write or worktrees.has_unaccepted_work(task.worktree)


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
