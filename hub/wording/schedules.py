"""A schedule in a few words, the same in the list and on the dashboard."""

from contextlib import suppress
from datetime import UTC, datetime

from hub.schedules.checks.probe import excerpt
from hub.schedules.timing import find_zone
from hub.schedules.typed_times import format_span
from hub.schedules.watches import state_line
from hub.wording.times import time_ago
from schemas.errors import HubError
from schemas.schedule import HistoryEntry, Schedule, WatchConfig
from schemas.text import one_line, visible


def status_line(schedule: Schedule, now: datetime | None = None) -> str:
    """Such as "checked 5m ago, unchanged x12", "triggered 2h ago", or the error."""
    now = now or datetime.now(UTC)
    if schedule.last_error:
        return f"error: {one_line(schedule.last_error, 200)}"
    parts = []
    ran, checked = schedule.last_run_at, schedule.last_checked_at
    if not schedule.watch_config:
        parts.append(f"ran {time_ago(ran, now)}" if ran else "not run yet")
        if schedule.history and (newest := schedule.history[0]).kind in ("missed", "skipped", "held"):
            parts.append(f"{newest.kind} {time_ago(newest.at, now)}")
    elif not checked:
        parts.append("not checked yet")
    elif schedule.change_pending:
        held = next((entry.detail for entry in schedule.history if entry.kind == "held"), "")
        return f"changed, waiting to start. {held}".removesuffix(". ")
    elif schedule.consecutive_unchanged:
        parts.append(f"checked {time_ago(checked, now)}, unchanged x{schedule.consecutive_unchanged}")
        parts += [f"triggered {time_ago(ran, now)}"] if ran else []
    elif ran and ran >= checked:
        parts.append(f"triggered {time_ago(ran, now)}")
    else:
        parts.append(f"checked {time_ago(checked, now)}, baseline stored")
    if schedule.last_task_status not in (None, "succeeded"):
        parts.append(f"last task {schedule.last_task_status}")
    return "; ".join(parts)


def next_line(schedule: Schedule) -> str:
    """Such as "in 1h30m", "due" or "off"."""
    if not schedule.enabled:
        return "off"
    now = datetime.now(UTC)
    seconds = ((schedule.next_run_at or now) - now).total_seconds()
    unit = 3_600 if seconds >= 86_400 else 60 if seconds >= 60 else 1
    return f"in {format_span(round(seconds / unit) * unit)}" if seconds >= 1 else "due"


def timing_line(schedule: Schedule, *, always_zone: bool = False) -> str:
    """A time on the clock has its zone, if that is not the viewer's."""
    if schedule.timing is None:
        return "?"
    kind, value = schedule.timing.kind, schedule.timing.value
    if kind == "weekly":
        value = value.replace("mon,tue,wed,thu,fri@", "mon-fri@")
    elif kind == "at":
        with suppress(HubError, ValueError):  # the stored offset is of the zone that it was typed in
            value = f"{datetime.fromisoformat(value).astimezone(find_zone(schedule.zone)):%Y-%m-%d %H:%M}"
    has_zone = kind != "every" and (always_zone or not _is_viewers(schedule.zone))
    return f"{kind} {value}" + (f" ({schedule.zone})" if has_zone else "")


def _is_viewers(zone: str) -> bool:
    try:
        return find_zone(None).key.removeprefix("Etc/") == zone.removeprefix("Etc/")
    except HubError:
        return False


def watch_line(config: WatchConfig) -> str:
    if config.kind == "agent":
        return f"{config.agent or 'agent'}: {config.target}"
    subject = f"{config.kind} {config.target}"
    if config.kind == "http":  # an address may hold a password or a token
        subject = f"{config.method} {excerpt(config.target, len(config.target) * 2)}"
    return f"{subject}, by {config.compare} {config.select or ''}".rstrip()


def _local(moment: datetime, schedule: Schedule) -> str:
    try:
        shown = f"{moment.astimezone(find_zone(schedule.zone)):%a %Y-%m-%d %H:%M}"
        return shown if _is_viewers(schedule.zone) else f"{shown} {schedule.zone}"
    except HubError:
        return f"{moment:%a %Y-%m-%d %H:%M} UTC"


def sandbox_line(sandbox: str | None) -> str:
    if sandbox:
        return f"read-only, by {sandbox}"
    return "not read-only: neither bubblewrap nor sandbox-exec works on this machine"


def unattended_line(cwd: str, sandbox: str | None) -> str:
    return f"This will run unattended in {visible(cwd)}, {sandbox_line(sandbox)}."


def entry_line(entry: HistoryEntry) -> str:
    detail = f"task {entry.task_id}" if entry.task_id else one_line(entry.detail, 300)
    return f"{entry.kind:<8}  {detail}".rstrip()


def _variables_lines(schedule: Schedule) -> str:
    kept = {name: value for own in schedule.variables.values() for name, value in sorted(own.items())}
    return "\n".join(
        f"{name} (secret, so read when it fires)" if value is None else f"{name}={visible(value)}"
        for name, value in kept.items()
    )


def schedule_facts(schedule: Schedule) -> dict[str, str]:
    watch, state = schedule.watch_config, schedule.last_state
    upcoming = f" ({_local(schedule.next_run_at, schedule)})" if schedule.next_run_at else ""
    facts = {
        "Schedule": f"{schedule.id}  {schedule.title}",
        "When": timing_line(schedule, always_zone=True),
        "Next": next_line(schedule) + upcoming,
        "Status": f"error: {schedule.last_error}" if schedule.last_error else status_line(schedule),
        "Watch": watch and visible(watch_line(watch)),
        "Sandbox": watch and watch.kind == "command" and sandbox_line(schedule.sandbox),
        "Last seen": state and state_line(watch, state),
        "Agent": " ".join(filter(None, (schedule.agent or "the default", schedule.model))),
        "Variables": _variables_lines(schedule),
        "Fallback": ", ".join(schedule.fallback),
        "Folder": schedule.cwd + (", in a worktree" if schedule.worktree else ""),
        "Access": schedule.access,
        "Rules": "\n".join(f"{rule.decision} {rule.tool} {visible(rule.match)}" for rule in schedule.rules),
        "Check": schedule.check and visible(schedule.check),
        "Timeout": schedule.timeout and format_span(round(schedule.timeout)),
        "Missed": not watch and {"once": "collapse into one", "skip": "skipped"}.get(schedule.missed),
        "Daily cap": schedule.max_per_day,
        "Last task": schedule.last_task_id
        and f"{schedule.last_task_id} {schedule.last_task_status or 'pruned'}",
        "Prompt": schedule.prompt,
        "History": "\n".join(
            f"{_local(entry.at, schedule)}  {entry_line(entry)}" for entry in schedule.history
        ),
    }
    return {label: str(value) for label, value in facts.items() if value}
