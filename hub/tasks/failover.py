"""When an agent is out of quota, logged out or unreachable: who goes on, and what they are told."""

import shlex
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from hub.agents.choose import choose_agent
from hub.tasks.admission import WAIT
from schemas.errors import Failure, HubError
from schemas.events import Notice
from schemas.task import PromptPart, Task, TaskSpec

CAUSES = ("quota", "auth", "network")
_AFTER_RESET = timedelta(seconds=5)


@dataclass
class Plan:
    spec: TaskSpec | None = None
    notices: list[Notice] = field(default_factory=list)


def plan(task: Task, spec: TaskSpec, failure: Failure, session_id: str | None) -> Plan:
    """The first fallback that can go on. With none, the failure is given the command to do it by hand."""
    result = Plan()
    if failure.class_ not in CAUSES:
        return result
    for index, choice in enumerate(spec.fallback):
        rest = replace(
            spec, fallback=spec.fallback[index + 1 :], previous=task.id, cwd=task.cwd, reply=False, after=None
        )
        try:
            if choice == WAIT:
                result.spec, how = _after_reset(task, rest, failure, session_id)
            else:
                result.spec, how = _on_other_agent(
                    replace(task, status="failed", error=failure), rest, choice
                )
        except HubError as error:
            result.notices.append(
                Notice(text=f"The fallback `{choice}` was skipped: {error}", level="warning")
            )
            continue
        result.notices.append(Notice(text=f"{task.agent} stopped ({failure.class_}). {how}", level="warning"))
        return result
    if task.parent is None and (command := _command_to_go_on(task, spec)):
        failure.recovery = f"{failure.recovery} To go on with another agent now: {command}".strip()
    return result


def _after_reset(
    task: Task, spec: TaskSpec, failure: Failure, session_id: str | None
) -> tuple[TaskSpec, str]:
    if failure.class_ != "quota" or failure.resets_at is None:
        raise HubError("no reset time is known.", recovery="")
    # An agent may drop a prompt that failed, so the request is always sent again.
    lead = PromptPart("harness", "The usage limit has reset. Go on with this request from where you stopped:")
    spec = replace(
        spec,
        agent=task.agent,
        prompt=[lead, *_request(spec)] if session_id and _request(spec) else spec.prompt,
        resume=session_id,
        not_before=failure.resets_at + _AFTER_RESET,
        fallback=[choice for choice in spec.fallback if choice != WAIT],
    )
    return spec, f"It resumes after its reset at {failure.resets_at.astimezone():%Y-%m-%d %H:%M %Z}."


def _on_other_agent(task: Task, spec: TaskSpec, agent: str) -> tuple[TaskSpec, str]:
    from hub.sessions.task_sessions import task_transcript
    from hub.tasks.briefed import brief_for, with_brief

    if agent == task.agent:
        raise HubError("it is the agent that just stopped.", recovery="")
    choose_agent(agent, cwd=Path(task.cwd))
    # The brief has a budget; the request must arrive whole.
    request = [PromptPart("harness", "The request in full:"), *_request(spec)] if _request(spec) else []
    spec = replace(spec, agent=agent, prompt=request, model=None, resume=None, not_before=None)
    transcript = task_transcript(task)
    return with_brief(
        *brief_for(spec, transcript), transcript
    ), f"{agent} goes on from a brief of the work so far."


def _request(spec: TaskSpec) -> list[PromptPart]:
    return [part for part in spec.prompt if part.author != "harness"]


def _command_to_go_on(task: Task, spec: TaskSpec) -> str | None:
    try:
        other = choose_agent(None, avoid=[task.agent], cwd=Path(task.cwd)).agent
    except HubError:
        return None
    words = ["aahub", "run", "--from", task.id, "--agent", other, "--access", task.access, "--yes"]
    return shlex.join([*words, *(["--check", spec.check] if spec.check else [])])
