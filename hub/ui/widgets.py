"""The pieces that the screens share."""

from collections.abc import Mapping
from itertools import groupby
from weakref import WeakKeyDictionary

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

_titles = WeakKeyDictionary[Widget, tuple[Text, Text | None]]()


def retitle(box: Widget, title: Text, subtitle: Text | None = None) -> None:
    """Setting a border's title redraws the whole box, even if it is the same."""
    if _titles.get(box) != (title, subtitle):
        _titles[box] = (title, subtitle)
        box.border_title = title
        if subtitle is not None:
            box.border_subtitle = subtitle


PAGES = {
    "inbox": ("0", "f6"),
    "agents": ("1", "f1"),
    "sessions": ("2", "f2"),
    "tasks": ("3", "f3"),
    "chat": ("4", "f4"),
    "schedules": ("5", "f5"),
}
"""Each screen's digit, and the key that also works in a text field."""


class Note(Static):
    """Hidden while it has nothing to say, and redrawn only when that changes."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self.display = False

    def show(self, content: RenderableType | None) -> None:
        self.display = bool(content)
        if content != self.content:
            self.update(content or "")


class Rows(OptionList):
    """A list that is refreshed under the user's hands: the cursor stays on its row wherever that moves."""

    BINDINGS = (Binding("j", "cursor_down", show=False), Binding("k", "cursor_up", show=False))  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__(markup=False)

    @property
    def chosen(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def show(self, rows: Mapping[str, Text], choose: str | None = None) -> None:
        wanted, place = choose if choose in rows else self.chosen, self.highlighted or 0
        if list(rows) == [option.id for option in self.options]:
            for index, row in enumerate(rows.values()):
                if self.options[index].prompt != row:
                    self.replace_option_prompt_at_index(index, row)
        else:
            self.call_after_refresh(self._scroll_back, self.scroll_y)
            self.set_options(Option(row, id=key) for key, row in rows.items())
        if rows:
            self.highlighted = list(rows).index(wanted) if wanted is not None and wanted in rows else place

    def _scroll_back(self, y: float) -> None:
        self.scroll_to(y=y, animate=False, immediate=True)
        self.scroll_to_highlight()

    def on_click(self, event: events.Click) -> None:
        """One click looks at a row, and two open it."""
        if event.chain == 1 and (index := event.style.meta.get("option")) is not None:
            event.prevent_default()
            self.highlighted = index


class Log(VerticalScroll):
    """Follows its end until the user scrolls up. Only the paragraphs that changed are laid out again."""

    BLOCK = 20

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Note] = []
        self._entries: list[Text] = []
        self._is_following = True

    @property
    def text_width(self) -> int:
        """With room for the scrollbar, whether that shows or not."""
        return max(self.size.width - 1, 0) or self.app.size.width - 5

    def show(self, entries: list[Text]) -> None:
        if entries == self._entries:
            return
        self._entries = entries
        starts = range(0, len(entries), self.BLOCK)
        while len(self._blocks) < len(starts):
            self._blocks.append(Note())
            self.mount(self._blocks[-1])
        for number, block in enumerate(self._blocks):
            block.show(Text("\n").join(entries[number * self.BLOCK :][: self.BLOCK]))

    def start_over(self) -> None:
        self.show([])
        self.follow()

    def follow(self) -> None:
        self._is_following = True
        self._keep_up()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._is_following = new_value >= self.max_scroll_y or (self._is_following and new_value > old_value)

    def on_mount(self) -> None:
        self.watch(self, "virtual_size", self._keep_up)

    def on_resize(self) -> None:
        self._keep_up()

    def _keep_up(self) -> None:
        if self._is_following:
            self.scroll_end(animate=False)


class Clickable(Static):
    """A line whose parts each press a key."""

    ALLOW_SELECT = False

    @staticmethod
    def pressing(key: str, *parts: tuple[str, str]) -> Content:
        return Content.assemble(*parts).stylize(Style.from_meta({"press": key}))

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("press"):
            self.app.simulate_key(key)


class KeyBar(Clickable):
    """What can be done now. Unlike Textual's footer it wraps, so nothing is out of reach at 80 columns."""

    def compose(self) -> ComposeResult:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._draw())
        return ()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        active = sorted(self.screen.active_bindings.values(), key=lambda each: each.node is self.app)
        usable = (each.binding for each in active if each.enabled and each.binding.show)
        rows = [Content()]
        for _, (binding, *_) in groupby(usable, key=lambda binding: binding.action):
            key = self.app.get_key_display(binding)
            item = self.pressing(binding.key, (key, "bold $accent"), (f" {binding.description}", ""))
            if rows[-1].cell_length + item.cell_length > max(self.size.width, 20):
                rows.append(Content())
            rows[-1] += item + "  "
        if (keys := Content("\n").join(row.rstrip() for row in rows)) != self.content:
            self.update(keys)


class TabBar(Clickable):
    def show(self, current: str, waiting: int, doing: str) -> None:
        parts = [Content.styled(" aahub ", "bold $primary")] if self.app.size.width >= 100 else []
        for name, (number, key) in PAGES.items():
            style = "bold $background on $primary" if name == current else ""
            label = [(f" {number} ", style or "dim"), (f"{name.title()} ", style)]
            if name == "tasks" and waiting:
                label.append((f" {waiting} waiting ", "bold $background on $warning"))
            parts.append(self.pressing(key, *label))
        help_key = self.pressing("f10", (" ? ", "dim"), ("Help", ""))
        self.update(
            Content("").join([*parts, Content.styled(f" {doing}", "$warning") if doing else help_key])
        )
