"""The application: five screens, and what they all need of the terminal."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import App, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.worker import WorkerFailed

from hub.clipboard import copy_text
from hub.tasks.control import live_tasks
from hub.ui.agents import AgentsPage
from hub.ui.chat import ChatPage
from hub.ui.chat_session import ChatSession
from hub.ui.dialogs import Confirm, Dialog, Form, Reader
from hub.ui.help import help_text
from hub.ui.page import PAGES, Page, TabBar, View
from hub.ui.schedules import SchedulesPage
from hub.ui.sessions import SessionsPage
from hub.ui.tasks import TasksPage
from hub.ui.text import failure_text, plain
from hub.ui.theme import NAMED_COLOURS, THEME
from hub.ui.threads import change, look, spawn
from schemas.errors import HubError
from schemas.text import printable

T = TypeVar("T")

OfferTrust = Callable[[Path, str], object]
"""Shows a project's untrusted files for an agent on the bare terminal, and asks."""


class QuitQuestion(Confirm):
    """Only here does a second Ctrl-Q mean yes."""


class Dashboard(App[None]):
    TITLE = "aahub"
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    MODES: ClassVar = dict(
        zip(PAGES, (AgentsPage, SessionsPage, TasksPage, ChatPage, SchedulesPage), strict=True)
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(f"{n},f{n}", f"show('{name}')", show=False) for n, name in enumerate(PAGES, 1)),
        Binding("question_mark,f10", "help", show=False),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(
        self,
        cwd: Path,
        *,
        offer_trust: OfferTrust,
        first: str = "agents",
        must_end: Callable[[], bool] = lambda: False,
    ) -> None:
        super().__init__()
        self.cwd = cwd
        self.offer_trust = offer_trust
        self.trust_offered = set[tuple[Path, str]]()
        self.chat = ChatSession(cwd)
        self.task_to_show: str | None = None
        self._first = first
        self._must_end = must_end
        self._waiting = 0
        self._doing: list[str] = []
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
        await change(self.chat.end)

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
        """Of every screen, in front or not."""
        screens = [screen for mode in PAGES for screen in self._screen_stacks.get(mode, ())]
        losses = [screen.unsent for screen in screens if isinstance(screen, View | Form)]
        if self.chat.is_working:
            losses.append("The chat is working, and stops with the dashboard. Other tasks go on.")
        return list(filter(None, losses))

    def show_task(self, task_id: str) -> None:
        self.task_to_show = task_id
        self.switch_mode("tasks")

    async def ask(self, dialog: Dialog[T]) -> T | None:
        return await self.push_screen_wait(dialog)

    def say(self, text: str, severity: SeverityLevel = "information") -> None:
        timeout = 4 if severity == "information" else 10
        self.notify(printable(text), severity=severity, timeout=timeout, markup=False)

    def complain(self, error: BaseException) -> None:
        self.say(failure_text(error), "error")

    async def copy(self, text: str, name: str) -> None:
        def send(text: str) -> None:
            self.call_from_thread(self.copy_to_clipboard, text)

        self.say(await change(copy_text, text, name=name, send_to_terminal=send))

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        self._doing.append(what)
        self.draw_tabs()
        try:
            yield
        finally:
            self._doing.remove(what)
            self.draw_tabs()

    def draw_tabs(self) -> None:
        for screen in self.screen_stack:
            for bar in screen.query(TabBar):
                bar.show(self.current_mode, self._waiting, f"{self._doing[-1]}…" if self._doing else "")

    def on_bare_terminal(self, work: Callable[[], T]) -> T:
        """Steps aside for an editor, a question or an agent's own UI, and comes back whatever happens."""
        failure: BaseException
        before = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would end the app
        try:
            with self.suspend():  # which does not resume after an exception
                try:
                    return work()
                except (KeyboardInterrupt, EOFError):
                    failure = HubError("Stopped.", recovery="", error_class="cancelled")
                except Exception as error:
                    failure = error
        except SuspendNotSupported:
            failure = HubError("This needs a real terminal.", recovery="Run `aahub ui` in one.")
        finally:
            signal.signal(signal.SIGINT, before)
        raise failure

    async def _watch_requests(self) -> None:
        """A child's request is also its parent's, and counts once."""
        known: set[str] | None = None
        while True:
            with suppress(Exception):  # the Tasks screen says what is wrong
                asking = {task.id: task for task in await look(live_tasks) if task.pending}
                waiting = {task.id for task in asking.values() if task.parent not in asking}
                in_view = {self.chat.task_id} if self.current_mode == "chat" else set()
                if known is not None and self.current_mode != "tasks" and waiting - known - in_view:
                    way = "F3 shows it" if isinstance(self.screen, Page) else "Close this, then press F3"
                    self.say(f"A task waits for your approval. {way}.", "warning")
                if waiting != known:
                    known, self._waiting = waiting, len(waiting)
                    self.draw_tabs()
            await asyncio.sleep(1)
