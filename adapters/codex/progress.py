"""One task's events, from Codex's stream and from its stored session together."""

from collections.abc import Iterable
from pathlib import Path

from adapters.codex.events import Translator
from adapters.codex.rollout import Follower, HiddenCalls, counts_in
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict
from schemas.events import Event, Notice, Started, ToolCalled
from schemas.text import one_line


class Progress:
    def __init__(self, request: AgentRequest, emit: Emit, *, stored_counts: bool = False) -> None:
        self.translator = Translator(request.on_limits)
        self.hidden = HiddenCalls(self.translator.commands)
        self._emit = emit
        self._access = request.access
        self._cwd = request.cwd.resolve()
        self._images: list[Path] = []
        self._stored_counts = stored_counts
        self.follower = Follower(None, from_start=True)

    def start(self, thread: str, model: str | None, follower: Follower) -> None:
        self.translator.thread, self.follower = thread, follower
        if total := follower.earlier_total():
            self.translator.count_from(total)
        self._emit(Started(agent="codex", session_id=thread, model=model))

    def notify(self, method: str, params: Json) -> None:
        # A blocked call goes before what the model did or said next.
        kind = as_dict(params.get("item")).get("type")
        if method == "item/started" or (method == "item/completed" and kind == "agentMessage"):
            self.catch_up()
        self._emit_all(self.translator.translate(method, params))

    def catch_up(self) -> None:
        for payload in self.follower.new_records():
            self._emit_all(self.hidden.translate(payload))
            for method, params in counts_in(payload) if self._stored_counts else ():
                self._emit_all(self.translator.translate(method, params))

    def finish(self) -> Outcome:
        """Raises HubError if the turn failed."""
        self.catch_up()
        self._emit_all(self.translator.unfinished())
        if blocked := self.hidden.blocked:
            first = one_line(blocked[0].command or ", ".join(blocked[0].paths))
            more = f" and {len(blocked) - 1} more" if len(blocked) > 1 else ""
            self._emit(Notice(text=f"Codex's sandbox or policy stopped `{first}`{more}.", level="warning"))
        if self._access != "full" and "web_search" in self.translator.first_unasked:
            self._emit(Notice(text="Codex searched the web, which it does without asking.", level="warning"))
        if self._access != "full" and (image := self._image_outside()):
            text = f"Codex looked at {image}, outside the workspace, which it does without asking."
            self._emit(Notice(text=text, level="warning"))
        if self.hidden.ended_on_call:
            self.translator.answer = ""
        return self.translator.outcome()

    def _image_outside(self) -> Path | None:
        return next((path for path in self._images if not path.is_relative_to(self._cwd)), None)

    def _emit_all(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, ToolCalled) and event.tool_call.native_name == "view_image":
                self._images += [(self._cwd / path).resolve() for path in event.tool_call.paths]
            self._emit(event)
