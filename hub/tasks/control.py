"""What any process can do with a task: look, wait, answer and cancel."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adapters.host.system import is_locked
from hub.config.paths import task_lock
from hub.sessions import task_refs
from hub.sessions.projects import Project
from hub.store import tasks as store
from hub.task_marker import refuse_inside_a_task
from hub.tasks.guard import settle
from hub.tasks.prompts import caller
from schemas.errors import HubError
from schemas.policy import Approval, Decision
from schemas.task import Task
from schemas.text import well_formed
from schemas.tools import ToolCall

if TYPE_CHECKING:
    from schemas.events import Event

POLL_SECONDS = 0.05
_IDLE_POLL_SECONDS = 0.1
CANCEL_PATIENCE = 5.0


def get_task(reference: str, purpose: task_refs.Purpose = task_refs.LOOK) -> Task:
    """By id, a unique start of one, or `last`."""
    found = task_refs.find_tasks(reference, purpose)
    if len(found) == 1:
        return settle(found[0])
    if found:
        ids = ", ".join(task.id for task in found)
        raise HubError(f"{reference!r} starts several task ids: {ids}.", recovery="Give more of the id.")
    problem = f"There is no task {reference!r}."
    if reference == task_refs.LAST:
        problem = (
            "This project has no task of yours, so name one." if store.newest(1) else "There is no task yet."
        )
    raise HubError(
        problem, recovery="`aahub tasks` lists them; `aahub run` starts one.", error_class="not_found"
    )


def list_tasks(limit: int | None = None, project: Path | None = None) -> list[Task]:
    """The newest first. A live task is listed however old it is."""
    if project is None:
        found = [*store.newest(limit), *store.live()]
    else:
        holds = Project(project).holds
        ids = islice((task_id for task_id, folder in store.folders() if holds(folder)), limit)
        found = [
            *filter(None, map(store.get, ids)),
            *(task for task in store.live() if holds(task.project_folder)),
        ]
    return [settle(task) for task in {task.id: task for task in found}.values()]


def live_tasks(besides: str = "") -> list[Task]:
    return [task for task in map(settle, store.live(besides)) if task.is_live]


def latest(task: Task) -> Task:
    """The task that has the work now, after any failover."""
    while task.next and (following := store.get(task.next)):
        task = settle(following)
    return task


class Watch:
    """Tells when a task is worth reading again, without reading it."""

    def __init__(self) -> None:
        self._seen: object = None

    def has_news(self, task_id: str) -> bool:
        before, self._seen = self._seen, (task_id, store.progress(task_id))
        return self._seen != before or not is_locked(task_lock(task_id))

    def wait(self, task_id: str, deadline: float = math.inf) -> None:
        pause = POLL_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            if self.has_news(task_id):
                return
            pause = _IDLE_POLL_SECONDS


def wait_for(
    reference: str, timeout: float | None = None, on_request: Callable[[Task], None] = lambda task: None
) -> Task:
    """The last task of the failover chain, once it has ended or as it is after `timeout`."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    task = latest(get_task(reference))
    seen = set[tuple[str, str]]()
    watch = Watch()
    while task.is_live and time.monotonic() < deadline:
        if requests := {(task.id, approval.id) for approval in task.pending} - seen:
            seen |= requests
            on_request(task)
        watch.wait(task.id, deadline)
        task = latest(get_task(task.id))
    return task


def follow(task: Task, *, wait: bool = True) -> "Iterator[Event]":
    """The events so far; with `wait`, also those to come, through any failover."""
    after = 0
    watch = Watch()
    while True:
        for event in store.events(task.id, after=after):
            after = event.seq
            yield event
        if not wait or not (task.is_live or task.next):
            return
        if task.is_live:
            watch.wait(task.id)
            task = get_task(task.id)
        elif task.next:
            task, after = get_task(task.next), 0


def answer(reference: str, decision: Decision, approval_id: str | None = None) -> Task:
    """Answer the oldest request of a task, or the one named, and return once the task has taken it."""
    task = latest(get_task(reference, task_refs.ANSWER))
    if caller() != "human":
        decision = replace(decision, by="agent")
        if decision.for_project:
            raise HubError(
                "Only the user can keep an approval for the project.",
                recovery="Run it from your own terminal.",
                error_class="denied",
            )
        if decision.decision != "reject":
            _check_agent_may_approve(task)
    approval = pending_approval(task, approval_id)
    if decision.decision not in approval.allowed_decisions:
        raise HubError(
            f"{task.agent} cannot run this call with other arguments.",
            recovery=f"Deny it and say what to do instead: aahub tasks deny {task.id} --feedback TEXT",
        )
    _check_edit(decision.edited_args or {}, approval.tool_call)
    if not store.add_answer(task.id, approval.id, decision):
        raise HubError("That request has just been answered.", recovery=f"See `aahub tasks show {task.id}`.")
    deadline = time.monotonic() + 2
    while any(waiting.id == approval.id for waiting in task.pending) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS / 2)
        task = get_task(task.id)
    return task


