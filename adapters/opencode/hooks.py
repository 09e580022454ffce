"""What aahub.js reports from inside OpenCode, as moments. It borrows the other CLIs' names for events."""

from adapters.hooks.commands import common_moments, quota_spent, session_of, slash_command, text_in
from adapters.hooks.moments import MARK, Answer, Moment, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from adapters.hooks.moments import Json
    from schemas.tools import ToolCall

__all__ = ["TEXT_LIMIT", "moments", "reply", "session_of"]

TEXT_LIMIT = 40_000
_SYSTEM = "opencode_system"
_STARTS = ("SessionStart", "SubagentStart")


def moments(payload: "Json", session: Session) -> list[Moment]:
    session.command = "/aahub"
    match payload:
        case {"hook_event_name": "Command"}:
            return [slash_command(payload, session)]
        case {"hook_event_name": "Error", "error": str(error)}:
            from adapters.driver.api_errors import plain_message, says_quota_is_spent

            return [quota_spent(session, plain_message(error))] if says_quota_is_spent(error) else []
        case {"hook_event_name": "Notification"}:
            return [Moment("waiting", session, text_in(payload, "message"))]
        case {"hook_event_name": "Answered"}:
            return [Moment("answered", session)]
    return common_moments(payload, session, _call)


def reply(payload: "Json", session: Session, answer: Answer) -> "Json":
    """Added text goes into each request's system prompt, which OpenCode does not store. The notes do."""
    is_fresh = payload.get("source") == "compact" or payload.get("hook_event_name") == "SubagentStart"
    earlier = session.notes.pop(_SYSTEM, "")
    if system := "\n\n".join(filter(None, ("" if is_fresh else earlier, answer.text))):
        session.notes[_SYSTEM] = system
    said = {
        "refusal": answer.refusal and MARK + answer.refusal,
        "send_back": "" if payload.get("stop_hook_active") else answer.send_back and MARK + answer.send_back,
        "take_prompt": answer.take_prompt,
        "notice": "\n".join(answer.notices),
    }
    is_news = system != earlier or (system and payload.get("hook_event_name") in _STARTS)
    return {key: text for key, text in said.items() if text} | ({"system": system} if is_news else {})


def _call(payload: "Json") -> "ToolCall":
    from adapters.opencode.tools import for_policy, tool_call
    from adapters.shapes import texts

    call = tool_call("", text_in(payload, "tool_name"), payload.get("tool_input"))
    return for_policy(call, texts(payload.get("servers")))
