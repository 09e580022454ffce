"""The application: six screens, the keys that work on all of them, and quitting."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.worker import WorkerFailed

from hub.tasks.control import live_tasks
from hub.ui.agents import AgentsPage
from hub.ui.chat import ChatPage
from hub.ui.dialogs import Confirm, Form, Reader
from hub.ui.help import help_text
from hub.ui.inbox import InboxPage
from hub.ui.page import Page, View
from hub.ui.schedules import SchedulesPage
from hub.ui.services import OfferTrust, Services
from hub.ui.sessions import SessionsPage
from hub.ui.tasks import TasksPage
from hub.ui.text import failure_text, plain
from hub.ui.theme import NAMED_COLOURS, THEME
from hub.ui.threads import read_in_thread, spawn, write_in_thread
from hub.ui.widgets import PAGES


class QuitQuestion(Confirm):
    """Only here does a second Ctrl-Q mean yes."""


class Dashboard(App[None]):
    TITLE = "aahub"
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    MODES: ClassVar = dict(
        zip(PAGES, (InboxPage, AgentsPage, SessionsPage, TasksPage, ChatPage, SchedulesPage), strict=True)
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(",".join(keys), f"show('{name}')", show=False) for name, keys in PAGES.items()),
        Binding("question_mark,f10", "help", show=False),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(
        self,
        cwd: Path,
        *,
        offer_trust: OfferTrust,
        first: str = "inbox",
        must_end: Callable[[], bool] = lambda: False,
    ) -> None:
        super().__init__()
        self.services = Services(self, cwd, offer_trust)
        self._first = first
        self._must_end = must_end
        self.register_theme(THEME)
        self.theme = THEME.name
        self.ansi_theme_dark = NAMED_COLOURS

    def on_mount(self) -> None:
        self.switch_mode(self._first)
        spawn(self, self._watch_requests)
        self.set_interval(0.25, self._end_if_told)

    def _end_if_told(self) -> None:
        if self._must_end():
            self.exit(return_code=130)

    async def on_unmount(self) -> None:
        await write_in_thread(self.services.chat.end)

    def _fatal_error(self) -> None:
        """Textual would print a traceback with every local variable, a session's secrets among them."""
        error = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        self.panic(plain(f"error: {failure_text(error or RuntimeError())}"))

    def action_show(self, page: str) -> None:
        if isinstance(self.screen, Page):
            self.switch_mode(page)

    def action_help(self) -> None:
        self.push_screen(Reader("Keys", help_text()))

    async def action_quit(self) -> None:
        if isinstance(self.screen, QuitQuestion) or not (losses := self._losses()):
            return self.exit()
        question = QuitQuestion("Quit?", plain("\n".join(losses)))
        self.push_screen(question, lambda agreed: self.exit() if agreed else None)
        return None

    def _losses(self) -> list[str]:
        """What quitting would lose, on any screen."""
        screens = [screen for mode in PAGES for screen in self._screen_stacks.get(mode, ())]
        losses = [screen.unsent for screen in screens if isinstance(screen, View | Form)]
        if self.services.chat.is_working:
            losses.append("The chat is working, and stops with the dashboard. Other tasks go on.")
        return list(filter(None, losses))

    async def _watch_requests(self) -> None:
        """A child's request is also its parent's, and counts once."""
        known: set[str] | None = None
        while True:
            with suppress(Exception):  # the Tasks screen says what is wrong
                asking = {task.id: task for task in await read_in_thread(live_tasks) if task.pending}
                waiting = {task.id for task in asking.values() if task.parent not in asking}
                in_view = {self.services.chat.task_id} if self.current_mode == "chat" else set()
                if (
                    known is not None
                    and self.current_mode not in ("inbox", "tasks")
                    and waiting - known - in_view
                ):
                    way = "F3 shows it" if isinstance(self.screen, Page) else "Close this, then press F3"
                    self.services.say(f"A task waits for you. {way}.", "warning")
                if waiting != known:
                    known = waiting
                    self.services.show_waiting(len(waiting))
            await asyncio.sleep(1)
