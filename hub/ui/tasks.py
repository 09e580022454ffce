"""The Tasks screen: every task, the chosen one's log, and what it waits for."""

import os
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from hub.tasks import control, follow_up
from hub.tasks.uncommitted import uncommitted_diff
from hub.tasks.worktrees import lifecycle
from hub.ui import launching
from hub.ui.dialogs import Confirm, Field, Form, Reader, Values
from hub.ui.feed import Feed
from hub.ui.page import background
from hub.ui.requests import ANSWER_KEYS, AnsweringPage
from hub.ui.review import ReviewScreen
from hub.ui.task_rows import TaskRows, status_mark
from hub.ui.text import MOST_CHARACTERS, cut_short, dotted, facts_grid, gauge, lines, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.ui.widgets import Log, Note, Rows, retitle
from hub.wording.approvals import diff_view
from hub.wording.sessions import from_home
from hub.wording.tasks import short_count, status_of, task_facts, worktree_state
from hub.work import finish
from schemas.task import Task, TaskDiff, TaskSpec
from schemas.text import one_line, visible

_EMPTY = 'No task yet.\n\nPress + to give one to an agent, or run\naahub run "explain this project" --detach'


class TasksPage(AnsweringPage):
    INTERVAL = 0.5
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (160, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        *ANSWER_KEYS,
        Binding("r", "reply", "Reply"),
        Binding("c", "cancel", "Cancel"),
        Binding("d", "diff", "Diff"),
        Binding("a", "accept", "Accept"),
        Binding("x", "discard", "Discard"),
        Binding("b", "brief", "Brief"),
        Binding("i", "facts", "Info"),
        Binding("o", "output", "Output"),
        Binding("plus", "new", "New"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows, self._log = Rows(), Log()
        self._reader = TaskRows()
        self._tasks: dict[str, Task] = {}
        self._feed = Feed()
        self._shows_output = False
        self._just_arrived = True

    def body(self) -> ComposeResult:
        yield Note(id="empty", classes="empty")
        detail = Vertical(Note(id="usage"), self.request, self._log, classes="detail")
        yield Container(self._rows, detail, classes="split")

    @property
    def subject(self) -> str | None:
        return self._rows.chosen

    @property
    def chosen(self) -> Task:
        return self._tasks[self.subject or ""]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        task = self._tasks.get(self.subject or "")
        is_open = bool(task and task.worktree and task.worktree.state == "open")
        return {
            **dict.fromkeys(("facts", "output"), task is not None),
            **dict.fromkeys(("accept", "discard"), bool(is_open and task and not task.is_live)),
            "reply": task is not None and task.id != self.hub.chat.task_id,
            "brief": bool(task and not task.is_live),
            "cancel": bool(task and task.is_live),
            "diff": is_open or bool(task and not task.worktree and task.changed_files),
        }.get(action, super().check_action(action, parameters))

    def on_screen_resume(self) -> None:
        """Coming here goes to a task that waits. Afterwards nothing moves the cursor but the user."""
        self._just_arrived = not self.jobs

    async def load(self) -> None:
        self._tasks, rows = await read_in_thread(self._reader.read)
        waiting = next((name for name in rows if self._tasks[name].pending), None)
        wanted = self.hub.task_to_show or (waiting if self._just_arrived else None)
        self._rows.show(rows, wanted)
        self._just_arrived = False
        if wanted in rows:
            self.hub.task_to_show = None
        retitle(self._rows, plain(f"Tasks ({sum(task.is_live for task in self._tasks.values())} live)"))
        self.note("empty").show(None if rows else plain(_EMPTY))
        self.query_one(".split").display = bool(rows)
        if not rows:
            return self.request.show("", [])
        if self.focused is None:
            self._rows.focus()
        self._show_chosen()
        feed = self._feed
        await read_in_thread(feed.catch_up, tokens=self.chosen.is_live)
        if feed is self._feed:
            self._show_chosen()
        return None

    def _show_chosen(self) -> None:
        task = self.chosen
        if task.id != self._feed.task_id:
            self._feed = Feed(task.id)
            self._log.start_over()
        retitle(self.query_one(".detail"), plain(f"{task.id}  {self._reader.titles.get(task.id, '')}"))
        self.note("usage").show(_usage(task, self._feed.context_window))
        self.request.show(task.id, task.pending)
        self.query_one(".split").set_class(bool(task.pending), "-asking")
        self._log.show(self._feed.lines(details=self._shows_output))

    def on_option_list_option_highlighted(self) -> None:
        if self.subject in self._tasks and self.subject != self._feed.task_id:
            self._show_chosen()
            self.refresh_bindings()
            self.reload()

    def on_option_list_option_selected(self) -> None:
        self.action_facts()

    def action_output(self) -> None:
        self._shows_output = not self._shows_output
        self._show_chosen()

    def action_brief(self) -> None:
        self.app.push_screen(ReviewScreen(self.chosen.id))

    @background
    async def action_facts(self) -> None:
        task = self.chosen
        await self.hub.ask(
            Reader(f"Task {task.id}", facts_grid(await read_in_thread(task_facts, task), {"Error": "red"}))
        )

    @background
    async def action_new(self) -> None:
        async def start(values: Values) -> None:
            spec = TaskSpec(
                prompt=launching.typed(values["prompt"]),
                cwd=str(self.hub.cwd),
                agent=values["agent"] or None,
                access=launching.access_of(values["access"]),
                worktree=bool(values["worktree"]),
                check=values["check"].strip() or None,
            )
            await launching.start_task(self.hub, spec)

        fields = [
            Field("prompt", "Prompt", hint="what to do", long=True),
            Field("agent", "Agent", choices=await read_in_thread(launching.agent_choices)),
            launching.ACCESS_FIELD,
            Field("worktree", "Work", choices=launching.WORKTREE_CHOICES),
            Field("check", "Check", hint="optional: a command that decides the status"),
        ]
        intro = plain(f"It runs in the background, in {from_home(str(self.hub.cwd))}.", "dim")
        await self.hub.ask(Form("A new task", fields, start, button="Run", intro=intro))

    @background
    async def action_reply(self) -> None:
        task = self.chosen

        async def send(values: Values) -> None:
            spec, _ = await read_in_thread(follow_up.reply_spec, task.id, launching.typed(values["prompt"]))
            await launching.start_task(self.hub, spec)

        intro = plain("It is sent when this task has ended.", "dim") if task.is_live else None
        field = Field("prompt", "Message", long=True)
        await self.hub.ask(Form(f"Reply to {task.id}", [field], send, button="Send", intro=intro))

    @background
    async def action_cancel(self) -> None:
        task = self.chosen
        detail = plain(f"{self._reader.titles[task.id]}\n\nIt stops, with every process that it started.")
        if await self.hub.ask(Confirm(f"Cancel {task.id}?", detail)):
            with self.hub.doing("cancelling"):
                await write_in_thread(control.cancel, task.id)

    @background
    async def action_diff(self) -> None:
        task = self.chosen
        with self.hub.doing("comparing"):
            title, text = await read_in_thread(_diff_of, task)
        await self.hub.ask(Reader(title, text))

    @background
    async def action_accept(self) -> None:
        task = self.chosen
        work = await read_in_thread(lifecycle.diff, task)
        if await self.hub.ask(Confirm(f"Apply the work of {task.id} to your files?", _files_of(work))):
            self._tell(await write_in_thread(finish.accept, task.id))

    @background
    async def action_discard(self) -> None:
        task = self.chosen
        if await self.hub.ask(
            Confirm(
                f"Discard the work of {task.id}?",
                plain(f"`aahub tasks undo {task.id}` brings it back, until `prune`."),
            )
        ):
            self._tell(await write_in_thread(lambda: next(finish.discard([task.id]))))

    def _tell(self, outcome: lifecycle.Outcome) -> None:
        self.hub.say(" ".join([outcome.summary, *outcome.notes]))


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
        None if usage.cost_usd is None else f"${usage.cost_usd:.2f}",
        context,
    )
    return lines([first, second, *([plain(changed, "dim")] if changed else [])])


def _files_of(work: TaskDiff) -> Text:
    counts = plain(f"+{work.added_lines} ", "green") + plain(f"-{work.removed_lines}", "red")
    left_out = [plain(visible(f"Left out: {kind}"), "yellow") for kind in work.left_out]
    files = plain(visible("\n".join(work.files[:200])))
    return lines([counts + plain(f" in {len(work.files)} file(s)"), *left_out, files])


def _uncommitted(task: Task) -> str:
    changed = {Path(os.path.normpath(Path(task.cwd, name))) for name in task.changed_files}
    return uncommitted_diff(Path(task.cwd), shows=changed.__contains__).text


def _diff_of(task: Task) -> tuple[str, Text]:
    if task.worktree:
        title, whole = f"The work of {task.id}", f"aahub tasks diff {task.id}"
        patch = lifecycle.diff(task).patch
    else:
        title, whole = f"Uncommitted now, in the files that {task.id} changed", "git diff"
        patch = _uncommitted(task)
    return title, cut_short(diff_view(patch[: 2 * MOST_CHARACTERS]), whole) if patch else plain("No changes.")
