"""What a screen may ask of the dashboard: dialogs, notices, the clipboard, the terminal and the chat."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from textual.app import App, SuspendNotSupported
from textual.notifications import SeverityLevel

from hub.clipboard import copy_text
from hub.policy.trust import untrusted_files
from hub.ui.chat_session import ChatSession
from hub.ui.dialogs import Dialog
from hub.ui.text import failure_text
from hub.ui.threads import write_in_thread
from hub.ui.widgets import TabBar
from schemas.errors import HubError
from schemas.text import printable

T = TypeVar("T")

OfferTrust = Callable[[Path, str], object]
"""Shows a project's untrusted files for an agent on the bare terminal, and asks."""


class Services:
    def __init__(self, app: App[None], cwd: Path, offer_trust: OfferTrust) -> None:
        self.cwd = cwd
        self.chat = ChatSession(cwd)
        self.task_to_show: str | None = None
        self.schedule_to_show: str | None = None
        self._app = app
        self._offer_trust = offer_trust
        self._trust_offered = set[tuple[Path, str]]()
        self._waiting = 0
        self._doing: list[str] = []

    def show_task(self, task_id: str) -> None:
        self.task_to_show = task_id
        self._app.switch_mode("tasks")

    def show_schedule(self, schedule_id: str) -> None:
        self.schedule_to_show = schedule_id
        self._app.switch_mode("schedules")

    async def ask(self, dialog: Dialog[T]) -> T | None:
        return await self._app.push_screen_wait(dialog)

    def ask_from_thread(self, dialog: Dialog[T]) -> T | None:
        answer = Future[T | None]()
        self._app.call_from_thread(self._app.push_screen, dialog, answer.set_result)
        return answer.result()

    def say(self, text: str, severity: SeverityLevel = "information") -> None:
        timeout = 4 if severity == "information" else 10
        self._app.notify(printable(text), severity=severity, timeout=timeout, markup=False)

    def complain(self, error: BaseException) -> None:
        self.say(failure_text(error), "error")

    async def copy(self, text: str, name: str) -> None:
        def send(text: str) -> None:
            self._app.call_from_thread(self._app.copy_to_clipboard, text)

        self.say(await write_in_thread(copy_text, text, name=name, send_to_terminal=send))

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        self._doing.append(what)
        self.draw_tabs()
        try:
            yield
        finally:
            self._doing.remove(what)
            self.draw_tabs()

    def show_waiting(self, tasks: int) -> None:
        self._waiting = tasks
        self.draw_tabs()

    def draw_tabs(self) -> None:
        for screen in self._app.screen_stack:
            for bar in screen.query(TabBar):
                bar.show(self._app.current_mode, self._waiting, f"{self._doing[-1]}…" if self._doing else "")

    def on_bare_terminal(self, work: Callable[[], T]) -> T:
        """Steps aside for an editor, a question or an agent's own UI, and comes back whatever happens."""
        failure: BaseException
        before = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would end the app
        try:
            with self._app.suspend():  # which does not resume after an exception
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

    def offer_trust(self, cwd: Path, agent: str) -> None:
        """Asks only once for each folder and agent. Call it off the thread that draws."""
        if untrusted_files(cwd, agent=agent) and (cwd, agent) not in self._trust_offered:
            self._trust_offered.add((cwd, agent))
            self._app.call_from_thread(self.on_bare_terminal, lambda: self._offer_trust(cwd, agent))
