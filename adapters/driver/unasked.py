"""Calls that an agent makes without asking aahub."""

from adapters.endings import unsupported
from adapters.protocol import AgentRequest, Emit
from adapters.settings.restrictions import source_hint
from schemas.events import Event, Notice, ToolCalled, ToolFinished
from schemas.text import one_line
from schemas.tools import BOOKKEEPING_TOOLS, READ_TOOLS, ToolCall


def refuse_if_asking_is_needed(label: str, request: AgentRequest) -> None:
    """A connection that cannot ask can hold only the two levels that never ask, and no rule."""
    rules = [rule for rule in request.rules if rule.decision != "allow"]
    # In a trusted project the CLI itself keeps to the denials that bind it alone.
    rules = [rule for rule in rules if not (request.trusted and rule.agent and rule.decision == "deny")]
    if request.access not in ("read", "full") or rules:
        raise unsupported(
            f"Over this connection {label} cannot ask, so it runs only with `read` or `full` access,"
            " and without `ask` or `deny` rules.",
            f"Update it, or run `aahub config set agents.{request.launch.agent}.connection auto`."
            + source_hint(rules),
        )


class UnaskedCalls:
    """Passes events on, and reports a call that ran although its id is not in `asked`."""

    def __init__(self, label: str, request: AgentRequest, emit: Emit) -> None:
        self.asked = set[str]()
        self._label = label
        self._request = request
        self._emit = emit
        self._running: dict[str, ToolCall] = {}
        self._reported = set[str]()

    def emit(self, event: Event) -> None:
        self._emit(event)
        if isinstance(event, ToolCalled):
            self._running[event.tool_call.id] = event.tool_call
        elif isinstance(event, ToolFinished):
            result = event.tool_result
            call = self._running.pop(result.call_id, None)
            has_run = result.outcome in ("ok", "unknown") or result.exit_code is not None
            if call and has_run and result.outcome != "rejected" and call.id not in self.asked:
                self._report(call)

    def _report(self, call: ToolCall) -> None:
        if call.name in READ_TOOLS | BOOKKEEPING_TOOLS | self._reported:
            return
        self._reported.add(call.name)
        what = one_line(call.command or " ".join([call.native_name, *call.paths]))
        text = f"{self._label} ran `{what}` without asking, so aahub's policy did not apply to it."
        if self._request.access == "read":
            raise unsupported(
                f"{text} The task was stopped, since `read` cannot be enforced.",
                "Look for an administrator's policy that approves calls, or use another agent.",
            )
        self._emit(Notice(text=text, level="warning"))
