"""A task's events, gathered for a log."""

from dataclasses import dataclass, replace
from typing import Literal

from rich.text import Text

from hub.config.secrets import without_secrets
from hub.store import tasks as store
from hub.ui.text import plain, prose
from hub.ui.widgets import Log
from hub.wording.tasks import EventLines
from schemas import events
from schemas.codec import to_json
from schemas.task import PromptPart
from schemas.text import head_and_tail, one_line
from schemas.tools import Todo

KEPT = 400
LONGEST_ENTRY = 20_000
_SPEAKERS = {"human": "bold green", "delegator": "bold blue", "reviewer": "magenta"}

Kind = Literal["always", "thinking", "detail"]


@dataclass
class _Entry:
    kind: Kind
    text: Text
    is_markdown: bool = False
    _laid_out: tuple[int, Text] | None = None

    def at(self, width: int) -> Text:
        if not self.is_markdown:
            return self.text
        if self._laid_out is None or self._laid_out[0] != width:
            self._laid_out = (width, prose(self.text.plain, width))
        return self._laid_out[1]


class Feed:
    """Filled off the thread that draws, and read there, since redacting and laying out take time."""

    def __init__(self, task_id: str = "") -> None:
        self.task_id = task_id
        self._lines = EventLines()
        self.todos: list[Todo] = []
        self.subagents: list[events.Subagent] = []
        self.context_window: int | None = None
        self._entries: list[_Entry] = []
        self._is_cut = False
        self._seq = 0
        self._prompts_read = 0
        self._writing: dict[Kind, str] = {"thinking": "", "always": ""}
        self._unfinished: list[_Entry] = []

    def catch_up(self, *, tokens: bool) -> None:
        """From the store. A long history is skimmed: only its end is worded."""
        if not self._prompts_read:  # the first comes from the spec, which a queued task has too
            self._seq, opening = self._start_of_tail(), store.spec_of(self.task_id).prompt
            self.hear([] if self._is_cut else opening)
            self._prompts_read = 1
        news = list(store.events(self.task_id, after=self._seq, tokens=tokens))
        prompts = store.prompts(self.task_id)[self._prompts_read :] if news else []
        for event in news:
            while prompts and prompts[0][0] < event.seq:
                self._prompts_read += 1
                after, parts = prompts.pop(0)
                if after >= self._seq or not self._is_cut:
                    self.hear(parts)
            self._seq = event.seq
            self.take(event)
        self.settle()

    def _start_of_tail(self) -> int:
        earlier = [event.seq for event in store.events(self.task_id, tokens=False)][:-KEPT]
        self._is_cut = bool(earlier)
        return earlier[-1] if earlier else 0

    def hear(self, parts: list[PromptPart]) -> None:
        """What the agent was told. Briefs, data and aahub's own words are details."""
        if parts and not any(part.author in _SPEAKERS for part in parts):
            self.say(f"\n› aahub: {one_line(without_secrets(parts[0].text[:2_000]), 64)}", "dim")
        for part in parts:
            if style := _SPEAKERS.get(part.author):
                self.say("\n› " + part.text.strip().replace("\n", "\n  "), style)
            else:
                self.say(_indented(part.text), "dim", "detail")

    def say(self, text: str, style: str = "", kind: Kind = "always", *, is_markdown: bool = False) -> None:
        self._entries.append(_Entry(kind, _worded(text, style), is_markdown))
        if len(self._entries) > KEPT + 5 * Log.BLOCK:
            self._entries, self._is_cut = self._entries[-KEPT:], True

    def take(self, event: events.Event) -> None:
        match event:
            case events.Token():
                self._writing["thinking" if event.thinking else "always"] += event.text
                return
            case events.Subagents():
                self.subagents = [
                    replace(
                        each,
                        description=without_secrets(each.description),
                        activity=without_secrets(each.activity),
                    )
                    for each in event.subagents
                ]
                return
            case events.TokenUsage():
                self.context_window = event.context_window or self.context_window
                return
            case events.Todos():
                self.todos = [replace(todo, text=without_secrets(todo.text)) for todo in event.todos]
        self._end_writing(event)
        self._word(event)

    def _end_writing(self, event: events.Event) -> None:
        if thought := self._writing["thinking"].strip():
            self.say(thought, "italic dim", "thinking")
        self._writing["thinking"] = ""
        if isinstance(event, events.TurnEnded | events.Failed) and self._writing["always"].strip():
            self.say(self._writing["always"])  # cut short, so no message follows
        is_retry = isinstance(event, events.Notice) and event.level == "retry"
        if is_retry or isinstance(event, events.Message | events.TurnEnded | events.Done | events.Failed):
            self._writing["always"] = ""

    def _word(self, event: events.Event) -> None:
        if line := self._lines.line(event):
            kind: Kind = "detail" if isinstance(event, events.WorkspaceChanged) else "always"
            self.say(*line, kind, is_markdown=isinstance(event, events.Message))
        match event:
            case events.ToolCalled(tool_call=call) if call.args and not call.command:
                self.say(_indented(to_json(call.args)), "dim", "detail")
            case events.ToolFinished(tool_result=result) if result.excerpt.strip():
                self.say(_indented(result.excerpt), "dim", "detail")
            case events.TurnEnded(error=error) if error and error.class_ == "cancelled":
                self.say("Stopped.", "yellow")
            case events.TurnEnded(error=error) if error:
                self.say(f"{error.message}\n{error.recovery}", "red")
            case events.Failed(error=error) if error.class_ != "cancelled":
                self.say(error.recovery, "dim")

    def settle(self) -> None:
        """Word what is still being written. Call it after a batch of `take`."""
        self._unfinished = [
            _Entry(kind, _worded(text.strip(), "italic dim" if kind == "thinking" else ""))
            for kind, text in self._writing.items()
            if text.strip()
        ]

    def lines(self, width: int, *, thinking: bool = False, details: bool = False) -> list[Text]:
        shown = {"always": True, "thinking": thinking, "detail": details}
        cut = [plain("Earlier lines: `aahub tasks log TASK`", "dim")] if self._is_cut else []
        return cut + [entry.at(width) for entry in self._entries + self._unfinished if shown[entry.kind]]


def _worded(text: str, style: str) -> Text:
    return plain(head_and_tail(without_secrets(text), LONGEST_ENTRY), style)


def _indented(text: str) -> str:
    return "  │ " + head_and_tail(without_secrets(text), 2_000).strip("\n").replace("\n", "\n  │ ")
