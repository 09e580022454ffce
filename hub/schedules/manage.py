"""Adding, changing and looking at schedules. Each takes an id, or a unique start of one."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from hub.config.accounts import current_variables
from hub.schedules.firing import damage, lock_path, real_time
from hub.schedules.last_task import last_of
from hub.schedules.limits import refuse_if_limited
from hub.schedules.plan import ScheduleDraft, checked_task, daily_cap, title_of
from hub.schedules.timing import find_zone, next_time, parse_timing
from hub.schedules.watches import same_subject
from hub.store import schedules as store
from hub.store.db import transaction
from hub.store.schedules import StoredSchedule
from schemas.errors import HubError, usage_error
from schemas.schedule import Schedule, Timing, WatchConfig
from schemas.task import TaskSpec, prompt_text
from schemas.text import one_line, well_formed

HISTORY_SHOWN = 20

ConfirmCommand = Callable[[str, str], bool]
"""Given a watch's command and its folder: whether the user agrees to it running unattended."""


def add_schedule(
    plan: ScheduleDraft, *, confirm_command: ConfirmCommand | None = None, now: datetime | None = None
) -> Schedule:
    """A watch is due at once, so that its baseline is of now and not of one interval later."""
    now, zone = now or real_time(), find_zone(plan.zone)
    timing = parse_timing(_required(plan.timing), zone, now)
    spec, watch = checked_task(plan, timing)
    spec.variables = current_variables()
    columns = _columns(plan, spec, watch) | {"timing": timing, "zone": zone.key}
    _confirm(watch, spec, confirm_command)
    schedule_id = "s" + os.urandom(5).hex()
    first = now if watch else next_time(timing, zone, now)
    store.insert(id=schedule_id, created_at=now, next_run_at=first, **columns)
    return get_schedule(schedule_id)


def plan_of(reference: str) -> ScheduleDraft:
    """The schedule as a plan, to be changed and given to `edit_schedule`."""
    row = _find(reference)
    is_own_title = row.spec is None or row.title != title_of(ScheduleDraft(spec=None, timing=None), row.spec)
    return ScheduleDraft(
        spec=row.spec,
        timing=row.timing,
        watch=row.watch_config,
        title=row.title if is_own_title else None,
        zone=row.zone,
        missed=row.missed,
        max_per_day=row.max_per_day if row.watch_config else row.max_per_day or None,
        revision=row.revision,
        damaged=row.damaged,
    )


def edit_schedule(
    reference: str, plan: ScheduleDraft, *, confirm_command: ConfirmCommand | None = None
) -> Schedule:
    refuse_if_limited("edit a schedule")
    old, now, zone = _find(reference), real_time(), find_zone(plan.zone)
    timing = _required(plan.timing)
    if timing != old.timing:
        timing = parse_timing(timing, zone, now)
    spec, watch = checked_task(plan, timing)
    columns = _columns(plan, spec, watch) | {"timing": timing, "zone": zone.key}
    moved = watch is not None and watch.kind != "http" and (old.spec is None or old.spec.cwd != spec.cwd)
    before = old.watch_config
    if watch and (moved or not before or (before.kind, before.target) != (watch.kind, watch.target)):
        _confirm(watch, spec, confirm_command)
    with transaction():
        row = _find(old.id)
        if row.revision != (old.revision if plan.revision is None else plan.revision):
            raise HubError(
                "The schedule was changed by someone else meanwhile.", recovery="Make the edit again."
            )
        columns = dict.fromkeys(row.damaged) | columns | {"revision": row.revision + 1, "retry_at": None}
        is_reset = moved or not same_subject(before, watch) or bool(row.damaged)
        if is_reset:
            columns |= _without_baseline(row)
        is_retimed = timing != row.timing or (zone.key != row.zone and timing.kind not in ("at", "every"))
        if is_retimed and not watch and not row.starting_task_id:
            columns["owed"] = None  # a one-shot that was still waiting fires at its new time alone
        if (is_reset or is_retimed) and (row.enabled or (timing != row.timing and _is_over(row.timing, now))):
            needs_baseline = watch and (is_reset or row.last_state is None)
            columns |= {
                "enabled": True,
                "next_run_at": now if needs_baseline else next_time(timing, zone, now),
            }
        store.update(row.id, **columns)
        store.record(row.id, now, "edited", "The baseline was reset." if is_reset and watch else "")
    return get_schedule(row.id)


def _without_baseline(row: StoredSchedule) -> dict[str, Any]:
    cleared: dict[str, Any] = dict.fromkeys(("last_state", "last_checked_at", "last_error", "watch_memo"))
    owed = (row.owed or []) if row.starting_task_id else None
    return cleared | {"consecutive_unchanged": 0, "owed": owed}


