"""The events of Copilot CLI's server, as events."""

from adapters.copilot.tools import call_ending, tool_call
from adapters.driver.api_errors import api_failure, says_quota_is_spent
from adapters.driver.events import usage_in
from adapters.endings import Stop, outdates_answer, stopped_for
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_object, as_text
from adapters.tool_calls import tool_result
from schemas.errors import HubError
from schemas.events import Compaction, Event, Message, Notice, Token, TokenUsage, ToolCalled, ToolFinished
from schemas.text import one_line

LABEL = "Copilot CLI"

_STATUSES = {"authentication": 401, "authorization": 403, "quota": 402, "rate_limit": 429}
_STOPS = {"length": Stop.LENGTH, "content_filter": Stop.REFUSED, "": Stop.NO_REPLY, "abort": Stop.INTERRUPTED}
_NO_LOGIN = ("No GitHub OAuth token", "No authentication info", "not created with authentication info")
_COUNTS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadTokens",
    "cache_write": "cacheWriteTokens",
}


class Translator:
    """A subagent's calls and usage count as the task's; its prose is only its parent's to read."""

    def __init__(self) -> None:
        self.running: dict[str, Json] = {}
        """The `tool.execution_start` of each call that has not ended, by its id."""
        self.has_ended = False
        self._failure: HubError | None = None
        self._answer = self._reason = self._last_error = ""

    def translate(self, event: Json) -> list[Event]:
        data, is_own = as_dict(event.get("data")), not event.get("agentId")
        match event.get("type"), data:
            case "tool.execution_start", {"toolCallId": str(call_id)}:
                self.running[call_id], call = data | {"agentId": event.get("agentId")}, tool_call(data)
                # Copilot CLI itself reads what a background command printed, after the answer.
                if is_own and outdates_answer(call) and call.name not in ("background", "report"):
                    self._answer = ""
                return [ToolCalled(tool_call=call)]
            case "tool.execution_complete", {"toolCallId": str(call_id)} if call_id in self.running:
                ending = call_ending(tool_call(self.running.pop(call_id)), data)
                return [ToolFinished(tool_result=tool_result(call_id, *ending))]
            case "assistant.usage", _:
                usage = usage_in(data, **_COUNTS)
                if not (is_own and data.get("interactionType") in (None, "conversation-agent")):
                    return [TokenUsage(usage=usage)]
                self._reason = as_text(data.get("finishReason")) or "stop"
                window = as_int(data.get("maxPromptTokens"))
                return [TokenUsage(usage=usage, context_tokens=usage.input_tokens, context_window=window)]
        return self._of_main_agent(event.get("type"), data) if is_own else []

    def _of_main_agent(self, kind: object, data: Json) -> list[Event]:
        match kind, data:
            case "assistant.message_delta" | "assistant.reasoning_delta", {"deltaContent": str(text)}:
                return [Token(text=text, thinking=kind == "assistant.reasoning_delta")]
            case "assistant.message", {"content": str(text)} if text.strip():
                self._answer = text
                return [Message(text=text)]
            case "model.call_failure", {"errorMessage": str(error)}:
                self._last_error = as_text(as_object(error).get("message")) or error
                if says_quota_is_spent(error):  # it would go on trying for a minute
                    self._failure, self.has_ended = api_failure(LABEL, self._last_error, 429), True
            case "assistant.turn_retry", _:
                why = self._last_error or as_text(data.get("reason"))
                return [Notice(text=f"{LABEL} tries again: {one_line(why, 300)}", level="retry")]
            case "session.warning", {"message": str(text)}:
                return [Notice(text=f"{LABEL}: {one_line(text, 600)}", level="warning")]
            case "session.compaction_complete", {"success": True}:
                before, after = (as_int(data.get(f"{when}CompactionTokens")) for when in ("pre", "post"))
                summary = as_text(data.get("summaryContent")) or None
                return [Compaction(tokens_before=before, tokens_after=after, summary=summary)]
            case "session.error", _:
                self._failure = self._failure or failure(data)
            case "session.idle", _:
                self.has_ended, self._reason = True, "abort" if data.get("aborted") else self._reason
        return []

    def outcome(self) -> Outcome:
        if self._failure:
            raise self._failure
        if self._reason not in ("stop", "tool_calls"):
            raise stopped_for(self._reason, _STOPS, LABEL)
        return Outcome(result=self._answer)


def failure(error: Json) -> HubError:
    kind, message = as_text(error.get("errorType")), as_text(error.get("message"))
    if kind == "context_limit":
        return Stop.OVERFLOW.error(LABEL, message)
    kind = "authentication" if any(sign in message for sign in _NO_LOGIN) else kind
    status = _STATUSES.get(kind) or as_int(error.get("statusCode"))
    return api_failure(LABEL, message, status or (503 if "error sending request" in message else None))