def answer_question(reference: str, text: str, approval_id: str | None = None) -> Task:
    """Answer the oldest question of a task, or the one named, in words or by an option's number."""
    if caller() != "human":
        raise HubError(
            "Only the user can answer a task's question, since the agent takes the answer for their words.",
            recovery="Run it from your own terminal.",
            error_class="denied",
        )
    if not text.strip():
        raise HubError("The answer is empty.", recovery="Give your words, or the number of an option.")
    task = latest(get_task(reference, task_refs.ANSWER))
    oldest = next((waiting.id for waiting in task.pending if waiting.question), None)
    request = pending_approval(task, approval_id or oldest)
    if request.question is None:
        raise HubError(
            f"The task {task.id} waits for an approval, not for an answer.",
            recovery=f"See `aahub tasks show {task.id}`, then `approve` or `deny` it.",
        )
    return answer(task.id, Decision(decision="approve", answer=well_formed(text)), request.id)


def _check_edit(edited: dict[str, Any], call: ToolCall) -> None:
    if unknown := edited.keys() - call.args.keys():
        raise HubError(
            f"This call of {call.name} has no argument {min(unknown)!r}.",
            recovery=f"It has: {', '.join(call.args)}.",
        )
    if "command" in edited and not (isinstance(edited["command"], str) and edited["command"].strip()):
        raise HubError("The command to run instead is empty.", recovery="Give one, or deny the call.")


def _check_agent_may_approve(task: Task) -> None:
    """An agent that the user drives asks them before it runs this command; one that delegated has no say."""
    refuse_inside_a_task("approve a request")
    while task.parent and (parent := store.get(task.parent)) and not store.spec_of(task.id).user_approves:
        task = parent
    if store.spec_of(task.id).user_approves:
        raise HubError(
            "Only the user can approve a request of a task that an agent delegated.",
            recovery="Run it from your own terminal.",
            error_class="denied",
        )


def pending_approval(task: Task, approval_id: str | None) -> Approval:
    found = next((waiting for waiting in task.pending if approval_id in (None, waiting.id)), None)
    if found is None:
        what = f"no request {approval_id}" if task.pending else f"no request: its status is `{task.status}`"
        raise HubError(f"The task {task.id} waits on {what}.", recovery=f"See `aahub tasks show {task.id}`.")
    return found


def cancel(reference: str) -> Task:
    """Return once the task has stopped. A worker that does not answer is killed, if it is the task's own."""
    task = latest(get_task(reference, task_refs.CANCEL))
    deadline = time.monotonic() + CANCEL_PATIENCE
    while task.is_live and time.monotonic() < deadline:
        if not store.cancel_requested(task.id):
            store.request_cancel(task.id)
        time.sleep(POLL_SECONDS)
        task = latest(get_task(task.id))
    if task.is_live and task.worker_pid and (started := store.worker_started(task.id)):
        from adapters.host.process_tree import ProcessTree

        ProcessTree(known={task.worker_pid: started}).end(grace=0)
        task = wait_for(task.id, CANCEL_PATIENCE)
    if task.is_live:
        raise HubError(
            f"The task {task.id} was told to stop, but its program (pid {task.worker_pid}) is busy.",
            recovery="It stops as soon as that program answers. Ending that program ends the task too.",
            error_class="timeout",
        )
    return task


def session_to_continue(task: Task) -> str:
    if task.session_id is None:
        why = "its agent never opened one, or keep_session_refs is off"
        raise HubError(
            f"The task {task.id} has no session to continue: {why}.",
            recovery=f"Go on from a brief of it: aahub run --from {task.id} PROMPT",
            error_class="unknown_session",
        )
    return task.session_id


def require_workspace(task: Task) -> None:
    """An empty worktree counts: it is made anew for whoever goes on in it."""
    if (closed := task.closed_worktree) is None:
        require_folder(task)
    elif closed.state != "open":
        raise HubError(
            f"The worktree of the task {task.id} was {closed.state}, so its session has no folder.",
            recovery=f"Go on in your own folder: aahub run --from {task.id} PROMPT",
        )


def require_folder(task: Task) -> None:
    if not Path(task.cwd).is_dir():
        raise HubError(
            f"The folder of the task {task.id}, {task.cwd}, is gone.",
            recovery=f"Go on in another: aahub run --from {task.id} --cwd DIR PROMPT",
        )
