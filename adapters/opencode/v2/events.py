"""OpenCode 2's server events, as events."""

from datetime import datetime, timedelta

from adapters.driver.api_errors import ModelLimitError, api_failure, plain_message, says_quota_is_spent
from adapters.endings import Stop, stopped_for
from adapters.opencode.events import LABEL, LONGEST_RETRY, BaseTranslator, retry_notice, step_usage
from adapters.opencode.tools import call_ending, calls_of_script
from adapters.shapes import Json, as_dict, as_int, as_text, as_time
from adapters.tool_calls import todo_list, tool_result
from schemas.errors import HubError
from schemas.events import Compaction, Event, Message, Todos, Token, ToolCalled, ToolFinished

# The HTTP status that each kind of error stands for, since many come without one.
_STATUSES = {
    "provider.auth": 401,
    "provider.transport": 503,
    "provider.timeout": 504,
    **{
        f"provider.{kind}": 429
        for kind in ("quota", "rate-limit", "budget-limit", "chatgpt-limit", "free-limit", "go-limit")
    },
}


class Translator(BaseTranslator):
    def __init__(self, asked: set[str]) -> None:
        super().__init__()
        self.asked = asked
        """The ids of the calls that were put to the policy."""
        self.has_begun = False
        self.is_running = False
        self._names: dict[tuple[str, str], str] = {}

    def translate(self, event: Json, now: datetime) -> list[Event]:
        """The server is the task's alone, so every other session is a subagent's."""
        kind, data = as_text(event.get("type")).removeprefix("session."), as_dict(event.get("data"))
        is_own = data.get("sessionID") == self.session
        match kind, data:
            case "tool.input.started" | "tool.called" | "tool.success" | "tool.failed", _:
                return self._tool(kind, data, is_own)
            case "step.ended" | "step.failed", {"tokens": dict()}:
                if is_own:
                    self._end_step(data)
                return [step_usage(data, is_own)]
            case "compaction.ended", _:
                summary = [Compaction(summary=as_text(data.get("text")))] if is_own else []
                return [*summary, step_usage(data, False)]
            case "retry.scheduled", _:
                return self._retry(data, now)
            case _ if not is_own:
                pass
            case "text.delta" | "reasoning.delta", {"delta": str(text)}:
                return [Token(text=text, thinking=kind == "reasoning.delta")]
            case "text.ended", {"text": str(text)} if text.strip():
                self._answer = text
                return [Message(text=text)]
            case "step.started", _:
                self._answer, self._reason = self._answer if self._reason == "tool-calls" else "", ""
            case "execution.started", _:
                self.has_begun = self.is_running = True
            case _ if kind.startswith("execution."):
                self._end(kind.removeprefix("execution."), data, now)
        return []

    def fail(self, failure: HubError) -> None:
        self.failure, self.has_ended = self.failure or failure, True

    def _end(self, how: str, data: Json, now: datetime) -> None:
        self.has_ended, self.is_running = True, False
        if how == "failed":
            self.fail(_failure(as_dict(data.get("error")), now))
        elif how != "succeeded":
            self.fail(stopped_for(how, {"interrupted": Stop.INTERRUPTED}, LABEL))

    def _end_step(self, step: Json) -> None:
        self.steps += 1
        self._reason = as_text(step.get("finish"))
        if self._step_has_work:
            self._answer, self._step_has_work = "", False

    def _tool(self, kind: str, data: Json, is_own: bool) -> list[Event]:
        key = as_text(data.get("assistantMessageID")), as_text(data.get("id"))
        if kind == "tool.input.started":
            self._names[key] = as_text(data.get("name"))
            return []
        events = self._announce(key, self._names.pop(key, ""), data.get("input"), is_own)
        state = data | {"status": {"tool.success": "completed", "tool.failed": "error"}.get(kind)}
        if ending := call_ending(self.calls[key].native_name, state):
            call, result = self.calls.pop(key), tool_result(key[1], *ending)
            for inner, outcome in calls_of_script(call, data):
                self.asked.add(inner.id)
                events += [
                    ToolCalled(tool_call=inner),
                    ToolFinished(tool_result=tool_result(inner.id, outcome, "")),
                ]
            events.append(ToolFinished(tool_result=result))
            if is_own and call.name == "write_todos" and result.outcome == "ok":
                events.append(Todos(todos=todo_list(call.args.get("todos"))))
        return events

    def _retry(self, retry: Json, now: datetime) -> list[Event]:
        error, due = as_dict(retry.get("error")), as_time(retry.get("at")) or now
        message = as_text(error.get("message"))
        wait = max(due - now, _wait(error))
        if wait > LONGEST_RETRY or says_quota_is_spent(message):
            self.fail(_failure(error | {"retryAfterMs": wait // timedelta(milliseconds=1)}, now))
            return []
        return [retry_notice(retry.get("attempt"), due - now, message)]


def _wait(error: Json) -> timedelta:
    return timedelta(milliseconds=min(max(as_int(error.get("retryAfterMs")) or 0, 0), 10**11))


def _failure(error: Json, now: datetime) -> HubError:
    kind, message = as_text(error.get("type")), as_text(error.get("message"))
    resets_at = now + _wait(error) if _wait(error) else None
    if kind == "provider.content-filter":
        return Stop.REFUSED.error(LABEL, message)
    if kind == "provider.model-budget-limit":
        return ModelLimitError(f"{LABEL}: {plain_message(message)}", resets_at)
    status = _STATUSES.get(kind) or as_int(error.get("status"))
    return api_failure(LABEL, message or kind, status, resets_at=resets_at)
