"""A schedule outlives the task that makes it, so it must not be that task's way to more access."""

from dataclasses import replace

from hub.task_marker import refuse_inside_a_task
from hub.tasks.ceiling import Ceiling, current_ceiling
from schemas.errors import HubError
from schemas.policy import lower_access
from schemas.schedule import WatchConfig
from schemas.task import PromptPart, TaskSpec
from schemas.tools import ToolCall


def within_ceiling(spec: TaskSpec, watch: WatchConfig | None) -> TaskSpec:
    """The spec under the calling task's rules, if a task is calling. Refuses what that task could not do."""
    ceiling = current_ceiling()
    if not ceiling.ancestors:
        return spec
    if spec.access and lower_access(spec.access, ceiling.access) != spec.access:
        raise _denied(f"A task with `{ceiling.access}` access cannot schedule one with `{spec.access}`.")
    if watch:
        _check_watch(watch, spec, ceiling)
    prompt = [PromptPart("delegator", part.text) if part.author == "human" else part for part in spec.prompt]
    return ceiling.limit(replace(spec, prompt=prompt))


def refuse_if_limited(action: str) -> None:
    """An existing schedule may have more access than the task that asks for it to be changed or run."""
    ceiling = current_ceiling()
    if ceiling.access != "full" or _has_restrictions(ceiling):
        refuse_inside_a_task(action)


def _has_restrictions(ceiling: Ceiling) -> bool:
    return any(rule.decision != "allow" for rule in ceiling.rules)


def _check_watch(watch: WatchConfig, spec: TaskSpec, ceiling: Ceiling) -> None:
    """These checks are made by aahub itself, outside any task's policy."""
    from hub.schedules.checks.file import locate

    if watch.kind == "command":
        return ceiling.require(watch.target, "a watch")
    if watch.kind == "agent":
        return None
    if watch.kind == "http":
        call = ToolCall(id="", name="webfetch", args={"url": watch.target})
    elif watch.select and _has_restrictions(ceiling):  # a folder or glob may take in a denied file
        raise _denied("A task with deny or ask rules cannot have a watch quote from files.")
    else:
        call = ToolCall(id="", name="read_file", paths=[str(locate(watch.target, spec.cwd))])
    if not ceiling.allows(call):
        raise _denied(f"The calling task may not read {watch.target} unasked, so it cannot watch it.")
    return None


def _denied(message: str) -> HubError:
    return HubError(message, recovery="Have the user add this schedule.", error_class="denied")
