"""A task that takes another session's work over, from a brief of it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from hub.sessions.briefing import project_folder
from hub.sessions.handoff import continuation, handover_warnings
from hub.sessions.handoff_records import record_handoff
from hub.sessions.handover import Handover
from hub.store import tasks as store
from hub.tasks.control import require_folder
from hub.tasks.prompts import whole_request
from hub.tasks.worktrees.lifecycle import make_ready
from schemas.policy import with_restrictions
from schemas.task import PromptPart, TaskSpec
from schemas.transcript import Author, Transcript


def in_workspace_of(source: Transcript, spec: TaskSpec) -> TaskSpec:
    """The spec moved to where the work is: the session's folder, or a task's open worktree."""
    task = store.get(source.id)
    if task and task.worktree and task.worktree.state != "open":
        return replace(spec, cwd=task.worktree.repository)
    if task and task.worktree:
        make_ready(task)
        return replace(spec, cwd=task.cwd, previous=task.id)
    return replace(spec, cwd=str(project_folder(source) or spec.cwd))


def require_folder_of(source: Transcript) -> None:
    """A session may come from another machine, but a task's folder was here: its loss needs a decision."""
    if (task := store.get(source.id)) and not task.closed_worktree:
        require_folder(task)


def with_terms_of(source: Transcript, spec: TaskSpec) -> TaskSpec:
    """A task's `deny` and `ask` rules carry over; with no new prompt, so does an unfinished one's request."""
    task = store.get(source.id)
    if task is None:
        return spec
    earlier = store.spec_of(task.id)
    spec = replace(spec, rules=with_restrictions(spec.rules, earlier.rules))
    if spec.prompt or task.error is None or task.name:
        return spec
    return replace(spec, prompt=whole_request(earlier), schema=spec.schema or earlier.schema)


def brief_for(
    spec: TaskSpec, source: Transcript, *, new: bool = False, ref: str | None = None
) -> tuple[TaskSpec, Handover]:
    """Going back to an agent resumes its earlier session, with a brief of only what happened since."""
    assert spec.agent
    cwd = Path(spec.cwd).resolve()
    moves = spec.worktree and spec.previous is None
    plan_for = partial(continuation, source, spec.agent, cwd, ref=ref, with_record=not spec.no_record)
    plan = plan_for(new=new or moves)
    if plan.resume and plan.cwd.resolve() != cwd:  # a session goes on only in its own folder
        plan = plan_for(new=True)
    plan.brief.warnings += handover_warnings(source, cwd)
    return replace(spec, resume=plan.resume), plan.handover


def with_brief(
    spec: TaskSpec, handover: Handover, source: Transcript | None = None, author: Author = "harness"
) -> TaskSpec:
    """The brief goes before the prompt. With its `source`, the handoff is recorded."""
    message = handover.send()
    if source and spec.agent:
        record_handoff(source, spec.agent, cwd=spec.cwd, target_session=spec.resume)
    return replace(
        spec,
        prompt=[PromptPart("harness", message.title), PromptPart(author, message.brief), *spec.prompt],
        record=str(message.record) if message.record and not spec.no_record else None,
    )
