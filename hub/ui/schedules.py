"""The Schedules screen."""

from typing import ClassVar

import anyio
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll

from hub.config.paths import from_home
from hub.schedules import manage
from hub.schedules.presence import NOT_RUNNING, scheduler_is_running
from hub.schedules.scheduler import run_now
from hub.ui.dialogs import Confirm
from hub.ui.page import Page, background
from hub.ui.schedule_form import ask_for_schedule
from hub.ui.text import dotted, facts_grid, lines, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.ui.widgets import Note, Rows, retitle
from hub.wording.schedules import entry_line, next_line, schedule_facts, status_line, timing_line
from schemas.schedule import Schedule
from schemas.text import head_and_tail, one_line

_EMPTY = (
    "No schedules yet.\n\nPress + to start a task at a time,\nor w to start one only when something changes."
)


class SchedulesPage(Page):
    INTERVAL = 1.0
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run now"),
        Binding("space", "switch", "On/off"),
        Binding("e", "edit", "Edit"),
        Binding("x", "remove", "Remove"),
        Binding("t", "last_task", "Last task"),
        Binding("plus", "add(False)", "New"),
        Binding("w", "add(True)", "New watch"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows()
        self._schedules: dict[str, Schedule] = {}
        self._drawn: dict[str, str] = {}

    def body(self) -> ComposeResult:
        yield Note(id="idle", classes="banner")
        yield Note(id="empty", classes="empty")
        yield Container(self._rows, VerticalScroll(Note(id="facts"), classes="detail"), classes="split")

    @property
    def subject(self) -> str | None:
        return self._rows.chosen

    @property
    def chosen(self) -> Schedule:
        return self._schedules[self.subject or ""]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("run", "switch", "edit", "remove", "last_task"):
            return self.subject is not None and (action != "last_task" or bool(self.chosen.last_task_status))
        return True

    async def load(self) -> None:
        found, is_running = (
            await read_in_thread(manage.list_schedules),
            await read_in_thread(scheduler_is_running),
        )
        self._schedules = {schedule.id: schedule for schedule in found}
        self._rows.show({schedule.id: _row(schedule) for schedule in found}, self.hub.schedule_to_show)
        if self.hub.schedule_to_show in self._schedules:
            self.hub.schedule_to_show = None
        retitle(self._rows, plain(f"Schedules ({len(found)})"))
        is_idle = not is_running and any(schedule.enabled for schedule in found)
        self.note("idle").show(plain(NOT_RUNNING) if is_idle else None)
        self.note("empty").show(None if found else plain(_EMPTY))
        self.query_one(".split").display = bool(found)
        if found and self.focused is None:
            self._rows.focus()
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        if self.subject not in self._schedules:
            return
        facts = schedule_facts(self.chosen)
        retitle(self.query_one(".detail"), plain(facts.pop("Schedule")))
        facts |= {
            "Folder": from_home(facts.get("Folder", "")),
            "Prompt": head_and_tail(self.chosen.prompt, 4_000),
        }
        if facts != self._drawn:
            self._drawn = facts
            self.note("facts").show(facts_grid(facts, {"Status": "red" if self.chosen.last_error else ""}))
        self.refresh_bindings()

    def on_option_list_option_selected(self) -> None:
        self.action_edit()

    @background
    async def action_run(self) -> None:
        name = self.chosen.id
        with self.hub.doing("running"):
            happened = await write_in_thread(lambda: anyio.run(run_now, name))
        after = await read_in_thread(manage.get_schedule, name)
        self.hub.say("\n".join(map(entry_line, happened)) or status_line(after))

    @background
    async def action_switch(self) -> None:
        await write_in_thread(manage.set_enabled, self.chosen.id, not self.chosen.enabled)

    @background
    async def action_remove(self) -> None:
        schedule = self.chosen
        detail = plain(f"{schedule.title}\n\nIts history goes with it. Its tasks stay.")
        if await self.hub.ask(Confirm(f"Remove {schedule.id}?", detail)):
            await write_in_thread(manage.remove_schedule, schedule.id)

    def action_last_task(self) -> None:
        if self.chosen.last_task_id:
            self.hub.show_task(self.chosen.last_task_id)

    @background
    async def action_add(self, watch: bool) -> None:
        self.hub.schedule_to_show = await ask_for_schedule(self.hub, None, watch=watch)

    @background
    async def action_edit(self) -> None:
        await ask_for_schedule(self.hub, self.chosen.id)


def _row(schedule: Schedule) -> Text:
    mark = plain("● ", "red" if schedule.last_error else "green") if schedule.enabled else plain("○ ", "dim")
    watch = f"{schedule.watch_config.kind} watch" if schedule.watch_config else None
    status = plain(status_line(schedule), "red" if schedule.last_error else "dim")
    title = mark + plain(one_line(schedule.title, 60), "bold" if schedule.enabled else "dim")
    when = dotted(plain(timing_line(schedule), "blue"), watch, next_line(schedule))
    return lines([title + plain("  ") + when, plain("  ") + status])
