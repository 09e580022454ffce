"""Gemini CLI's hook events as moments. It has none for a compaction or a spent quota: its file tells."""

import os

from adapters.hooks import commands
from adapters.hooks.commands import session_of, text_in
from adapters.hooks.moments import MARK, Answer, Moment, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from adapters.hooks.moments import Json
    from schemas.tools import ToolCall

__all__ = ["TEXT_LIMIT", "moments", "reply", "session_of"]

TEXT_LIMIT = 40_000
_NO_ANSWER = "[no response text]"
_AFTER_SUMMARY = b'"Got it. Thanks for the additional context!"'  # the CLI's words, put in the model's mouth
_LOOKED_BACK = 32 << 20
_READ_TO = "gemini_read_to"


def moments(payload: "Json", session: Session) -> list[Moment]:
    """The start waits for the first prompt: text from `SessionStart` makes a resume drop that prompt."""
    match payload.get("hook_event_name"):
        case "BeforeAgent" if not (prompt := text_in(payload, "prompt")).startswith(MARK):
            start = [] if _READ_TO in session.notes else [Moment("start", session)]
            return [*start, *_losses(session), Moment("prompt", session, prompt)]
        case "BeforeTool":
            return [Moment("before_tool", session, call=lambda: _call(payload))]
        case "AfterTool":
            return _losses(session)
        case "AfterAgent":
            if payload.get("prompt_response") == _NO_ANSWER and (message := _spent_quota(session)):
                return [commands.quota_spent(session, message)]
            return [commands.turn_end(payload, session, "prompt_response")]
        case "Notification":
            return [Moment("waiting", session, text_in(payload, "message"))]
        case "SessionEnd":
            return [Moment("ended", session)]
    return []


def reply(payload: "Json", session: Session, answer: Answer) -> "Json":
    if answer.refusal:
        return {"decision": "deny", "reason": MARK + answer.refusal}
    return commands.reply(payload, session, answer)


def _call(payload: "Json") -> "ToolCall":
    from adapters.gemini.tools import for_policy, tool_call

    return for_policy(tool_call("", text_in(payload, "tool_name"), payload.get("tool_input")))


def _read_from(session: Session, offset: int | None, most: int) -> tuple[bytes, int]:
    """The file's end, from `offset` if that is near enough, and its size."""
    try:
        with open(session.transcript, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(size if offset is None else max(offset, size - most))
            return file.read(max(0, size - start)), size
    except OSError:
        return b"", 0


def _losses(session: Session) -> list[Moment]:
    """What has taken messages from the model since the last look. A failed prompt is rewound."""
    added, session.notes[_READ_TO] = _read_from(session, session.notes.get(_READ_TO), _LOOKED_BACK)
    _, summary, rest = added.partition(_AFTER_SUMMARY)
    if summary and b'"removeIds":[' in rest:
        return [Moment("compacted", session)]
    before, rewind, _ = added.rpartition(b'{"$rewindTo":')
    return [Moment("rewound", session)] if rewind and b"<hook_context>" + MARK.encode() in before else []


def _spent_quota(session: Session) -> str:
    from adapters.driver.api_errors import plain_message, says_quota_is_spent
    from adapters.shapes import as_object, text_of

    lines = _read_from(session, 0, 1 << 16)[0].decode(errors="replace").split("\n")
    messages = [record for record in map(as_object, lines) if record.get("type") not in (None, "info")]
    error = text_of(messages[-1].get("content")) if messages and messages[-1]["type"] == "error" else ""
    return plain_message(error) if says_quota_is_spent(error) else ""
