"""The Chat screen: the built-in agent and its team."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import TextArea

from hub.config.providers import choose_model
from hub.config.secrets import without_secrets
from hub.config.settings import load_settings
from hub.runtime.tools.todo_file import Item, read_todos
from hub.sessions.redaction import safe_titles
from hub.sessions.threads import threads_in
from hub.store import tasks as store
from hub.ui import launching
from hub.ui.chat_sidebar import Sidebar
from hub.ui.dialogs import Field, Form, Values
from hub.ui.page import background
from hub.ui.requests import ANSWER_KEYS, AnsweringPage
from hub.ui.team_settings import change_team_settings, roles_in
from hub.ui.text import dotted, failure_text, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.ui.widgets import Log, retitle
from hub.wording.times import relative_time
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.task import LIVE_STATUSES, Task, TaskSpec, prompt_text
from schemas.text import one_line

_WELCOME = (
    "Type a message below, and press Enter.\nCtrl-N starts another chat, with a role or an earlier thread."
)


class Composer(TextArea):
    BINDINGS = (  # type: ignore[assignment]
        Binding("enter", "screen.send", "Send", priority=True),
        Binding("ctrl+j,shift+enter,alt+enter", "new_line", show=False, priority=True),
    )

    def action_new_line(self) -> None:
        self.insert("\n")


class ChatPage(AnsweringPage):
    INTERVAL = 0.15
    AUTO_FOCUS = "Composer"
    BINDINGS: ClassVar[list[BindingType]] = [
        *ANSWER_KEYS,
        Binding("escape", "answer", "Answer the request"),
        Binding("ctrl+c", "stop", "Stop", priority=True),
        Binding("ctrl+c", "copy_text", show=False),
        Binding("ctrl+c", "app.help_quit", show=False),  # one press too many must not end the chat
        Binding("escape", "switch_focus", show=False),
        Binding("ctrl+t", "thinking", "Thinking"),
        Binding("ctrl+o", "details", "Tool details"),
        Binding("ctrl+g", "subagents", "Subagents"),
        Binding("ctrl+s", "team", "Team settings"),
        Binding("ctrl+r", "compact", "Compact"),
        Binding("ctrl+n", "new", "New chat"),
        Binding("ctrl+b", "sidebar", "Sidebar"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._log, self._sidebar = Log(), Sidebar()
        self._composer = Composer(placeholder="A message. Ctrl-J adds a line.", highlight_cursor_line=False)
        self._shows_thinking = self._shows_details = False
        self._items: list[Item] = []
        self._items_due = 0.0

    def body(self) -> ComposeResult:
        yield Horizontal(Vertical(self._log, classes="detail"), self._sidebar, id="talk")
        yield self.request
        yield self._composer

    @property
    def unsent(self) -> str | None:
        return "Your message in the chat was not sent." if self._composer.text.strip() else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chat, child = self.hub.chat, self._sidebar.chosen
        return {
            "answer": self.request.shown is not None and self.focused is self._composer,
            "stop": chat.is_in_turn,
            "compact": chat.is_open and not chat.is_in_turn,
            "subagents": child is not None and self.focused is not self._sidebar.rows,
            "open_subagent": bool(child and child.task),
            "abort_subagent": bool(child and child.status in LIVE_STATUSES),
        }.get(action, super().check_action(action, parameters))

    async def load(self) -> None:
        chat = self.hub.chat
        task, welcome = await read_in_thread(self._read)
        self.request.show(task.id if task else "", task.pending if task else [])
        said = await read_in_thread(
            chat.feed.lines, self._log.text_width, thinking=self._shows_thinking, details=self._shows_details
        )
        waiting = (without_secrets(prompt_text(parts)) for parts in chat.unsent.copy())
        said += [plain(f"\n› {one_line(text, 200)}", "dim") for text in waiting]
        self._log.show(said or [welcome])
        self._sidebar.show(chat.context, chat.feed.subagents, chat.feed.todos, self._items)
        access = task.access if task else chat.spec.access
        model = chat.context.model if chat.context else None
        role = chat.role or chat.spec.role
        title = dotted("Chat", None if role == "default" else role, model, access and f"access {access}")
        switches = dotted(
            plain("working…", "yellow") if chat.is_in_turn and not self.request.shown else None,
            *(
                plain(f"{name} {'on' if is_on else 'off'}", "cyan" if is_on else "dim")
                for name, is_on in (("thinking", self._shows_thinking), ("details", self._shows_details))
            ),
        )
        retitle(self.query_one(".detail"), title, switches)
        if self.focused is None or (self.request.shown is None and self.focused is self.request):
            self._composer.focus()
        while chat.unsent and not chat.is_open:
            self._composer.insert(prompt_text(chat.unsent.popleft()))

    def _read(self) -> tuple[Task | None, Text]:
        chat = self.hub.chat
        chat.feed.settle()
        if time.monotonic() > self._items_due:
            self._items_due = time.monotonic() + 1
            with suppress(HubError):  # the agent is told of an unreadable TODO.md when it uses it
                self._items = read_todos(Path(chat.spec.cwd))
        if chat.task_id:
            return store.get(chat.task_id), plain("")
        try:
            choose_model(load_settings(), None)
        except HubError as error:
            return None, plain(failure_text(error), "yellow")
        return None, plain(_WELCOME, "dim")

    @background
    async def action_send(self) -> None:
        chat = self.hub.chat
        if self._composer.text.strip() and not chat.is_open:
            await read_in_thread(self.hub.offer_trust, Path(chat.spec.cwd), BUILT_IN)
        if parts := launching.typed(self._composer.text):
            self._composer.clear()
            self._log.follow()
            chat.send(parts)

    def action_answer(self) -> None:
        """A request never takes the focus by itself: a `y` that is being typed would approve it."""
        self.request.focus()

    def action_switch_focus(self) -> None:
        (self._log if self.focused is self._composer else self._composer).focus()

    def action_stop(self) -> None:
        self.hub.chat.abort()

    def action_compact(self) -> None:
        self.hub.chat.compact()

    def action_thinking(self) -> None:
        self._shows_thinking = not self._shows_thinking
        self.reload()

    def action_details(self) -> None:
        self._shows_details = not self._shows_details
        self.reload()

    def action_sidebar(self) -> None:
        self._sidebar.display = not self._sidebar.display

    def action_subagents(self) -> None:
        self._sidebar.display = True
        self._sidebar.rows.focus()

    @background
    async def action_team(self) -> None:
        await change_team_settings(self.hub)

    def on_option_list_option_selected(self) -> None:
        self.action_open_subagent()

    def action_open_subagent(self) -> None:
        if (child := self._sidebar.chosen) and child.task:
            self.hub.show_task(child.task)

    def action_abort_subagent(self) -> None:
        if child := self._sidebar.chosen:
            self.hub.chat.abort_child(child.handle)

    @background
    async def action_new(self) -> None:
        chat = self.hub.chat
        threads = (await read_in_thread(threads_in, self.hub.cwd))[:30]
        titles = await read_in_thread(safe_titles, [info.title for info in threads])
        earlier = {
            info.id: f"{relative_time(info.updated_at)}: {title or info.id[:8]}"
            for info, title in zip(threads, titles, strict=True)
        }

        found = await read_in_thread(roles_in, self.hub.cwd)
        roles = {role.name: one_line(f"{role.name}: {role.description}", 52) for role in found}

        async def start(values: Values) -> None:
            spec = TaskSpec(
                prompt=[],
                cwd=str(self.hub.cwd),
                resume=values["thread"] or None,
                role=values["role"] or None,
                access=launching.access_of(values["access"]),
            )
            await read_in_thread(self.hub.offer_trust, self.hub.cwd, BUILT_IN)
            await write_in_thread(chat.start_over, spec)
            self._log.start_over()

        fields = [
            Field("thread", "Thread", choices={"": "a new one", **earlier}),
            Field("role", "Role", chat.spec.role or "", choices={"": "the default", **roles}),
            replace(launching.ACCESS_FIELD, value=chat.spec.access or ""),
        ]
        intro = plain("This stops the work that is under way.", "yellow") if chat.is_working else None
        await self.hub.ask(Form("Another chat", fields, start, button="Start", intro=intro))
