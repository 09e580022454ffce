"""Beside the chat: context use, subagents, todos and compactions."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from hub.runtime.tools.todo_file import Item
from hub.ui.task_rows import status_mark
from hub.ui.text import gauge, lines, plain
from hub.ui.widgets import Note, Rows
from hub.wording.chat import describe_compaction
from hub.wording.tasks import short_count
from schemas.events import Subagent
from schemas.rpc import ContextUse
from schemas.text import one_line
from schemas.tools import Todo

_ITEMS_SHOWN = 12
_TODO_LOOKS = {
    "in_progress": ("●", "cyan"),
    "completed": ("✓", "dim"),
    "done": ("✓", "dim"),
    "blocked": ("✗", "red"),
}


class Sidebar(VerticalScroll, can_focus=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "screen.open_subagent", "Open"),
        Binding("x", "screen.abort_subagent", "Abort"),
    ]

    def __init__(self) -> None:
        super().__init__(id="sidebar")
        self.rows = Rows()
        self._notes = {name: Note() for name in ("Context", "Subagents", "Todos", "Compactions")}
        self._subagents: dict[str, Subagent] = {}

    @property
    def chosen(self) -> Subagent | None:
        return self._subagents.get(self.rows.chosen or "")

    def compose(self) -> ComposeResult:
        for name, note in self._notes.items():
            yield Static(name, classes="section")
            yield note
            if name == "Subagents":
                yield self.rows

    def show(
        self,
        use: ContextUse | None,
        subagents: Sequence[Subagent],
        todos: Sequence[Todo],
        items: Sequence[Item],
    ) -> None:
        none = plain("none yet", "dim")
        self._subagents = {child.handle: child for child in subagents}
        self.rows.show({child.handle: _subagent(child) for child in subagents})
        self.rows.display = bool(subagents)
        history = (plain(describe_compaction(*each)) for each in enumerate(use.compactions if use else (), 1))
        self._notes["Context"].show(_context(use) if use else plain("empty", "dim"))
        self._notes["Subagents"].show(None if subagents else none)
        self._notes["Todos"].show(
            lines([*(_todo(todo.status, todo.text) for todo in todos), *_of_file(items)]) or none
        )
        self._notes["Compactions"].show(lines(history) or none)


def _context(use: ContextUse) -> Text:
    pace = "" if use.turns_left is None else f"\nabout {use.turns_left:,} turns left"
    return lines(
        [gauge(use.used, use.window), plain(f"compacts at {short_count(use.compacts_at)}{pace}", "dim")]
    )


def _subagent(child: Subagent) -> Text:
    used = f" {short_count(child.context_tokens)}" if child.context_tokens else ""
    doing = (
        child.activity if child.status == "running" and child.activity else child.description or child.status
    )
    head = status_mark(child.status, one_line(child.handle, 30)) + plain(used, "dim")
    return lines([head, plain(f"  {one_line(doing)}", "dim")])


def _of_file(items: Sequence[Item]) -> list[Text]:
    """TODO.md, from a little before its first open item."""
    if not items:
        return []
    start = max(0, next((at for at, item in enumerate(items) if item.state != "done"), len(items)) - 2)
    done = sum(item.state == "done" for item in items)
    shown = (_todo(item.state, f"{item.id} {item.title}") for item in items[start:][:_ITEMS_SHOWN])
    return [plain(f"TODO.md: {done} of {len(items)} done", "dim"), *shown]


def _todo(state: str, text: str) -> Text:
    mark, style = _TODO_LOOKS.get(state, ("○", ""))
    return plain(f"{mark} {one_line(text, 120)}", style)
