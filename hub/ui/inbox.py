"""The Inbox screen: what needs the user, each item with the keys that deal with it."""

from datetime import datetime
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from hub.config.paths import from_home
from hub.sessions.reading import read_session
from hub.store import tasks as store
from hub.ui.dialogs import Reader
from hub.ui.page import background
from hub.ui.review import ReviewScreen
from hub.ui.session_preview import preview
from hub.ui.task_page import TaskPage
from hub.ui.text import dotted, lines, plain
from hub.ui.threads import read_in_thread
from hub.ui.widgets import Note, retitle
from hub.wording.times import time_ago
from hub.work.inbox import Inbox, Item, Kind, mark_seen, read_inbox
from schemas.task import Task
from schemas.text import one_line

_KINDS: dict[Kind, tuple[str, str]] = {
    "waiting": ("▲", "bold yellow"),
    "cut_off": ("■", "yellow"),
    "failed": ("✗", "red"),
    "succeeded": ("✓", "green"),
    "worktree": ("±", "yellow"),
}
"""The most urgent first."""
_EMPTY = "Nothing needs you.\n\nPress + to give an agent a task."


class InboxPage(TaskPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "put_away", "Seen"),
        Binding("h", "hand_off", "Hand off"),
        Binding("s", "schedule", "Go to the schedule"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._items: dict[str, Item] = {}
        self._since: datetime | None = None
        """Kept from the first look, so that no item leaves merely because it was drawn."""
        self._put_away = set[tuple[str, datetime]]()

    def body(self) -> ComposeResult:
        yield Note(id="faults", classes="banner")
        yield from super().body()

    @property
    def item(self) -> Item:
        return self._items[self.subject or ""]

    @property
    def ref(self) -> str:
        return self.item.name

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        item, task = self._items.get(self.subject or ""), self.tasks.get(self.subject or "")
        about = item and item.about
        return {
            "hand_off": about == "session",
            "resume": about == "session" or super().check_action("resume", ()),
            "schedule": about == "schedule",
            "put_away": item is not None and not (task and (task.is_live or task.open_worktree)),
        }.get(action, super().check_action(action, parameters))

    async def load_list(self) -> None:
        if self._since is None:
            self.show_rows({}, None, empty="Looking…")
        inbox, tasks = await read_in_thread(self._read)
        self._since, self.tasks = inbox.since, tasks
        items = sorted(inbox.items, key=lambda item: list(_KINDS).index(item.kind))
        self._items = {item.name: item for item in items if (item.name, item.at) not in self._put_away}
        self.titles = {name: item.title or name for name, item in self._items.items()}
        width = self.rows.size.width or self.size.width
        rows = {name: _row(item, inbox.read_at, width) for name, item in self._items.items()}
        running = f"{inbox.running} running, in Tasks" if inbox.running else ""
        self.show_rows(rows, None, empty=f"{_EMPTY}\n{running}")
        retitle(self.rows, plain(f"Inbox ({len(rows)})"), plain(running, "cyan"))
        faults = [f"{agent.label} is {agent.state}" for agent in inbox.faulty_agents]
        if not any(agent.is_usable for agent in inbox.agents):
            faults = ["No agent works yet"]
        self.note("faults").show(plain(f"{'. '.join(faults)}. Press 1 to see why.") if faults else None)
        self.hub.task_to_show = None
        if self.is_active:
            await read_in_thread(mark_seen, inbox)

    def _read(self) -> tuple[Inbox, dict[str, Task]]:
        inbox = read_inbox(self._since)
        tasks = (store.get(item.name) for item in inbox.items if item.about == "task")
        return inbox, {task.id: task for task in tasks if task}

    def describe(self, row: str) -> Text:
        item = self._items[row]
        where = dotted(item.name, from_home(item.folder))
        where.stylize("dim")
        return lines([plain(f"It {item.state}.", _KINDS[item.kind][1]), plain(item.detail), where])

    def action_open(self) -> None:
        if self.item.about == "schedule":
            self.action_schedule()
        elif self.item.about == "session":
            self._read_session()
        elif self.chosen.open_worktree and not self.chosen.is_live:
            self.action_diff()
        else:
            self.action_facts()

    def action_put_away(self) -> None:
        self._put_away.add((self.item.name, self.item.at))
        self.reload()

    def action_schedule(self) -> None:
        self.hub.show_schedule(self.item.name)

    def action_hand_off(self) -> None:
        self.app.push_screen(ReviewScreen(self.item.name))

    @background
    async def _read_session(self) -> None:
        ref = self.item.name
        text = await read_in_thread(lambda: preview(read_session(ref, self.hub.cwd), None))
        await self.hub.ask(Reader(ref, text))


def _row(item: Item, now: datetime, width: int) -> Text:
    mark, style = _KINDS[item.kind]
    agent = f"{item.name.partition(':')[0]} " if item.about == "session" else ""
    return Text.assemble(
        plain(f"{mark} ", style),
        plain(f"{time_ago(item.at, now):>8}  ", "dim"),
        _column(Path(item.folder).name, width // 9, "blue"),
        _column(item.title, width * 3 // 10),
        plain(agent + item.state, style),
        plain(f": {one_line(item.detail, 200)}" if item.detail else "", "dim"),
    )


def _column(text: str, width: int, style: str = "") -> Text:
    cell = plain(one_line(text, 200), style)
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell + Text("  ")
