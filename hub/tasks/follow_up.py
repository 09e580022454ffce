"""What comes after a task: a reply in its session, and its worktree accepted, discarded or brought back."""

from dataclasses import replace

from hub.sessions import task_refs
from hub.store import tasks as store
from hub.task_marker import refuse_inside_a_task
from hub.tasks.control import get_task, require_workspace, session_to_continue
from hub.tasks.worktrees import lifecycle
from hub.tasks.worktrees.lifecycle import Outcome
from hub.tasks.worktrees.merging import Mine
from schemas.policy import Access
from schemas.task import PromptPart, Task, TaskSpec


def reply_spec(
    reference: str, prompt: list[PromptPart], access: Access | None = None
) -> tuple[TaskSpec, bool]:
    """The next task in this task's session, and whether it must queue. It keeps the rules and the check."""
    from hub.config.settings import load_settings

    task = end_of_conversation(get_task(reference, task_refs.GO_ON))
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
        kind="run",
        copies=None,
        images=[],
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


def accept(reference: str, *, mine: Mine | None = None, with_ignored: bool = False) -> Outcome:
    refuse_inside_a_task("accept a task's work")
    return lifecycle.accept(get_task(reference, task_refs.CLOSE), mine=mine, with_ignored=with_ignored)


def discard(reference: str) -> Outcome:
    refuse_inside_a_task("discard a task's work")
    return lifecycle.discard(get_task(reference, task_refs.CLOSE))


def undo(reference: str) -> Outcome:
    refuse_inside_a_task("undo an accept or a discard")
    return lifecycle.undo(get_task(reference, task_refs.UNDO))
