"""Schedules as a person reads them."""

from adapters.host.system import join_command
from hub.cli.output import console, note, plain, print_facts, table, warn
from hub.schedules.presence import NOT_RUNNING, scheduler_is_running
from hub.wording.schedules import entry_line, next_line, schedule_facts, status_line, timing_line
from schemas.schedule import HistoryEntry, Schedule, Service
from schemas.text import one_line, printable


def warn_if_nothing_runs(schedules: list[Schedule]) -> None:
    if any(schedule.enabled for schedule in schedules) and not scheduler_is_running():
        warn(NOT_RUNNING)


def print_schedules(schedules: list[Schedule]) -> None:
    if not schedules:
        print('No schedules yet. Try: aahub schedule add "Sum up new commits" --daily 9am --access read')
        return
    grid = table("ID", "TITLE", "WHEN", "NEXT", "STATUS")
    grid.columns[0].no_wrap = True
    for column in grid.columns:
        column.overflow = "fold"
    for schedule in schedules:
        watch = f", {schedule.watch_config.kind} watch" if schedule.watch_config else ""
        cells = (
            schedule.id,
            one_line(schedule.title, 40),
            timing_line(schedule) + watch,
            next_line(schedule),
        )
        grid.add_row(*map(plain, cells), plain(status_line(schedule), "red" if schedule.last_error else ""))
    console().print(grid)


def print_schedule(schedule: Schedule) -> None:
    print_facts(schedule_facts(schedule))


def log_entry(schedule_id: str, entry: HistoryEntry) -> None:
    note(f"{entry.at.astimezone():%Y-%m-%d %H:%M:%S}  {schedule_id}  {entry_line(entry)}")


def service_text(service: Service, *, undo: bool) -> str:
    files = [f"# Remove {file.path}" if undo else f"# {file.path}\n{file.content}" for file in service.files]
    return printable(
        "\n".join([*files, *(f"# Run: {join_command(command)}" for command in service.commands)])
    )
