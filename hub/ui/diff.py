"""A task's work, file by file, with the keys that accept or discard it."""

import os
import re
from itertools import groupby
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll

from hub.tasks.control import get_task
from hub.tasks.uncommitted import uncommitted_diff
from hub.tasks.worktrees import lifecycle
from hub.ui import finishing
from hub.ui.dialogs import dismiss_when_in_front
from hub.ui.page import View, background
from hub.ui.text import MOST_CHARACTERS, cut_short, dotted, failure_text, lines, plain
from hub.ui.threads import read_in_thread
from hub.ui.widgets import KeyBar, Note, Rows, retitle
from hub.wording.approvals import diff_view
from schemas.task import FileStat, Task, TaskDiff
from schemas.text import visible_line


def by_file(patch: str) -> list[str]:
    """In the order of git's counts. A file that became a link has two parts, with one heading."""
    parts = re.split(r"(?m)^(?=diff --git )", patch)[1:]
    return ["".join(same) for _, same in groupby(parts, key=lambda part: part.partition("\n")[0])]


def _work_of(task: Task) -> TaskDiff:
    if task.worktree:
        return lifecycle.diff(task)
    changed = {Path(os.path.normpath(Path(task.cwd, name))) for name in task.changed_files}
    now = uncommitted_diff(Path(task.cwd), shows=changed.__contains__)
    return TaskDiff(
        task=task.id, files=now.files, added_lines=0, removed_lines=0, patch=now.text, stats=now.stats
    )


class DiffScreen(View):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "accept", "Accept all"),
        Binding("a", "accept_marked", "Accept the marked"),
        Binding("space", "mark", "Mark"),
        Binding("x", "discard", "Discard"),
        Binding("pagedown", "scroll(1)", "Scroll", priority=True),
        Binding("pageup", "scroll(-1)", show=False, priority=True),
        Binding("escape,q", "dismiss", "Back"),
    ]

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._of = task
        self._rows = Rows()
        self._files: dict[str, tuple[FileStat, str]] = {}
        self._marked = set[str]()
        self._is_read = False

    def compose(self) -> ComposeResult:
        yield Note(id="heading")
        yield Note(id="left-out", classes="banner")
        yield Note(id="empty", classes="empty")
        yield Container(self._rows, VerticalScroll(Note(id="patch"), classes="detail"), classes="split")
        yield KeyBar()

    def on_mount(self) -> None:
        self.note("heading").show(plain("Comparing…"))
        self._open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        can_close = self._is_read and self._of.worktree is not None and not self._of.is_live
        return {
            "accept": can_close and not self._marked,
            "accept_marked": can_close and bool(self._marked),
            "mark": can_close and len(self._files) > 1,
            "discard": can_close,
        }.get(action, True)

    @background
    async def _open(self) -> None:
        await self._read()

    async def _read(self) -> None:
        task = self._of
        title = (
            f"The work of {task.id}"
            if task.worktree
            else f"Uncommitted now, in the files that {task.id} changed"
        )
        try:
            work = await read_in_thread(_work_of, task)
        except Exception as error:
            self.note("heading").show(plain(title))
            return self._show_only(plain(failure_text(error), "red"))
        parts = await read_in_thread(by_file, work.patch)
        self._files = {stat.path: (stat, part) for stat, part in zip(work.stats, parts, strict=True)}
        self._marked, self._is_read = set(), True
        self.note("heading").show(dotted(title, finishing.counts(work.stats)))
        self.note("left-out").show(lines(plain(visible_line(f"Left out: {kind}")) for kind in work.left_out))
        self._show_only(None if self._files else plain("No changes."))
        self._draw_rows()
        return self.on_option_list_option_highlighted()

    def _show_only(self, text: Text | None) -> None:
        self.note("empty").show(text)
        self.query_one(".split").display = text is None

    def _draw_rows(self) -> None:
        self._rows.show({path: _row(stat, path in self._marked) for path, (stat, _) in self._files.items()})
        marked = f", {len(self._marked)} marked" if self._marked else ""
        retitle(self._rows, plain(f"Files ({len(self._files)}{marked})"))
        self.refresh_bindings()

    def on_option_list_option_highlighted(self) -> None:
        if (path := self._rows.chosen) in self._files:
            whole = f"aahub tasks diff {self._of.id}" if self._of.worktree else "git diff"
            patch = _readable(self._files[path][1][: 2 * MOST_CHARACTERS])
            self.note("patch").show(cut_short(diff_view(patch), whole))
            retitle(box := self.query_one(".detail"), plain(visible_line(path)))
            box.scroll_home(animate=False)

    def action_scroll(self, pages: int) -> None:
        box = self.query_one(".detail")
        box.scroll_relative(y=pages * (box.size.height - 1), animate=False)

    def action_mark(self) -> None:
        self._marked ^= {self._rows.chosen or ""}
        self._draw_rows()

    def action_accept_marked(self) -> None:
        self.action_accept()

    @background
    async def action_accept(self) -> None:
        if await finishing.accept(self.hub, self._of, sorted(self._marked)):
            before, self._of = self._of, await read_in_thread(get_task, self._of.id)
            has_rest = (
                self._of.open_worktree
                and before.worktree
                and self._of.open_worktree.parts > before.worktree.parts
            )
            await (self._read() if has_rest else dismiss_when_in_front(self, None))

    @background
    async def action_discard(self) -> None:
        if await finishing.discard(self.hub, self._of):
            await dismiss_when_in_front(self, None)


def _row(stat: FileStat, is_marked: bool) -> Text:
    size = plain("binary", "dim") if stat.added_lines is None else finishing.counts([stat])
    size.pad_right(max(1, 11 - len(size)))
    return Text.assemble(
        plain("✓ " if is_marked else "  ", "bold green"), size, plain(visible_line(stat.label))
    )


def _readable(part: str) -> str:
    """Without the names that the title has, the hashes, and a binary file's bytes."""
    head, at, hunks = part.partition("\n@@")
    head, is_binary, _ = head.partition("\nGIT binary patch")
    facts = [
        line for line in head.splitlines() if not line.startswith(("diff --git", "index ", "--- ", "+++ "))
    ]
    return ("\n".join([*facts, *(["A binary file."] if is_binary else [])]) + at + hunks).lstrip("\n")
