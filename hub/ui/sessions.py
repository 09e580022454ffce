"""The Sessions screen: search every agent's sessions, look into one, and resume it."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.widgets import Input

from hub.config.paths import from_home
from hub.sessions.index.search import search_sessions
from hub.sessions.listing import Warn, list_sessions
from hub.sessions.reading import read_session
from hub.store import tasks
from hub.ui.dialogs import Choose
from hub.ui.launching import agent_choices, resume
from hub.ui.page import Page, background
from hub.ui.review import ReviewScreen
from hub.ui.session_preview import preview
from hub.ui.text import dotted, failure_text, plain
from hub.ui.threads import read_in_thread, spawn
from hub.ui.widgets import Note, Rows
from hub.wording.sessions import session_mark
from hub.wording.times import relative_time
from schemas.search import SearchHit
from schemas.text import one_line
from schemas.transcript import SessionSummary

LISTED = 300
FOUND = 50
_TYPING_PAUSE = 0.25

Row = SessionSummary | SearchHit


class SessionsPage(Page):
    INTERVAL = 5.0
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "review", "Brief"),
        Binding("r", "resume", "Resume"),
        Binding("slash", "search", "Search"),
        Binding("a", "everywhere", "All projects"),
        Binding("g", "agent", "Agent"),
        Binding("x", "example", "Example"),
        Binding("escape,down", "leave_search", "To the list"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows()
        self._search = Input(placeholder="Search every agent's sessions, by words in any order", compact=True)
        self._sessions: dict[str, Row] = {}
        self._everywhere = False
        self._agent: str | None = None
        self._listed_for: tuple[str, bool, str | None] | None = None
        self._previewed: Row | None = None

    def body(self) -> ComposeResult:
        yield Horizontal(self._search, Note(id="scope"), id="search")
        yield Note(id="empty", classes="empty")
        yield Container(self._rows, VerticalScroll(Note(id="preview"), classes="detail"), classes="split")

    @property
    def subject(self) -> str | None:
        return self._rows.chosen

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {
            "review": self.subject is not None,
            "resume": self.subject is not None,
            "example": not self._sessions,
            "leave_search": self.focused is self._search,
        }.get(action, True)

    def _query(self) -> tuple[str, bool, str | None]:
        return self._search.value.strip(), self._everywhere, self._agent

    async def load(self) -> None:
        """A search is not repeated unasked, since its hits would change places under the user."""
        if not self._query()[0] and self._query() == self._listed_for:
            await self._list()
        elif self._listed_for is None:
            with self.hub.doing("reading"):
                await self._list()

    def _list_anew(self, after: float = 0) -> None:
        async def run() -> None:
            await asyncio.sleep(after)
            try:
                with self.hub.doing("searching"):
                    await self._list()
            except Exception as error:
                self.hub.complain(error)

        spawn(self, run, replacing="list")

    async def _list(self) -> None:
        search, everywhere, agent = query = self._query()
        warnings: list[str] = []
        found = await read_in_thread(self._find, search, everywhere, agent, warnings.append)
        if query != self._query():
            return
        self._sessions = {each.ref: each for each in found}
        rows = {ref: _row(each, with_folder=everywhere) for ref, each in self._sessions.items()}
        self._rows.show(rows, None if query == self._listed_for else next(iter(rows), None))
        most, order = (FOUND, "best") if search else (LISTED, "newest")
        self._rows.border_title = f"The {order} {most}" if len(found) == most else f"Sessions ({len(found)})"
        if warnings and query != self._listed_for:
            self.hub.say("\n".join(warnings[:3]), "warning")
        self._listed_for = query
        self.note("scope").show(dotted("all projects" if everywhere else "this project", agent))
        self.note("empty").show(None if found else plain(self._advice()))
        self.query_one(".split").display = bool(found)
        if not found and self.focused is not self._search:
            self.set_focus(None)
        elif self.focused is None:
            self._rows.focus()
        self.on_option_list_option_highlighted()
        self.refresh_bindings()

    def _find(self, search: str, everywhere: bool, agent: str | None, warn: Warn) -> Sequence[Row]:
        cwd = self.hub.cwd
        if search:
            return search_sessions(search, cwd, everywhere=everywhere, agent=agent, limit=FOUND, warn=warn)
        return list_sessions(cwd, everywhere=everywhere, agent=agent, limit=LISTED, tasks="last", warn=warn)

    def _advice(self) -> str:
        search, everywhere, _ = self._query()
        problem = f"No session mentions “{one_line(search)}”." if search else "No sessions here yet."
        wider = "" if everywhere else "Press a to look in all projects.\n"
        example = "Press x to see the brief of an example."
        return f"{problem}\n\nWork with any agent, and its session shows here.\n{wider}{example}"

    def on_option_list_option_highlighted(self) -> None:
        summary = self._sessions.get(self.subject or "")
        if summary and summary != self._previewed:
            spawn(self, partial(self._preview, summary), replacing="preview")

    async def _preview(self, summary: Row) -> None:
        is_other = self._previewed is None or self._previewed.id != summary.id
        self._previewed, box, ref = summary, self.query_one(".detail"), summary.ref
        if is_other:
            box.border_title = plain(one_line(ref))
            self.note("preview").show(plain("Reading…", "dim"))
            await asyncio.sleep(0.08)  # an arrow key may be held down
        try:
            hit = summary if isinstance(summary, SearchHit) else None
            # A skimmed session may lack the turn that was found.
            text = await read_in_thread(
                lambda: preview(read_session(ref, self.hub.cwd, whole=bool(hit)), hit)
            )
        except Exception as error:
            text = plain(failure_text(error), "red")
        self.note("preview").show(text)
        if is_other or isinstance(summary, SearchHit):
            box.scroll_home(animate=False)

    def on_input_changed(self) -> None:
        self._previewed = None
        self._list_anew(after=_TYPING_PAUSE)

    def on_input_submitted(self) -> None:
        self.action_leave_search()

    def on_option_list_option_selected(self) -> None:
        self.action_review()

    def action_search(self) -> None:
        self._search.focus()

    def action_leave_search(self) -> None:
        self.set_focus(self._rows if self._sessions else None)

    def action_everywhere(self) -> None:
        self._everywhere = not self._everywhere
        self._list_anew()

    @background
    async def action_agent(self) -> None:
        choices = await read_in_thread(agent_choices) | {"": "Every agent"}
        labels = {name: plain(label) for name, label in choices.items()}
        if (agent := await self.hub.ask(Choose("Whose sessions?", labels, self._agent))) is not None:
            self._agent = agent or None
            self._list_anew()

    def action_review(self) -> None:
        if self.subject:
            self.app.push_screen(ReviewScreen(self.subject))

    @background
    async def action_resume(self) -> None:
        if (ref := self.subject) is None:
            return
        chat = self.hub.chat
        if (
            chat.is_open
            and (task := tasks.get(chat.task_id or ""))
            and ref == f"{task.agent}:{task.session_id}"
        ):
            self.app.call_later(self.app.switch_mode, "chat")
            return
        await resume(self.hub, ref)

    def action_example(self) -> None:
        self.app.push_screen(ReviewScreen("example"))


def _row(session: Row, *, with_folder: bool) -> Text:
    row = plain(f"{session.agent:<12}", "blue") + plain(f"{relative_time(session.updated_at):>8}  ", "dim")
    row += plain(session_mark(session), "dim") + plain(one_line(session.title or session.id))
    return row + plain(f"  {one_line(from_home(session.cwd or ''))}" if with_folder else "", "dim")