def _is_over(timing: Timing | None, now: datetime) -> bool:
    with suppress(HubError):
        return timing is not None and timing.kind == "at" and next_time(timing, find_zone("UTC"), now) is None
    return False


def _required(timing: Timing | None) -> Timing:
    if timing is None:
        raise usage_error(
            "A schedule needs to know when to run, and a watch how often to check.",
            "Give one of --at, --every, --daily, --weekly or --cron.",
        )
    return timing


def _columns(plan: ScheduleDraft, spec: TaskSpec, watch: WatchConfig | None) -> dict[str, Any]:
    return {
        "title": title_of(plan, spec),
        "spec": spec,
        "watch_config": watch,
        "missed": plan.missed,
        "max_per_day": daily_cap(plan),
    }


def _confirm(watch: WatchConfig | None, spec: TaskSpec, confirm: ConfirmCommand | None) -> None:
    if watch is None or watch.kind != "command":
        return
    if confirm is None:
        raise usage_error(
            f"The command `{one_line(watch.target, 200)}` would run unattended, and nobody has confirmed it.",
            "Add --yes, or run this on a terminal.",
        )
    if not confirm(watch.target, spec.cwd):
        raise HubError(
            "The command was not confirmed.", recovery="Nothing was saved.", error_class="cancelled"
        )


def set_enabled(reference: str, enabled: bool) -> Schedule:
    """Times that pass while a schedule is off are not missed firings. A watch keeps its baseline."""
    if enabled:
        refuse_if_limited("enable a schedule")
    with transaction():
        row = _find(reference)
        if row.enabled != enabled:
            first = _time_on_enabling(row) if enabled else None
            store.update(row.id, enabled=enabled, next_run_at=first, revision=row.revision + 1)
    return get_schedule(row.id)


def _time_on_enabling(row: StoredSchedule) -> datetime | None:
    now = real_time()
    if row.watch_config or row.damaged or row.timing is None:
        return now
    first = next_time(row.timing, find_zone(row.zone), now)
    if first is None and row.owed is None:
        raise HubError(
            f"The schedule's one time, {row.timing.value}, is in the past.",
            recovery=f"Give it a new one with `aahub schedule edit {row.id} --at TIME`.",
        )
    return first


def remove_schedule(reference: str) -> Schedule:
    """Returns it as it was. Its tasks stay, and a running one goes on."""
    schedule = get_schedule(reference)
    store.delete(schedule.id)
    with suppress(OSError):
        lock_path(schedule.id).unlink()
    return schedule


def get_schedule(reference: str) -> Schedule:
    return _public(_find(reference))


def list_schedules() -> list[Schedule]:
    return [_public(row) for row in store.load_all()]


def resolve_id(reference: str) -> str:
    wanted = well_formed(reference).strip().lower()
    found = store.ids_starting_with(wanted) if wanted else []
    if len(found) > 1:
        raise HubError(
            f"{reference!r} starts several ids: {', '.join(found[:5])}.", recovery="Give more of the id."
        )
    if not found:
        raise _not_found(reference)
    return found[0]


def _find(reference: str) -> StoredSchedule:
    if row := store.load(reference if reference.isascii() else "") or store.load(resolve_id(reference)):
        return row
    raise _not_found(reference)


def _not_found(reference: str) -> HubError:
    return HubError(
        f"There is no schedule {reference!r}.",
        recovery="`aahub schedule list` shows them.",
        error_class="not_found",
    )


def _public(row: StoredSchedule) -> Schedule:
    spec = row.spec or TaskSpec(prompt=[], cwd="")
    last = last_of(row.last_task_id)
    return Schedule(
        id=row.id,
        title=row.title,
        prompt=prompt_text(spec.prompt),
        agent=spec.agent,
        cwd=spec.cwd,
        timing=row.timing,
        zone=row.zone,
        enabled=row.enabled,
        next_run_at=row.next_run_at,
        last_run_at=row.last_run_at,
        last_task_id=row.last_task_id,
        last_error=damage(row) or row.last_error,
        watch_config=row.watch_config,
        last_state=row.last_state,
        last_checked_at=row.last_checked_at,
        consecutive_unchanged=row.consecutive_unchanged,
        access=spec.access,
        model=spec.model,
        rules=spec.rules,
        check=spec.check,
        worktree=spec.worktree,
        fallback=spec.fallback,
        variables=spec.variables,
        timeout=spec.timeout,
        approval_timeout=spec.approval_timeout,
        missed=row.missed,
        max_per_day=row.max_per_day or None,
        change_pending=bool(row.owed),
        last_task_status=last.status if last else None,
        sandbox=sandbox_name() if row.watch_config and row.watch_config.kind == "command" else None,
        history=store.history(row.id, HISTORY_SHOWN),
    )


def sandbox_name() -> str | None:
    from hub.schedules.checks.sandbox import find_sandbox

    sandbox = find_sandbox()
    return sandbox.name if sandbox else None
