"""Finish with a task's worktree: accept its work, hand a conflict back, discard it, or take that back."""

from collections.abc import Iterator, Sequence

from hub.config.secrets import without_secrets
from hub.sessions import task_refs
from hub.sessions.task_sessions import title_of
from hub.store import tasks as store
from hub.task_marker import refuse_inside_a_task
from hub.tasks.control import get_task, live_tasks
from hub.tasks.follow_up import end_of_conversation, reply_spec
from hub.tasks.prompts import as_data
from hub.tasks.worktrees import lifecycle
from hub.tasks.worktrees.accepting import Acceptance as Acceptance
from hub.tasks.worktrees.conflicts import TASKS, USERS
from hub.tasks.worktrees.conflicts import ConflictError as ConflictError
from hub.tasks.worktrees.lifecycle import Outcome as Outcome
from hub.tasks.worktrees.merging import RevertError as RevertError
from schemas.task import PromptPart, Task, TaskSpec, own_request
from schemas.text import one_line

_MERGE = (
    "The user's files have changed since you began, and conflict with your work. Those changes are merged "
    f'into your folder, with conflict markers that name the sides "{TASKS}" and "{USERS}". Resolve each '
    "conflict so that what both sides meant is kept, and remove the markers. Edit the files only: git has no "
    "merge under way, and there is nothing to commit."
)
_UNMARKED = "Conflicts that no marker can show, as where one side deleted the file or it is binary"


def accept(reference: str, how: Acceptance | None = None) -> Outcome:
    """Raises ConflictError where `how.markers` or `hand_back` is the way on."""
    refuse_inside_a_task("accept a task's work")
    task = get_task(reference, task_refs.CLOSE)
    first = store.get(lifecycle.worktree_of(task).id) or task
    last = end_of_conversation(task)
    outcome = lifecycle.accept(task, how, title=_subject(first))
    if last.error:
        ended = f"The task {last.id} did not succeed ({last.error.class_}), and its work is taken as it is."
        outcome.notes.append(ended)
        outcome.task.warnings.append(ended)
    return outcome


def _subject(task: Task) -> str:
    """The first line of its request, since the rest may not be meant for a repository's history."""
    parts = store.spec_of(task.id).prompt
    request = next((part.text for part in own_request(parts)), "")
    line = request.strip()[:2_000].partition("\n")[0]
    return one_line(without_secrets(line), 72) or title_of(task)


def hand_back(reference: str) -> TaskSpec:
    """Merge the user's files into the worktree. Returns the reply to run, which resolves the conflicts."""
    refuse_inside_a_task("merge the user's files into a task's work")
    task = get_task(reference, task_refs.CLOSE)
    spec, _ = reply_spec(task.id, [])  # first, since there may be no session to go on in
    marked, unmarked = lifecycle.merge_users_files(task)
    lists = {"Files with conflict markers, from the repository's top": marked, _UNMARKED: unmarked}
    spec.prompt = [PromptPart("harness", _MERGE)]
    spec.prompt += [as_data("\n".join(names), what) for what, names in lists.items() if names]
    return spec


def rivals(task: Task) -> list[Task]:
    """The others of its comparison whose worktrees could be discarded, once its own is accepted."""
    if not (task.worktree and task.is_accepted and store.get(task.worktree.id)):
        return []
    busy = {each.worktree.id for each in live_tasks() if each.worktree}
    others = filter(None, map(store.get, store.spec_of(task.worktree.id).rivals))
    return [other for other in others if other.open_worktree and other.id not in busy]


def discard(references: Sequence[str]) -> Iterator[Outcome]:
    """One for each worktree, as it goes. If one of them cannot be discarded, none is."""
    refuse_inside_a_task("discard a task's work")
    named = [get_task(reference, task_refs.CLOSE) for reference in references]
    tasks = {lifecycle.worktree_of(task).id: task for task in named}.values()
    for task in tasks:
        lifecycle.require_discardable(task)
    return map(lifecycle.discard, tasks)


def undo(reference: str) -> Outcome:
    refuse_inside_a_task("undo an accept or a discard")
    return lifecycle.undo(get_task(reference, task_refs.UNDO))
