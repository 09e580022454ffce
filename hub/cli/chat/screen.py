"""A chat's events as they come: Markdown while it streams, and a line for each call."""

import asyncio
import re

from markdown_it import MarkdownIt
from rich.console import Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner

from hub.cli.output import console, plain
from schemas import events
from schemas.events import Event
from schemas.text import one_line, printable
from schemas.tools import ToolResult

RESULT_LINES = 4
REDRAW_SECONDS = 0.1
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_BOXES = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


def markdown(text: str) -> Markdown:
    """Rich's own parser drops whatever looks like HTML, such as `<T>`, and hides where a link leads."""
    shown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    shown.parsed = _PARSER.parse(printable(text))
    for token in (inner for block in shown.parsed for inner in block.children or ()):
        if token.type == "softbreak":  # a model means its line breaks
            token.type = "hardbreak"
    return shown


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
    """Finished blocks are printed for good. Only the last one is redrawn."""

    def __init__(self) -> None:
        self._console = console()
        self._live: Live | None = None
        self._spinner = Spinner("dots", style="dim")
        self._unfinished = ""
        self._thought = ""

    def say(self, text: str, style: str = "") -> None:
        self._console.print(plain(text, style))

    def start_waiting(self) -> None:
        if self._live is None:
            self._live = Live(
                console=self._console, get_renderable=self._moving_part, transient=True, auto_refresh=False
            )
            self._live.start()
            self._redraw(self._live)

    def _redraw(self, live: Live) -> None:
        """From the event loop: Rich's own thread races with printing, and then erases the wrong lines."""
        if live is self._live:
            live.refresh()
            asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._redraw, live)

    def stop_waiting(self) -> None:
        """Before anything else takes the terminal."""
        self._print_text(len(self._unfinished))
        if self._live:
            self._live.stop()
            self._live = None

    def show(self, event: Event) -> None:
        match event:
            case events.Token(thinking=True):
                self._thought = (self._thought + event.text)[-200:]
            case events.Token():
                self._unfinished += event.text
                if "\n" in self._unfinished[-len(event.text) - 1 :]:
                    self._print_text(finished_length(self._unfinished))
            case _:
                self._print_text(len(self._unfinished))
                self._thought = ""
                self._show_line(event)

    def _show_line(self, event: Event) -> None:
        match event:
            case events.ToolCalled(tool_call=call):
                self.say(f"● {one_line(call.summary, 200)}", "cyan")
            case events.ToolFinished(tool_result=result):
                self._show_result(result)
            case events.Interrupt():
                self.stop_waiting()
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
        if len(lines) > RESULT_LINES:
            lines = [*lines[: RESULT_LINES - 2], "…", lines[-1]]
        for line in lines:
            text = plain(f"  {line}", "dim" if result.outcome == "ok" else "red")
            self._console.print(text, no_wrap=len(lines) > 1, overflow="ellipsis")

    def _print_text(self, length: int) -> None:
        finished, self._unfinished = self._unfinished[:length], self._unfinished[length:]
        if finished.strip():
            self._console.print(markdown(finished), "")
            if self._live:
                self._live.refresh()

    def _moving_part(self) -> RenderableType:
        thought = " ".join(self._thought.split())[-max(10, self._console.width - 30) :]
        self._spinner.text = plain(f"thinking: {thought}" if thought else "Ctrl-C stops the turn", "dim")
        if not (text := self._unfinished).strip():
            return self._spinner
        lines, room = text.split("\n"), max(3, self._console.height - 4)
        if len(lines) > room:  # a long block of code: its end is what moves
            return Group(plain("\n".join(lines[-room:])), self._spinner)
        return Group(markdown(text), self._spinner)
