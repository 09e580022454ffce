"""A schedule as the user describes it, and the rules that it must meet on create and on edit."""

from dataclasses import dataclass, field, replace

from adapters.host.spelling import on_disk
from hub.agents.models import on_agent, require_abilities
from hub.config.paths import expanded
from hub.schedules.limits import within_ceiling
from hub.schedules.watches import checked_watch
from schemas.errors import HubError, usage_error
from schemas.policy import UNATTENDED_APPROVAL_TIMEOUT
from schemas.schedule import Missed, Timing, WatchConfig
from schemas.task import PromptPart, TaskSpec, prompt_text
from schemas.text import one_line, well_formed

TASK_TIMEOUT = 3_600.0
WATCH_CAP = 24


@dataclass(kw_only=True)
class ScheduleDraft:
    """`timing.value` is as typed. `zone` None is this machine's. `max_per_day` None is the default, 0 no cap.

    `revision` and `damaged` come from `plan_of`, which also leaves a damaged `spec` or `timing` None.
    """

    spec: TaskSpec | None
    timing: Timing | None
    watch: WatchConfig | None = None
    title: str | None = None
    zone: str | None = None
    missed: Missed = "once"
    max_per_day: int | None = None
    revision: int | None = None
    damaged: list[str] = field(default_factory=list)


def checked_task(plan: ScheduleDraft, timing: Timing) -> tuple[TaskSpec, WatchConfig | None]:
    """What is wrong is said now, and not at a firing that nobody is there to see."""
    if plan.watch is None and "watch_config" in plan.damaged:
        raise HubError(
            "The stored watch_config is malformed.",
            recovery="Give the watch again, or --no-watch to make it a plain schedule.",
        )
    if plan.spec is None:
        raise HubError("The stored task is malformed.", recovery="Give --prompt and --access again.")
    watch = plan.watch and checked_watch(plan.watch, timing)
    if watch and watch.agent:
        watch.agent = _agent_id(watch.agent)
    return within_ceiling(_checked_spec(plan.spec), watch), watch


def _checked_spec(spec: TaskSpec) -> TaskSpec:
    from hub.tasks.admission import check_input, fallback_ids

    if spec.access is None:
        raise usage_error(
            "A schedule needs its access level named: nobody is there to ask when it fires.",
            "Add --access read, or --access edit --worktree for one that changes files.",
        )
    check_input(spec)
    spec = on_agent(spec, spec.agent)
    spec.effort = (spec.effort or "").strip().lower() or None
    if spec.agent:
        require_abilities(spec, _agent_id(spec.agent))
    return replace(
        spec,
        prompt=[PromptPart(part.author, well_formed(part.text)) for part in spec.prompt],
        cwd=str(on_disk(expanded(spec.cwd))),
        agent=_agent_id(spec.agent) if spec.agent else None,
        model=spec.model or None,
        fallback=fallback_ids(spec),
        timeout=spec.timeout or TASK_TIMEOUT,
        approval_timeout=UNATTENDED_APPROVAL_TIMEOUT
        if spec.approval_timeout is None
        else spec.approval_timeout,
    )


def _agent_id(name: str) -> str:
    from hub.agents.catalog import find_adapter

    return find_adapter(name).id


def title_of(plan: ScheduleDraft, spec: TaskSpec) -> str:
    return one_line(plan.title or "", 200) or one_line(prompt_text(spec.prompt), 60)


def daily_cap(plan: ScheduleDraft) -> int:
    if plan.missed not in ("once", "skip"):
        raise HubError(f"--missed cannot be {plan.missed!r}.", recovery="Use once or skip.")
    if plan.max_per_day is None:
        return WATCH_CAP if plan.watch else 0
    if not 0 <= plan.max_per_day <= 86_400:
        raise HubError("--max-per-day is out of range.", recovery="Give 1 to 86400, or 0 for no cap.")
    return plan.max_per_day
