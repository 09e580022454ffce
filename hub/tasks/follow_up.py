"""What comes after a task: a reply in its session."""

from dataclasses import replace
from pathlib import Path

from adapters.protocol import MovesSessions
from hub.agents.catalog import find_adapter
from hub.sessions import task_refs
from hub.store import tasks as store
from hub.tasks.control import get_task, require_workspace, session_to_continue
from hub.tasks.findings import still_open
from hub.tasks.worktrees.checkouts import require_origin
from hub.tasks.worktrees.commits import has_commit
from schemas.ids import BUILT_IN
from schemas.policy import Access
from schemas.task import PromptPart, Task, TaskSpec, Worktree


def reply_spec(
    reference: str, prompt: list[PromptPart], access: Access | None = None
) -> tuple[TaskSpec, bool]:
    """The next task in this task's session, and whether it must queue. It keeps the rules and the check."""
    from hub.config.settings import load_settings

    task = end_of_conversation(get_task(reference, task_refs.GO_ON))
    left_no_session = not task.is_live and task.session_id is None and store.kind_of(task.id) == "check"
    if not left_no_session and (not task.is_live or not load_settings().keep_session_refs):
        session_to_continue(task)
    if not task.is_accepted:
        require_workspace(task)
    # The session has not seen the findings that failed its task, unless the user sends their pick of them.
    has_failed = task.error and task.error.class_ == "review_failed"
    is_own = prompt and all(part.author != "reviewer" for part in prompt)
    unheard = still_open(task) if has_failed and is_own else []
    spec = replace(
        store.spec_of(task.id),
        prompt=[*prompt, *unheard],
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
        fail_on=None,
        images=[],
    )
    if left_no_session:
        return _from_brief(task, replace(spec, reply=False)), False
    return _in_project(task, spec) if task.is_accepted else spec, task.is_live


def _in_project(task: Task, spec: TaskSpec) -> TaskSpec:
    """An agent whose sessions are tied to their folder gets a new one, from a brief."""
    assert task.worktree
    require_origin(task.worktree)
    folder = task.project_folder if Path(task.project_folder).is_dir() else task.worktree.repository
    told = (
        f"The user accepted your work. The folder {task.worktree.path} is gone: you now work in {folder}, "
        "among the user's own files, which may have changed. Read a file again before you edit it."
    )
    if branch := branch_apart(task.worktree):
        told += f" Your work is on the branch {branch}, not in these files. Switch to it only if asked to."
    spec = replace(spec, cwd=folder, worktree=False, prompt=[PromptPart("harness", told), *spec.prompt])
    if resumes_anywhere(task.agent):
        return replace(spec, resume=task.session_id)
    return _from_brief(task, spec)


def _from_brief(task: Task, spec: TaskSpec) -> TaskSpec:
    from hub.sessions.handoff import continuation
    from hub.sessions.task_sessions import task_transcript

    source = task_transcript(task)
    plan = continuation(
        source, task.agent, Path(spec.cwd), new=True, with_record=not spec.no_record, stays=True
    )
    return plan.handover.prepended_to(spec)


def branch_apart(worktree: Worktree) -> str | None:
    """The branch that its work was accepted to, unless the user's HEAD has that commit by now."""
    is_apart = worktree.commit and not has_commit(Path(worktree.repository), "HEAD", worktree.commit)
    return worktree.branch if is_apart else None


def resumes_anywhere(agent: str) -> bool:
    native = find_adapter(agent).native
    return agent == BUILT_IN or (isinstance(native, MovesSessions) and native.RESUMES_ANYWHERE)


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
