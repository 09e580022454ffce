"""Schedules as a person reads them."""

import shlex
from datetime import datetime

from hub.cli.output import console, note, plain, table, warn
from hub.schedules.presence import NOT_RUNNING, scheduler_is_running
from hub.schedules.timing import find_zone
from hub.schedules.typed_times import format_span
from hub.schedules.wording import next_line, status_line, timing_line, watch_line
from schemas.errors import HubError
from schemas.schedule import HistoryEntry, Schedule, Service
from schemas.text import one_line, printable, visible


def warn_if_nothing_runs(schedules: list[Schedule]) -> None:
    if any(schedule.enabled for schedule in schedules) and not scheduler_is_running():
        warn(NOT_RUNNING)


def _local(moment: datetime, schedule: Schedule) -> str:
    try:
        return f"{moment.astimezone(find_zone(schedule.zone)):%a %Y-%m-%d %H:%M}"
    except HubError:
        return f"{moment:%a %Y-%m-%d %H:%M} UTC"


def print_schedules(schedules: list[Schedule]) -> None:
    if not schedules:
        print('No schedules yet. Try: aahub schedule add "Sum up new commits" --daily 9am --access read')
        return
    grid = table("ID", "TITLE", "WHEN", "NEXT", "STATUS")
    grid.columns[0].no_wrap = True
    for schedule in schedules:
        watch = f", {schedule.watch_config.kind} watch" if schedule.watch_config else ""
        grid.add_row(
            *map(
                plain,
                (
                    schedule.id,
                    one_line(schedule.title, 40),
                    timing_line(schedule) + watch,
                    next_line(schedule),
                ),
            ),
            plain(status_line(schedule), "red" if schedule.last_error else ""),
        )
    console().print(grid)


def sandbox_line(sandbox: str | None) -> str:
    if sandbox:
        return f"read-only, by {sandbox}"
    return "not read-only: neither bubblewrap nor sandbox-exec works on this machine"


def print_schedule(schedule: Schedule) -> None:
    watch, state = schedule.watch_config, schedule.last_state
    upcoming = f" ({_local(schedule.next_run_at, schedule)})" if schedule.next_run_at else ""
    facts = {
        "Schedule": f"{schedule.id}  {schedule.title}",
        "When": f"{timing_line(schedule)} ({schedule.zone})",
        "Next": next_line(schedule) + upcoming,
        "Status": f"error: {schedule.last_error}" if schedule.last_error else status_line(schedule),
        "Watch": watch and visible(watch_line(watch)),
        "Sandbox": watch and watch.kind == "command" and sandbox_line(schedule.sandbox),
        "Last seen": state and (one_line(state.summary or "", 200) or state.status),
        "Agent": " ".join(filter(None, (schedule.agent or "the default", schedule.model))),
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
    for label, value in facts.items():
        if value:
            print(f"{label:<11}" + printable(str(value)).replace("\n", "\n" + " " * 11))


def entry_line(entry: HistoryEntry) -> str:
    detail = f"task {entry.task_id}" if entry.task_id else one_line(entry.detail, 300)
    return f"{entry.kind:<8}  {detail}".rstrip()


def log_entry(schedule_id: str, entry: HistoryEntry) -> None:
    note(f"{entry.at.astimezone():%Y-%m-%d %H:%M:%S}  {schedule_id}  {entry_line(entry)}")


def service_text(service: Service, *, undo: bool) -> str:
    files = [f"# Remove {file.path}" if undo else f"# {file.path}\n{file.content}" for file in service.files]
    return printable("\n".join([*files, *(f"# Run: {shlex.join(command)}" for command in service.commands)]))
