"""The Sessions screen: search every agent's sessions, and look into one."""

import asyncio
from functools import partial
from itertools import groupby
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.widgets import Input

from hub.sessions.listing import list_sessions
from hub.sessions.reading import read_session
from hub.sessions.redaction import redact_entries
from hub.ui.dialogs import Choose
from hub.ui.launching import agent_choices
from hub.ui.page import Page, background
from hub.ui.review import ReviewScreen
from hub.ui.text import dotted, failure_text, lines, plain
from hub.ui.threads import read_in_thread, spawn
from hub.ui.widgets import Note, Rows
from hub.wording.sessions import entry_body, entry_label, from_home
from hub.wording.times import relative_time
from schemas.text import head_and_tail, one_line
from schemas.transcript import Entry, SessionSummary, Transcript

LISTED = 300
PREVIEWED = 150
_TYPING_PAUSE = 0.25
_AUTHOR_STYLES = {"human": "bold green", "delegator": "bold magenta", "model": "bold cyan"}


class SessionsPage(Page):
    INTERVAL = 5.0
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "review", "Brief"),
        Binding("slash", "search", "Search"),
        Binding("a", "everywhere", "All projects"),
        Binding("g", "agent", "Agent"),
        Binding("x", "example", "Example"),
        Binding("escape,down", "leave_search", "To the list"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows()
        self._search = Input(placeholder="Search what was said, in every agent's sessions", compact=True)
        self._sessions: dict[str, SessionSummary] = {}
        self._everywhere = False
        self._agent: str | None = None
        self._listed_for: tuple[str, bool, str | None] | None = None
        self._previewed: SessionSummary | None = None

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
            "example": not self._sessions,
            "leave_search": self.focused is self._search,
        }.get(action, True)

    def _query(self) -> tuple[str, bool, str | None]:
        return self._search.value.strip(), self._everywhere, self._agent

    async def load(self) -> None:
        """A search reads whole sessions, so it is not repeated unasked."""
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
        found = await read_in_thread(
            list_sessions,
            self.hub.cwd,
            everywhere=everywhere,
            agent=agent,
            search=search,
            limit=LISTED,
            warn=warnings.append,
        )
        if query != self._query():
            return
        self._sessions = {f"{each.agent}:{each.id}": each for each in found}
        rows = {ref: _row(each, with_folder=everywhere) for ref, each in self._sessions.items()}
        self._rows.show(rows, None if query == self._listed_for else next(iter(rows), None))
        self._rows.border_title = (
            f"The newest {LISTED}" if len(found) == LISTED else f"Sessions ({len(found)})"
        )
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

    async def _preview(self, summary: SessionSummary) -> None:
        is_other = self._previewed is None or self._previewed.id != summary.id
        self._previewed, box, ref = summary, self.query_one(".detail"), f"{summary.agent}:{summary.id}"
        if is_other:
            box.border_title = plain(one_line(ref))
            self.note("preview").show(plain("Reading…", "dim"))
            await asyncio.sleep(0.08)  # an arrow key may be held down
        try:
            search = self._search.value.strip()
            text = await read_in_thread(lambda: _transcript_text(read_session(ref, self.hub.cwd), search))
        except Exception as error:
            text = plain(failure_text(error), "red")
        self.note("preview").show(text)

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

    def action_example(self) -> None:
        self.app.push_screen(ReviewScreen("example"))


def _row(session: SessionSummary, *, with_folder: bool) -> Text:
    row = plain(f"{session.agent:<12}", "blue") + plain(f"{relative_time(session.updated_at):>8}  ", "dim")
    row += plain(one_line(session.title or session.id))
    return row + plain(f"  {one_line(from_home(session.cwd or ''))}" if with_folder else "", "dim")


def _transcript_text(transcript: Transcript, search: str) -> Text:
    """Its first request and its end, without tool output or injected context."""
    entries = [
        entry
        for entry in transcript.entries
        if entry.kind in ("error", "interrupt") or entry.author not in ("tool", "harness")
    ]
    first, last = entries[:-PREVIEWED][:1], entries[-PREVIEWED:]
    redact_entries(first + last)
    place = dotted(from_home(transcript.cwd or ""), transcript.branch, transcript.model)
    place.stylize("dim")
    parts = [
        place,
        *(plain(f"! {warning}", "yellow") for warning in transcript.warnings[:5]),
        *_entries(first),
    ]
    if left_out := len(entries) - len(first) - len(last):
        parts.append(plain(f"\n… {left_out:,} entries: `aahub sessions show` prints them all …", "dim"))
    text = lines([*parts, *_entries(last)])
    if search:
        text.highlight_words([search], "black on yellow", case_sensitive=False)
    return text


def _entries(entries: list[Entry]) -> list[Text]:
    shown = []
    for label, group in groupby(
        entries, key=lambda each: each.author if each.tool_call else entry_label(each)
    ):
        same = list(group)
        shown.append(plain(f"\n{one_line(label)}", _AUTHOR_STYLES.get(same[0].author, "dim")))
        for entry in same:
            body = "\n".join(entry_body(entry)).strip()
            if entry.tool_call:
                shown.append(plain(f"  → {one_line(f'{entry.tool_call.name} {body}', 120)}", "dim"))
            else:
                shown.append(plain("  " + head_and_tail(body, 1_200).replace("\n", "\n  ")))
    return shown
