"""Questions, forms and long texts, in front of a screen."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Button, Input, Label, OptionList, Select, Static, TextArea

from hub.ui.text import failure_text, plain
from hub.ui.threads import spawn
from hub.ui.widgets import KeyBar, Note
from schemas.text import printable

T = TypeVar("T")
Values = dict[str, str]


async def dismiss_when_in_front(screen: Screen[T], result: T) -> None:
    """Textual's `dismiss` closes the topmost screen, and a question may have opened while work went on."""
    while screen in screen.app.screen_stack[:-1]:
        await asyncio.sleep(0.05)
    screen.dismiss(result)


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = plain(self._heading)
            yield from self.body()
            yield KeyBar()


class Reader(Dialog[None]):
    """A diff, or anything else that is only read."""

    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title)
        self._content = content

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._content, markup=False))


class KeyQuestion(Dialog[T]):
    """A question above its detail. A subclass binds the keys that answer it."""

    def __init__(self, question: str, detail: Text) -> None:
        super().__init__(question)
        self._detail = detail

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(self._detail))


class Confirm(KeyQuestion[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n", "dismiss", "No"),
        Binding("escape", "dismiss", show=False),
    ]


class Choose(Dialog[str]):
    def __init__(
        self,
        title: str,
        choices: Mapping[str, Text],
        current: str | None = None,
        *,
        intro: Text | None = None,
    ) -> None:
        super().__init__(title)
        self._choices = choices
        self._current = current
        self._intro = intro

    def body(self) -> ComposeResult:
        choices = OptionList(*self._choices.values())
        choices.highlighted = next((at for at, name in enumerate(self._choices) if name == self._current), 0)
        if self._intro:
            yield Static(self._intro, classes="intro")
        yield choices

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._choices)[event.option_index])


@dataclass(frozen=True)
class Field:
    """A line of text, unless it has `choices` (value to label) or is `long`."""

    name: str
    label: str
    value: str = ""
    hint: str | Callable[[Values], str] = ""
    choices: Mapping[str, str] | None = None
    long: bool = False
    when: Callable[[Values], bool] = lambda values: True

    def widget(self) -> Widget:
        if self.choices is not None:
            choices = (
                {self.value: self.value} | dict(self.choices)
                if self.value not in self.choices
                else self.choices
            )
            options = [(plain(label), value) for value, label in choices.items()]
            return Select(options, value=self.value, allow_blank=False, compact=True)
        if self.long:
            return TextArea(printable(self.value), compact=True, highlight_cursor_line=False)
        return Input(printable(self.value), compact=True)


class Form(Dialog[bool]):
    """It stays open when `submit` fails, and says why, so nothing typed is lost."""

    AUTO_FOCUS = "Input, TextArea, Select"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", "Submit", priority=True),
        Binding("ctrl+r", "reset", "Reset all", priority=True),
        Binding("tab", "app.focus_next", "Next field"),
        Binding("escape", "close", "Cancel"),
    ]

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        submit: Callable[[Values], Awaitable[Any]],
        *,
        button: str,
        intro: Text | None = None,
        can_reset: bool = False,
    ) -> None:
        super().__init__(title)
        self._fields = fields
        self._submit = submit
        self._button = Button(plain(button), variant="primary", compact=True)
        self._intro = intro
        self._can_reset = can_reset
        self.inputs = {field.name: field.widget() for field in fields}

    def body(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            if self._intro:
                yield Static(self._intro, classes="intro")
            for field in self._fields:
                yield Horizontal(Label(plain(field.label)), self.inputs[field.name], classes="field")
        yield Note(id="refusal")
        yield self._button

    @property
    def values(self) -> Values:
        return {
            name: widget.text if isinstance(widget, TextArea) else str(getattr(widget, "value", ""))
            for name, widget in self.inputs.items()
        }

    @property
    def unsent(self) -> str | None:
        values = self.values
        is_typed_in = any(
            field.choices is None and values[field.name] != printable(field.value) for field in self._fields
        )
        return "What you typed in the form was not sent." if is_typed_in else None

    def on_mount(self) -> None:
        self._fit_fields()

    @on(Select.Changed)
    def _fit_fields(self) -> None:
        values = self.values
        for field, row in zip(self._fields, self.query(".field"), strict=True):
            row.display = field.when(values)
            if isinstance(widget := self.inputs[field.name], Input | TextArea):
                widget.placeholder = field.hint if isinstance(field.hint, str) else field.hint(values)

    @on(Input.Submitted)
    @on(Button.Pressed)
    def action_submit(self) -> None:
        if not self._button.disabled:
            self._button.disabled = True
            spawn(self, self._send)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "reset" or self._can_reset

    def action_reset(self) -> None:
        for line in self.query(Input):
            line.clear()
        self.action_submit()

    def action_close(self) -> None:
        if not self._button.disabled:
            self.dismiss()

    async def _send(self) -> None:
        values, refusal = self.values, self.query_one("#refusal", Note)
        refusal.show(plain("Working…", "dim"))
        try:
            await self._submit(
                {field.name: values[field.name] if field.when(values) else "" for field in self._fields}
            )
        except Exception as error:
            refusal.show(plain(failure_text(error), "red"))
            self._button.disabled = False
        else:
            await dismiss_when_in_front(self, True)
