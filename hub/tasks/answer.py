"""The evidence that a turn needs to count as finished, whichever agent ran it."""

from collections.abc import Awaitable, Callable

from adapters.endings import Stop, outdates_answer
from adapters.protocol import Emit, Outcome
from schemas.events import Event, Notice, ToolCalled, ToolFinished


class AnswerCheck:
    """Passes one turn's events on, and remembers how its last call ended."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._open = set[str]()
        self._last_call_ran = False

    def emit(self, event: Event) -> None:
        match event:
            case ToolCalled(tool_call=call) if outdates_answer(call):
                self._open.add(call.id)
                self._last_call_ran = False
            case ToolFinished(tool_result=result) if result.call_id in self._open:
                self._open.remove(result.call_id)
                self._last_call_ran = result.outcome in ("ok", "unknown")
        self._emit(event)

    async def require_answer(
        self, label: str, outcome: Outcome, work_shows: Callable[[], Awaitable[bool]]
    ) -> None:
        """Some models do the work and say nothing. That passes only where the work can be seen."""
        if outcome.result.strip() or outcome.structured is not None or not outcome.answer_is_due:
            return
        if not (self._last_call_ran and await work_shows()):
            raise Stop.NO_ANSWER.error(label)
        text = f"{label} ended its turn without an answer. Look at what it did."
        self._emit(Notice(text=text, level="warning"))
