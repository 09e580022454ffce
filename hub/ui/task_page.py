"""What the inbox and the Tasks screen share: a list, the chosen task's conversation, and its keys."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from hub.tasks import control
from hub.ui import finishing, launching, task_forms
from hub.ui.conversation import Conversation
from hub.ui.dialogs import Confirm, Reader
from hub.ui.diff import DiffScreen
from hub.ui.page import background
from hub.ui.requests import ANSWER_KEYS, AnsweringPage
from hub.ui.review import ReviewScreen
from hub.ui.task_rows import status_mark
from hub.ui.text import dotted, facts_grid, gauge, lines, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.ui.widgets import Log, Note, Rows, retitle
from hub.wording.tasks import short_count, status_of, task_facts, worktree_state
from hub.work.takeover import was_cut_off
from schemas.task import Task
from schemas.text import one_line


class TaskPage(AnsweringPage):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (160, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        *ANSWER_KEYS,
        Binding("g", "go_on", "Go on in another agent"),
        Binding("r", "reply", "Reply"),
        Binding("c", "cancel", "Cancel"),
        Binding("d", "diff", "Diff"),
        Binding("a", "accept", "Accept"),
        Binding("x", "discard", "Discard"),
        Binding("u", "undo", "Undo"),
        Binding("v", "review", "Review"),
        Binding("m", "compare", "Compare"),
        Binding("t", "resume", "Open in CLI"),
        Binding("b", "brief", "Brief"),
        Binding("i", "facts", "Info"),
        Binding("o", "output", "Output"),
        Binding("z", "zoom", "Zoom"),
        Binding("plus", "new", "New"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows, self._log = Rows(), Log()
        self.tasks: dict[str, Task] = {}
        """By row. So are `titles`."""
        self.titles: dict[str, str] = {}
        self._shown: str | None = None
        self._conversation = Conversation()
        self._shows_output = False
        self._is_list_fresh = False

    async def load_list(self) -> None:
        """Sets `tasks` and `titles`, and calls `show_rows`."""
        raise NotImplementedError

    def describe(self, row: str) -> Text:
        """A row that is not a task's."""
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield Note(id="empty", classes="empty")
        detail = Vertical(Note(id="usage"), self.request, self._log, classes="detail")
        yield Container(self.rows, detail, classes="split")

    @property
    def subject(self) -> str | None:
        return self.rows.chosen

    @property
    def chosen(self) -> Task:
        return self.tasks[self.subject or ""]

    @property
    def ref(self) -> str:
        """What its own CLI would open."""
        return self.chosen.id

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        task = self.tasks.get(self.subject or "")
        worktree, has_ended = task and task.worktree, bool(task and not task.is_live)
        is_open = bool(worktree and worktree.state == "open")
        has_work = is_open or bool(task and not worktree and task.changed_files)
        is_not_the_chat = task is not None and task.id != self.hub.chat.task_id
        return {
            **dict.fromkeys(("facts", "output", "zoom"), task is not None),
            **dict.fromkeys(("accept", "discard"), is_open and has_ended),
            "undo": bool(worktree and has_ended and (worktree.parts or not is_open)),
            "go_on": bool(task and was_cut_off(task)),
            "reply": is_not_the_chat,
            "resume": bool(is_not_the_chat and task and task.session_id and not task.pending),
            "brief": has_ended,
            "cancel": bool(task and task.is_live),
            "diff": has_work,
            "review": has_work and has_ended,
            "compare": not (task and task.pending),
        }.get(action, super().check_action(action, parameters))

    async def load(self) -> None:
        if not self._is_list_fresh:
            await self.load_list()
        self._is_list_fresh = False
        if self.subject in self.tasks:
            conversation = self._conversation
            said = await read_in_thread(conversation.lines, self._log.text_width, details=self._shows_output)
            if conversation is self._conversation:
                self._log.show(said)
                self._show_chosen()

    def show_rows(self, rows: Mapping[str, Text], wanted: str | None, *, empty: str) -> None:
        before = self.subject
        self.rows.show(rows, wanted)
        self.note("empty").show(None if rows else plain(empty))
        self.query_one(".split").display = bool(rows)
        if rows and self.focused is None:
            self.rows.focus()
        self._show_chosen(is_unasked=before is not None and before not in rows)

    def _show_chosen(self, *, is_unasked: bool = False) -> None:
        row = self.subject or ""
        task = self.tasks.get(row)
        if row != self._shown:
            if self.is_zoomed:
                self.action_zoom()
            self._shown, self._conversation = row, Conversation(task.id if task else "")
            self._log.start_over()
        title = f"{task.id}  {self.titles[row]}" if task else self.titles.get(row, "")
        retitle(self.query_one(".detail"), plain(title))
        usage = _usage(task, self._conversation.context_window) if task and not self.is_zoomed else None
        self.note("usage").show(usage)
        self.request.show(task.id if task else "", task.pending if task else [], is_unasked=is_unasked)
        self.query_one(".split").set_class(bool(task and task.pending), "-asking")
        if row and not task:
            self._log.show([self.describe(row)])
        self.refresh_bindings()

    def on_option_list_option_highlighted(self) -> None:
        if self.subject != self._shown:
            self._show_chosen()
            self._is_list_fresh = not self.jobs
            self.reload()

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.action_facts()

    def action_output(self) -> None:
        self._shows_output = not self._shows_output
        self.reload()

    @property
    def is_zoomed(self) -> bool:
        return self.query_one(".split").has_class("-zoomed")

    def action_zoom(self) -> None:
        self.query_one(".split").toggle_class("-zoomed")
        (self._log if self.is_zoomed else self.rows).focus()
        self.call_after_refresh(self.reload)

    def action_brief(self) -> None:
        self.app.push_screen(ReviewScreen(self.chosen.id))

    def action_diff(self) -> None:
        self.app.push_screen(DiffScreen(self.chosen))

    @background
    async def action_facts(self) -> None:
        task = await read_in_thread(control.get_task, self.chosen.id)
        facts = await read_in_thread(task_facts, task)
        await self.hub.ask(Reader(f"Task {task.id}", facts_grid(facts, {"Error": "red"})))

    @background
    async def action_new(self) -> None:
        await task_forms.new_task(self.hub)

    @background
    async def action_reply(self) -> None:
        await task_forms.reply(self.hub, self.chosen)

    @background
    async def action_go_on(self) -> None:
        await task_forms.go_on(self.hub, self.chosen)

    @background
    async def action_review(self) -> None:
        await task_forms.review(self.hub, self.chosen)

    @background
    async def action_compare(self) -> None:
        await task_forms.compare(self.hub, self.tasks.get(self.subject or ""))

    @background
    async def action_resume(self) -> None:
        await launching.resume(self.hub, self.ref)

    @background
    async def action_cancel(self) -> None:
        task = self.chosen
        detail = plain(f"{self.titles[self.subject or '']}\n\nIt stops, with every process that it started.")
        if await self.hub.ask(Confirm(f"Cancel {task.id}?", detail)):
            with self.hub.doing("cancelling"):
                await write_in_thread(control.cancel, task.id)

    @background
    async def action_accept(self) -> None:
        await finishing.accept(self.hub, self.chosen)

    @background
    async def action_discard(self) -> None:
        await finishing.discard(self.hub, self.chosen)

    @background
    async def action_undo(self) -> None:
        await finishing.undo(self.hub, self.chosen)


def _usage(task: Task, window: int | None) -> Text:
    usage, used = task.usage, task.context_tokens
    context = None
    if used:
        context = plain("context ") + (gauge(used, window) if window else plain(short_count(used)))
    changed = task.changed_files and one_line(f"changed {', '.join(task.changed_files[:20])}", 150)
    where = f"worktree {worktree_state(task)}" if task.worktree else None
    first = dotted(status_mark(task.status, status_of(task)), task.model, f"access {task.access}", where)
    second = dotted(
        f"tokens {short_count(usage.input_tokens)} in, {short_count(usage.output_tokens)} out",
        None if usage.cost_usd is None else f"${usage.cost_usd:.2f} at API prices",
        context,
    )
    return lines([first, second, *([plain(changed, "dim")] if changed else [])])
