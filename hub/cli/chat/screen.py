"""A chat's events as they come: Markdown while it streams, and a line for each call."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Group, RenderableType
from rich.spinner import Spinner

from hub.cli.output import console, plain
from hub.config.secrets import without_secrets
from hub.runtime.team.reports import row_line
from hub.wording.approvals import diff_view
from hub.wording.markdown import markdown
from hub.work.chat import Chat
from schemas import events
from schemas.events import Event
from schemas.task import LIVE_STATUSES
from schemas.text import one_line, printable
from schemas.tools import ToolResult

RESULT_LINES = 4
OUTPUT_LINES = 8
DIFF_LINES = 30
MOST_SUBAGENTS = 6
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_BOXES = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


def finished_length(text: str) -> int:
    """How much of a growing Markdown text is whole blocks, which nothing that follows can change."""
    finished = position = 0
    fence, after_blank = "", False
    for line in text.splitlines(keepends=True):
        if after_blank and not fence and not line[0].isspace():
            finished = position
        if mark := _FENCE.match(line):
            if not fence:
                fence = mark[1]
            elif mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
        after_blank = not line.strip()
        position += len(line)
    return finished


class Screen:
    """Finished blocks are printed for good. The last one, and the subagents, move above the editor's line."""

    def __init__(self, make_room: Callable[[], None], chat: Chat) -> None:
        self._chat = chat
        self.live_subagents: list[events.Subagent] = []
        self._console = console()
        self._make_room = make_room
        self._held: list[Callable[[], None]] | None = None
        self._spinner = Spinner("dots", style="dim")
        self._unfinished = ""
        self._thought = ""
        self._running_call: str | None = None
        self._diff_asked_about: str | None = None

    def say(self, text: str, style: str = "") -> None:
        self._print(plain(text, style))

    @contextmanager
    def holding(self) -> Iterator[None]:
        """While a question has the terminal, what comes is kept for afterwards."""
        held: list[Callable[[], None]] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for printing in held:
                printing()

    def moving_part(self) -> str:
        """With its escape codes, and a newline after each line."""
        lines = [plain(f"  {row_line(row)}", "dim") for row in self.live_subagents[:MOST_SUBAGENTS]]
        if len(self.live_subagents) > MOST_SUBAGENTS:
            lines.append(plain(f"  and {len(self.live_subagents) - MOST_SUBAGENTS} more: /team", "dim"))
        with self._console.capture() as shown:
            if self._chat.is_in_turn:
                for text in self._output_lines() if self._running_call else []:
                    self._console.print(
                        plain(f"  {text}", "dim"),
                        no_wrap=True,
                        overflow="ellipsis",
                        width=self._console.width - 1,
                    )
                self._console.print(self._answer_so_far(), width=self._console.width - 1)
            for line in lines:
                self._console.print(line, no_wrap=True, overflow="ellipsis", width=self._console.width - 1)
        return "".join(shown.get().splitlines(keepends=True)[-max(3, self._console.height - 3) :])

    def _print(self, *what: RenderableType, **options: Any) -> None:
        if self._held is not None:
            self._held.append(lambda: self._print(*what, **options))
        else:
            self._make_room()
            self._console.print(*what, **options)

    def show(self, event: Event) -> None:
        match event:
            case events.Token(thinking=True):
                self._thought = (self._thought + event.text)[-200:]
            case events.Token():
                self._unfinished += event.text
                if "\n" in self._unfinished[-len(event.text) - 1 :]:
                    self._print_text(finished_length(self._unfinished))
            case events.Subagents():
                self.live_subagents = [row for row in event.subagents if row.status in LIVE_STATUSES]
            case events.Interrupt():
                self._diff_asked_about = event.tool_call.diff
            case events.TokenUsage() | events.Decided():
                pass  # a child's can come in the middle of the answer
            case events.Notice(level="info" | "warning"):
                self._show_line(event)
            case _:
                self._print_text(len(self._unfinished))
                self._thought = ""
                self._show_line(event)

    def _show_line(self, event: Event) -> None:
        match event:
            case events.ToolCalled(tool_call=call):
                self._running_call, self._diff_asked_about = call.id, None
                self.say(f"● {one_line(call.summary, 200)}", "cyan")
            case events.ToolFinished(tool_result=result):
                self._show_result(result)
                self._running_call = None
            case events.Todos():
                self.say("\n".join(f"  {_BOXES[todo.status]} {one_line(todo.text)}" for todo in event.todos))
            case events.Compaction():
                how = "Pruned old tool output" if event.summary is None else "Compacted"
                self.say(f"{how}: {event.tokens_before:,} → {event.tokens_after:,} tokens.", "dim")
            case events.Notice(level="warning"):
                self.say(f"warning: {event.text}", "yellow")
            case events.Notice():
                self.say(event.text, "dim")
            case events.TurnEnded(error=error) if error and error.class_ == "cancelled":
                self.say("Stopped.", "yellow")
            case events.TurnEnded(error=error) if error:
                self.say(f"error: {error.message}\n{error.recovery}", "red")

    def _show_result(self, result: ToolResult) -> None:
        lines = printable(result.excerpt).strip("\n").split("\n")
        if self._running_call and (output := self._output_lines()):
            lines = [*output, lines[-1]]
        elif self._running_call and self._chat.conversation.commands.latest:
            lines = lines[-1:]
        elif len(lines) > RESULT_LINES:
            lines = [*lines[: RESULT_LINES - 2], "…", lines[-1]]
        for line in lines:
            text = plain(f"  {line}", "dim" if result.outcome == "ok" else "red")
            self._print(text, no_wrap=len(lines) > 1, overflow="ellipsis")
        if (
            self._running_call
            and (diff := self._chat.conversation.edits.latest_diff)
            and diff != self._diff_asked_about
        ):
            self._show_diff(diff)

    def _output_lines(self) -> list[str]:
        """The end of the present command's output, with both streams in the order that they came."""
        output = self._chat.conversation.commands.latest
        lines = output.last_lines(OUTPUT_LINES + 1) if output else []
        if len(lines) > OUTPUT_LINES:
            lines[0] = "…"
        return without_secrets("\n".join(line[:1_000] for line in lines)).splitlines()

    def _show_diff(self, diff: str) -> None:
        lines = diff.removesuffix("\n").split("\n")[2:]
        for line in diff_view("\n".join(line[:1_000] for line in lines[:DIFF_LINES])).split():
            self._print(plain("  ") + line, no_wrap=True, overflow="ellipsis")
        if len(lines) > DIFF_LINES:
            self.say(f"  … and {len(lines) - DIFF_LINES:,} more lines", "dim")

    def _print_text(self, length: int) -> None:
        finished, self._unfinished = self._unfinished[:length], self._unfinished[length:]
        if finished.strip():
            self._print(markdown(finished), "")

    def _answer_so_far(self) -> RenderableType:
        thought = " ".join(self._thought.split())[-max(10, self._console.width - 30) :]
        self._spinner.text = plain(f"thinking: {thought}" if thought else "Ctrl-C stops the turn", "dim")
        if not (text := self._unfinished).strip():
            return self._spinner
        lines, room = text.split("\n"), max(3, self._console.height - 4)
        if len(lines) > room:  # a long block of code: its end is what moves
            return Group(plain("\n".join(lines[-room:])), self._spinner)
        return Group(markdown(text), self._spinner)
