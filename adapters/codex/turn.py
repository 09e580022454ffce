"""What both ways to run Codex share: a turn's events, from its stream and its stored session together."""

from collections.abc import Iterable
from pathlib import Path

from adapters.codex.events import Translator
from adapters.codex.late_answers import LateAnswers
from adapters.codex.rollout import HiddenCalls, counts_in, usage_before
from adapters.codex.setup import Setup
from adapters.driver.turn import TurnDriver
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.reading.tail import SessionTail
from adapters.shapes import Json, as_dict
from schemas.events import Event, Started, ToolCalled
from schemas.text import one_line


class CodexTurn(TurnDriver):
    def __init__(self, request: AgentRequest, emit: Emit, setup: Setup, late_answers: LateAnswers) -> None:
        super().__init__(request, emit)
        self.setup = setup
        self.late_answers = late_answers
        self.translator = Translator(request.on_limits)
        self.hidden = HiddenCalls(self.translator.commands)
        self._cwd = request.cwd.resolve()
        self._images: list[Path] = []
        self.tail = SessionTail(None, from_start=True)

    def start(self, thread: str, model: str | None) -> None:
        self.translator.thread = thread
        if total := usage_before(self.tail):
            self.translator.count_from(total)
        self.emit(Started(agent="codex", session_id=thread, model=model))

    def notify(self, method: str, params: Json) -> None:
        # A blocked call goes before what the model did or said next.
        item = as_dict(params.get("item"))
        is_message = method == "item/completed" and item.get("type") == "agentMessage"
        if method == "item/started" or is_message:
            self.catch_up()
        self.emit_all(events := self.translator.translate(method, params))
        if events and is_message and item.get("delivery") == "async":
            self.late_answers.take(item)
        if self.translator.ended:
            self.ended.set()

    def catch_up(self) -> None:
        for payload in (as_dict(record.get("payload")) for record in self.tail.new_records()):
            self.emit_all(self.hidden.translate(payload))
            counts = () if self.setup.server else counts_in(payload)  # `exec` sends none itself
            for method, params in counts:
                self.emit_all(self.translator.translate(method, params))

    def finish(self) -> Outcome:
        """Raises HubError if the turn failed."""
        self.catch_up()
        self.emit_all(self.translator.unfinished())
        if blocked := self.hidden.blocked:
            first = one_line(blocked[0].command or ", ".join(blocked[0].paths))
            more = f" and {len(blocked) - 1} more" if len(blocked) > 1 else ""
            self.warn(f"Codex's sandbox or policy stopped `{first}`{more}.")
        if self.request.access != "full" and "web_search" in self.translator.first_unasked:
            self.warn("Codex searched the web, which it does without asking.")
        outside = (path for path in self._images if not path.is_relative_to(self._cwd))
        if self.request.access != "full" and (image := next(outside, None)):
            self.warn(f"Codex looked at {image}, outside the workspace, which it does without asking.")
        if self.hidden.ended_on_call:
            self.translator.answer = ""
        return self.translator.outcome()

    def emit_all(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, ToolCalled) and event.tool_call.native_name == "view_image":
                self._images += [(self._cwd / path).resolve() for path in event.tool_call.paths]
            self.emit(event)
