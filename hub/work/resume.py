"""Open a session again in its own agent's UI."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hub.agents.catalog import find_adapter
from hub.config.paths import from_home
from hub.internal import aahub_command
from hub.sessions.briefing import project_folder
from hub.sessions.handoff import folder_to_go_on
from hub.sessions.native_ui import native_ui_of, open_native_ui, run_in_foreground
from hub.sessions.reading import is_file_ref, read_session
from hub.sessions.record_files import record_of_session
from hub.sessions.task_accounts import session_environment
from hub.store import tasks as store
from hub.tasks import control
from hub.tasks.follow_up import end_of_conversation, resumes_anywhere
from hub.tasks.worktrees.lifecycle import make_ready
from hub.work.choosing import choose
from hub.work.person import Person
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.task import Task
from schemas.text import one_line
from schemas.transcript import Transcript


@dataclass(frozen=True, slots=True)
class OwnUi:
    """An agent's own UI, with every question settled. `run` gives it the terminal, and returns its code."""

    agent: str
    folder: Path
    run: Callable[[], int]


def prepare_resume(ref: str, here: Path, person: Person) -> OwnUi:
    source = read_session(ref, here, on_choice=person.tell)
    return _prepare(_stored_copy(source, ref, here) if is_file_ref(ref, here) else source, here, person)


def offer_resume(source: Transcript, ref: str | None, here: Path, person: Person) -> OwnUi | None:
    """For a session that is about to be handed to the very agent that has it."""
    task = store.get(source.id)
    if source.is_kept or source.is_subagent or is_file_ref(ref, here) or (task and not task.session_id):
        return None
    if project_folder(source) is None and not resumes_anywhere(source.agent):
        return None
    label = find_adapter(source.agent).label
    person.tell(f"{label} has this session itself: `aahub resume {source.id}` opens it whole, with no brief.")
    return _prepare(source, here, person) if person.agrees("Resume it instead?", default=True) else None


def holder_of_session(task: Task) -> Task:
    """The task of this one's conversation that runs now, or ran last."""
    task = end_of_conversation(task)
    while task.status == "queued" and task.previous and control.get_task(task.previous).is_live:
        task = control.latest(control.get_task(task.previous))  # its queue is cancelled with it
    return task


def prepare_task(task: Task, folder: Path, person: Person) -> OwnUi:
    """Go on with a task's session in its CLI. A task that still runs is cancelled, if the user agrees."""
    session_id = control.session_to_continue(task)
    native_ui_of(task.agent)
    launch = choose(task.agent, folder, person, for_task=False, kept=store.spec_of(task.id).variables)
    _take_from(task, person)
    for warning in rules_left_behind(task):
        person.tell(warning)
    record = record_of_session(task.agent, session_id)
    return OwnUi(
        task.agent, folder, partial(open_native_ui, launch, folder, resume=session_id, record=record)
    )


def rules_left_behind(task: Task | None) -> list[str]:
    if task and any(rule.decision != "allow" and not rule.agent for rule in store.spec_of(task.id).rules):
        return [f"The deny and ask rules of the task {task.id} do not hold in an agent's own screen."]
    return []


def _prepare(source: Transcript, here: Path, person: Person) -> OwnUi:
    task = store.newest_in_session(source.agent, source.id)
    if task and task.id == source.id:
        task = holder_of_session(control.get_task(task.id))
        agent, session_id = task.agent, control.session_to_continue(task)
        name = task.id
        if task.status != "running" or agent == BUILT_IN:  # its CLI may have deleted the session since
            source = _session_of(task, here)
    else:
        task = task and control.get_task(task.id)  # which notices one that has died
        agent, session_id, name = source.agent, source.id, source.ref
    adapter = find_adapter(agent)
    if source.is_kept:
        raise _only_by_brief(f"{adapter.label} no longer has this session; aahub kept only its record.", name)
    if source.is_subagent and not task:
        raise _only_by_brief("This is a subagent's session, which only its parent can go on with.", name)
    if agent != BUILT_IN:
        _refuse_if_open(agent, session_id, task, person)
    folder = _folder(source, task, name, here, person)
    if agent == BUILT_IN:
        reopen = _prepare_thread(session_id, task, folder, person)
    elif task:
        reopen = prepare_task(task, folder, person)
    else:
        launch = choose(agent, folder, person, for_task=False)
        reopen = OwnUi(
            agent, folder, partial(open_native_ui, launch, folder, resume=session_id, as_left=True)
        )
    person.tell(f"Resuming {agent}:{session_id} in {from_home(str(folder))}.")
    return reopen


