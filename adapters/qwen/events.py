"""Qwen Code's dialect of ACP."""

from pathlib import Path

from adapters.acp import events as acp
from adapters.driver.api_errors import api_failure, plain_message, says_quota_is_spent
from adapters.driver.events import usage_in
from adapters.endings import Stop
from adapters.protocol import Outcome
from adapters.qwen.gate import STILL_WAITING, Gate
from adapters.qwen.native import LABEL
from adapters.qwen.sessions import api_error
from adapters.qwen.tools import REFUSED, tool_call
from adapters.reading.tail import SessionTail
from adapters.shapes import Json, as_dict, as_text, dicts, text_of
from schemas.errors import HubError
from schemas.events import Event, Notice, TokenUsage
from schemas.tools import ToolCall

_GATES_OWN = (REFUSED, STILL_WAITING)
_ENDS = ("completed", "failed")
_PROMPT_BLOCKED = "✗ **UserPromptSubmit blocked**: "


class Translator(acp.Translator):
    def __init__(self, gate: Gate) -> None:
        super().__init__(LABEL)
        self._gate = gate
        self._tail = SessionTail(None, from_start=True)

    def begin(self, session_id: str) -> None:
        self._tail = SessionTail(Path(as_text(self._gate.session.get("transcript_path"))), from_start=False)

    def translate(self, update: Json) -> list[Event]:
        meta, text = as_dict(update.get("_meta")), text_of(update.get("content"))
        if counts := as_dict(meta.get("usage")):
            usage = usage_in(
                counts, input="inputTokens", output="outputTokens", cache_read="cachedReadTokens"
            )
            return [TokenUsage(usage=usage)]
        if update.get("sessionUpdate") in ("agent_message_chunk", "agent_thought_chunk"):
            is_qwens_own = meta.get("qwenDiscreteMessage") or text.startswith("✗ **PreTool")
            if is_qwens_own or meta.get("parentToolCallId"):  # or a subagent's words
                return []
        elif (call_id := as_text(update.get("toolCallId"))) and update.get("status") not in _ENDS:
            self._merge(update)  # the gate announces a call, and it may not have seen this one yet
            return []
        elif call_id and (asked := self._gate.calls.get(call_id)):
            self._open.pop(call_id, None)
            return [] if asked.refusal else self.ended(update | {"toolCallId": asked.call.id})
        elif any(text_of(it.get("content")).startswith(_GATES_OWN) for it in dicts(update.get("content"))):
            return []
        return super().translate(update)

    def outcome(self, response: Json) -> Outcome:
        if self.answer.text.startswith(_PROMPT_BLOCKED):
            raise Stop.BLOCKED.error(LABEL, self.answer.text.removeprefix(_PROMPT_BLOCKED))
        return super().outcome(response)

    def late_events(self, *, final: bool) -> list[Event]:
        """Qwen Code would try a spent quota again for most of an hour, and say nothing over ACP."""
        events: list[Event] = []
        for error in filter(None, map(api_error, self._tail.new_records())) if not final else ():
            if says_quota_is_spent(message := as_text(error.get("error_message"))):
                raise api_failure(LABEL, message)
            events.append(Notice(text=f"A request failed: {plain_message(message)}", level="retry"))
        return events

    def failure(self, code: int, message: str) -> HubError:
        if '"LOOP_DETECTED"' in message:
            return Stop.STEP_LIMIT.error(LABEL)
        said = message.removeprefix("Internal error: ")
        return super().failure(int(said[:3]) if said[:3].isdecimal() else code, said)

    def call(self, fields: Json) -> ToolCall:
        tool = as_text(as_dict(fields.get("_meta")).get("toolName"))
        return tool_call(as_text(fields.get("toolCallId")), tool, fields.get("rawInput"))
