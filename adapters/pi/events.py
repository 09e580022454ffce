"""Turns the lines of pi's RPC mode into events."""

import re

from adapters.driver.api_errors import api_failure
from adapters.driver.events import usage_in
from adapters.endings import Stop, stopped_for
from adapters.pi.tools import ending, tool_call
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_text, text_of
from adapters.tool_calls import tool_result
from schemas.errors import HubError
from schemas.events import Compaction, Event, Message, Notice, Token, TokenUsage, ToolCalled, ToolFinished
from schemas.text import one_line

LABEL = "pi"

_STOPS = {"length": Stop.LENGTH, "aborted": Stop.INTERRUPTED, "toolUse": Stop.BLOCKED, "": Stop.NO_REPLY}
_STATUS = re.compile(r"(?:^|\()([45]\d\d)\b")


def translate(line: Json, context_window: int | None) -> list[Event]:
    match line:
        case {"assistantMessageEvent": {"type": "text_delta" | "thinking_delta" as kind, "delta": str(text)}}:
            return [Token(text=text, thinking=kind == "thinking_delta")]
        case {"type": "message_end", "message": {"role": "assistant"} as message}:
            text = text_of(message.get("content")) if message.get("stopReason") != "error" else ""
            return [*([Message(text=text)] if text.strip() else []), *_usage(message, context_window)]
        case {"type": "tool_execution_start", "toolCallId": str(call_id), "toolName": str(tool)}:
            return [ToolCalled(tool_call=tool_call(call_id, tool, line.get("args")))]
        case {"type": "tool_execution_end", "toolCallId": str(call_id), "toolName": str(tool)}:
            ended = ending(tool, line | as_dict(line.get("result")), is_error=bool(line.get("isError")))
            return [ToolFinished(tool_result=tool_result(call_id, *ended))]
        case {"type": "compaction_end", "result": dict(result)}:
            before, after = as_int(result.get("tokensBefore")), as_int(result.get("estimatedTokensAfter"))
            summary = as_text(result.get("summary"))
            return [*_usage(result), Compaction(tokens_before=before, tokens_after=after, summary=summary)]
        case {"type": "auto_retry_start", "errorMessage": str(cause)}:
            return [Notice(text=f"pi is trying again: {one_line(cause, 300)}", level="retry")]
        case {"type": "extension_error", "extensionPath": str(path), "error": str(error)}:
            return [Notice(text=one_line(f"pi's extension {path} failed: {error}", 400), level="warning")]
    return []


def outcome_of(last_reply: Json) -> Outcome:
    """Only the last reply counts, since pi tries again after some errors."""
    reason = as_text(last_reply.get("stopReason"))
    if reason == "stop":
        return Outcome(result=text_of(last_reply.get("content")))
    if reason == "error":
        raise failure(as_text(last_reply.get("errorMessage")))
    raise stopped_for(reason, _STOPS, LABEL)


def failure(message: str) -> HubError:
    if "content_filter" in message:
        return Stop.REFUSED.error(LABEL, message)
    if re.search(r"(?i)stream ended (?:without|before)", message):
        return Stop.BROKE_OFF.error(LABEL, message)
    if re.match(r"No API key|No model|Authentication failed", message):
        return api_failure(LABEL, message.partition("\n")[0], 401)
    if message.startswith("Connection error"):  # a status after that is a proxy's, not the provider's
        return api_failure(LABEL, message, 503)
    status = _STATUS.search(message[:60])
    return api_failure(LABEL, message, int(status[1]) if status else None)


def _usage(message: Json, context_window: int | None = None) -> list[Event]:
    counts = as_dict(message.get("usage"))
    read, written = "cacheRead", "cacheWrite"
    usage = usage_in(
        counts, input=f"input+{read}+{written}", output="output", cache_read=read, cache_write=written
    )
    cost = as_dict(counts.get("cost")).get("total")
    usage.cost_usd = cost if cost and isinstance(cost, int | float) else None
    total = usage.input_tokens + usage.output_tokens
    in_context = total if context_window else None
    return (
        [TokenUsage(usage=usage, context_tokens=in_context, context_window=context_window)] if total else []
    )
