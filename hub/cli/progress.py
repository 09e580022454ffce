"""A running task's events for a person: lines on stderr, and on a terminal a live area below them."""

import sys
import threading
import time
from typing import TYPE_CHECKING

import anyio

from hub.cli.approval import ask_on_terminal, can_ask
from hub.cli.output import console, note, plain
from hub.wording.tasks import EventLines, tokens_of
from schemas import events
from schemas.policy import NOBODY_TO_ASK, Approval, Decision
from schemas.task import Usage

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_LIVE_LINES = 8
_HANG_UP_SECONDS = 1
_FAILURES_WITH_A_RESULT = ("check_failed", "bad_output", "denied", "review_failed", "reviewer_error")


class Progress:
    """`quiet` leaves out all but notices and decisions. `labels` names tasks that run side by side."""

    def __init__(
        self, stop: threading.Event, *, quiet: bool = False, labels: dict[str, str] | None = None
    ) -> None:
        self._stop = stop
        self._quiet = quiet
        self._labels = labels
        self._lines = EventLines()
        self._live: Live | None = None
        self._asking = anyio.Lock()
        self._held: list[tuple[str, str]] | None = None
        self._started = time.monotonic()
        self._usage = Usage()
        self._writing = ""
        self._last_message = ""
        self._warned: set[tuple[str, str]] = set()

    def __enter__(self) -> "Progress":
        self._start_live()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_live()

    def show(self, event: events.Event) -> None:
        match event:
            case events.TokenUsage():
                self._usage += event.usage
            case events.Token() if self._labels is None:
                self._writing = (self._writing + ("" if event.thinking else event.text))[-4_000:]
            case events.Message() if self._labels is None:
                self._release_message()
                self._writing, self._last_message = "", event.text  # held back: it may be the result
            case events.Done() | events.Failed():
                if isinstance(event, events.Failed) and event.error.class_ not in _FAILURES_WITH_A_RESULT:
                    self._release_message()
                self._writing = self._last_message = ""
            case events.Interrupt() | events.Message():
                self._release_message()
            case events.Notice(level="warning") if (event.task, event.text) in self._warned:
                pass  # an agent that is started again warns again
            case _ if self._is_wanted(event) and (line := self._lines.line(event)):
                if isinstance(event, events.Notice) and event.level == "retry":
                    self._release_message("The agent had said: ")  # before the check or review began
                elif isinstance(event, events.ToolCalled | events.Started):
                    self._release_message()
                elif isinstance(event, events.Notice) and event.level == "warning":
                    self._warned.add((event.task, event.text))
                label = f"{self._labels.get(event.task, event.task)}: " if self._labels else ""
                self._print(label + line[0], line[1])

    async def ask(self, approval: Approval) -> Decision:
        async with self._asking:
            self._stop_live()
            self._held = []
            try:
                return await ask_on_terminal(approval)
            except KeyboardInterrupt:
                self._stop.set()
            except EOFError:
                if not can_ask():  # a hang-up's signal comes a moment after its end of input
                    await anyio.sleep(_HANG_UP_SECONDS)
                if not self._stop.is_set():
                    return Decision(decision="reject", feedback=NOBODY_TO_ASK, by="nobody")
            finally:
                held, self._held = self._held, None
                for line in held:
                    self._print(*line)
                self._start_live()
        while True:  # the task is being cancelled, and this request with it
            await anyio.sleep_forever()

    def _is_wanted(self, event: events.Event) -> bool:
        return not self._quiet or isinstance(event, events.Notice | events.Decided)

    def _release_message(self, lead: str = "") -> None:
        if self._last_message and not self._quiet:
            self._print(lead + self._last_message, "")
        self._last_message = ""

    def _print(self, text: str, style: str) -> None:
        if self._held is not None:
            self._held.append((text, style))
        elif sys.stderr.isatty():
            console(stderr=True).print(plain(text, style))
        else:
            note(text)

    def _start_live(self) -> None:
        if sys.stderr.isatty() and not self._quiet:
            from rich.live import Live

            self._live = Live(
                console=console(stderr=True),
                get_renderable=self._live_area,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._live.console.show_cursor()  # or Ctrl-Z and `kill -9` would leave the shell without one

    def _stop_live(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _live_area(self) -> "RenderableType":
        from rich.console import Group

        screen = console(stderr=True)
        text = plain((self._writing or self._last_message)[-4_000:].strip())
        lines = list(text.wrap(screen, screen.width))[-_LIVE_LINES:] if text else []
        doing = "stopping" if self._stop.is_set() else "working"
        elapsed = time.monotonic() - self._started
        status = f"{doing} · {elapsed:.0f}s · {tokens_of(self._usage)} tokens · Ctrl-C cancels"
        return Group(*lines, plain(status, "dim"))