def _stored_copy(source: Transcript, ref: str, here: Path) -> Transcript:
    """An agent opens only what is in its own store. A file may be from there."""
    try:
        return read_session(source.ref, here)
    except HubError:
        raise _only_by_brief("This session is in no agent's store on this machine.", ref) from None


def _session_of(task: Task, here: Path) -> Transcript:
    adapter = find_adapter(task.agent)
    if task.agent != BUILT_IN:
        native_ui_of(task.agent)
    try:
        return read_session(f"{task.agent}:{task.session_id}", here)
    except HubError:
        raise _only_by_brief(f"{adapter.label} has no session of the task {task.id}.", task.id) from None


def _refuse_if_open(agent: str, session_id: str, task: Task | None, person: Person) -> None:
    native = native_ui_of(agent)
    if not (task and task.is_live) and native.is_open(session_id, session_environment(agent, session_id)):
        label = find_adapter(agent).label
        _require(person, f"It seems to be open in {label}, and two windows would split it. Open it anyway?")


def _folder(source: Transcript, task: Task | None, name: str, here: Path, person: Person) -> Path:
    if task and _has_open_worktree(task):
        return Path(task.cwd)  # an empty worktree is made anew
    if folder := project_folder(source):
        return folder
    problem = f"Its folder, {one_line(source.cwd, 200)}, is gone" if source.cwd else "It names no folder"
    if not resumes_anywhere(source.agent):
        label = find_adapter(source.agent).label
        raise _only_by_brief(f"{problem}, and {label} resumes a session only where it began.", name)
    is_known = task and Path(task.project_folder).is_dir()
    folder = Path(task.project_folder) if task and is_known else folder_to_go_on(source, here)
    _require(person, f"{problem}. Resume it in {folder}?", default=True)
    return folder


def _prepare_thread(thread_id: str, task: Task | None, folder: Path, person: Person) -> OwnUi:
    if task and store.kind_of(task.id) != "chat":  # a chat that is open refuses a second one by itself
        _take_from(task, person)
    elif task and _has_open_worktree(task):
        make_ready(task)
    command = aahub_command("chat", "--resume", thread_id)
    return OwnUi(BUILT_IN, folder, partial(run_in_foreground, command, folder, dict(os.environ)))


def _take_from(task: Task, person: Person) -> None:
    if (running := control.latest(task)).is_live:  # perhaps on another agent, after a failover
        _require(person, f"The task {running.id} is {running.status}. Cancel it and take over?")
        control.cancel(running.id)
    if _has_open_worktree(task):
        make_ready(task)


def _has_open_worktree(task: Task) -> bool:
    """Unlike `task.open_worktree`, also an empty one, which has no folder until it is made ready."""
    return task.worktree is not None and task.worktree.state == "open"


def _require(person: Person, question: str, *, default: bool = False) -> None:
    if not person.agrees(question, default=default):
        raise HubError("Stopped: nothing was opened.", recovery="", error_class="cancelled")


def _only_by_brief(problem: str, ref: str) -> HubError:
    return HubError(
        problem,
        recovery=f"Go on from a brief of it, in any agent: aahub handoff {one_line(ref, 300)} --to AGENT",
        error_class="unsupported",
    )
