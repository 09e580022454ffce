"""When an agent is out of quota, logged out or unreachable: who goes on, and what they are told."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from adapters.host.system import join_command
from hub.agents.catalog import find_adapter
from hub.agents.choose import choose_agent
from hub.agents.models import agent_and_model, require_abilities
from hub.config.accounts import cli_of
from hub.policy.restrictions import restrictions
from hub.store import tasks as store
from hub.tasks.admission import WAIT
from hub.tasks.images import MOST_IMAGES
from hub.tasks.prompts import whole_request
from hub.tasks.record import new_task
from schemas.errors import Failure, HubError
from schemas.events import Notice
from schemas.policy import with_restrictions
from schemas.task import Task, TaskSpec
from schemas.text import some_of

CAUSES = ("quota", "auth", "network")
_TOOK_OVER = "This goes on from the task"
_AFTER_RESET = timedelta(seconds=5)


@dataclass
class Failover:
    spec: TaskSpec | None = None
    notices: list[Notice] = field(default_factory=list)

    def successor(self, stopped: Task, failure: Failure) -> Task:
        """`wait` reports only the last task, so that one tells of those before it."""
        assert self.spec
        task = new_task(self.spec)
        changed = f", after changing {some_of(stopped.changed_files, 20)}" if stopped.changed_files else ""
        task.warnings = [warning for warning in stopped.warnings if warning.startswith(_TOOK_OVER)]
        task.warnings.append(
            f"{_TOOK_OVER} {stopped.id}, where {stopped.agent} stopped ({failure.class_}){changed}."
        )
        if self.spec.not_before:
            task.warnings.append(f"It is queued until {self.spec.not_before.astimezone():%Y-%m-%d %H:%M %Z}.")
        return task


def plan_failover(task: Task, spec: TaskSpec, failure: Failure, session_id: str | None) -> Failover:
    """The first fallback that can go on. With none, the failure is given the command to do it by hand."""
    result = Failover()
    if failure.class_ not in CAUSES:
        return result
    if spec.timeout:  # one limit for the whole chain
        spec = replace(spec, timeout=max(spec.timeout - task.seconds_run, 1))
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
    if spec.kind == "review":  # the next agent in line may be the author
        failure.recovery += " Or run the same `aahub review` with another --agent."
    elif task.parent is None and (command := _command_to_go_on(task, spec)):
        failure.recovery = f"{failure.recovery} To go on with another agent now: {command}".strip()
    return result


def _after_reset(
    task: Task, spec: TaskSpec, failure: Failure, session_id: str | None
) -> tuple[TaskSpec, str]:
    if failure.class_ != "quota" or failure.resets_at is None:
        raise HubError("no reset time is known.", recovery="")
    # An agent may drop a prompt that failed, so the request is always sent again.
    request = whole_request(
        spec, lead="The usage limit has reset. Go on with this request from where you stopped:"
    )
    spec = replace(
        spec,
        agent=task.agent,
        prompt=request if session_id and request else spec.prompt,
        resume=session_id,
        not_before=failure.resets_at + _AFTER_RESET,
        fallback=[choice for choice in spec.fallback if choice != WAIT],
    )
    return spec, "It resumes after its reset."


def _on_other_agent(task: Task, spec: TaskSpec, choice: str) -> tuple[TaskSpec, str]:
    from hub.sessions.handoff import continuation
    from hub.sessions.handoff_records import record_handoff
    from hub.sessions.handover import Handover
    from hub.sessions.task_sessions import task_transcript

    agent, model = agent_and_model(choice)
    if agent == task.agent and model in (None, spec.model):
        raise HubError("it is the agent that just stopped.", recovery="")
    choose_agent(agent, cwd=Path(task.cwd), kept=spec.variables)
    model = model or (spec.model if cli_of(agent) == cli_of(task.agent) else None)
    spec = replace(spec, agent=agent, prompt=whole_request(spec), model=model, resume=None, not_before=None)
    adapter = find_adapter(agent)
    if adapter.cli != cli_of(task.agent) and spec.effort not in (adapter.efforts or ()):
        spec.effort = None  # better its own default than no fallback
    if adapter.takes_images:
        spec.images = list(dict.fromkeys([*_earlier_images(task), *spec.images]))[-MOST_IMAGES:]
    require_abilities(spec, agent)
    # Stored with the task, so that they also bind the tasks which that agent starts.
    spec.rules = with_restrictions(spec.rules, restrictions(Path(task.cwd), agent, kept=spec.variables))
    transcript = task_transcript(task)
    plan = continuation(transcript, agent, Path(task.cwd), with_record=not spec.no_record, stays=True)
    spec, handover = replace(spec, resume=plan.resume), plan.handover
    record_handoff(transcript, agent, cwd=spec.cwd, target_session=spec.resume)
    how = f"{agent} goes on from a brief of the work so far"
    try:
        return handover.prepended_to(spec), f"{how}{' and its record' * bool(handover.record)}."
    except HubError as error:
        return Handover(handover.brief_alone).prepended_to(spec), f"{how}. {error.failure.message}"


def _earlier_images(task: Task) -> list[str]:
    """Those of the tasks that this one replies to. A brief has only their words."""
    images: list[str] = []
    spec = store.spec_of(task.id)
    while spec.reply and spec.previous and store.get(spec.previous):
        spec = store.spec_of(spec.previous)
        images[:0] = spec.images
    return images


def _command_to_go_on(task: Task, spec: TaskSpec) -> str | None:
    try:
        other = choose_agent(None, avoid=[task.agent], cwd=Path(task.cwd)).agent
    except HubError:
        return None
    words = ["aahub", "run", "--from", task.id, "--agent", other, "--access", task.access, "--yes"]
    words += ["--no-record"] * spec.no_record + (["--reviewer", spec.reviewer] if spec.reviewer else [])
    words += [word for image in spec.images for word in ("--image", image)]
    for rule in spec.rules:  # `--from` itself takes the stricter rules over
        if rule.decision == "allow" and not rule.unless and rule.match != spec.check:
            words += ["--allow", rule.match if rule.tool == "execute" else f"{rule.tool}:{rule.match}"]
    return join_command([*words, *(["--check", spec.check] if spec.check else [])])
