"""Claude Code's hook events, and those of mod.js, as moments."""

from adapters.hooks.commands import common_moments, reply, session_of, slash_command, text_in
from adapters.hooks.moments import Moment, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from adapters.hooks.moments import Json
    from schemas.tools import ToolCall

__all__ = ["TEXT_LIMIT", "moments", "reply", "session_of"]

TEXT_LIMIT = 10_000


def moments(payload: "Json", session: Session) -> list[Moment]:
    session.command = "/aahub"
    match payload:
        case {"hook_event_name": "Command"}:
            return [slash_command(payload, session)]
        case {"hook_event_name": "Status"}:
            from adapters.claude_code.limits import fullest_window

            return [Moment("status", session, limits=fullest_window(payload))]
        case {"hook_event_name": "StopFailure", "error": "rate_limit" | "billing_error"}:
            # Only its session's file, which `limits.py` reads, tells whose limit it is and when it ends.
            return [Moment("quota_spent", session, text_in(payload, "last_assistant_message"))]
        case {
            "hook_event_name": "Notification",
            "notification_type": "permission_prompt" | "elicitation_dialog" | "idle_prompt",
        }:
            return [Moment("waiting", session, text_in(payload, "message"))]
    return common_moments(payload, session, _call)


def _call(payload: "Json") -> "ToolCall":
    from adapters.claude_code.tools import for_policy, tool_call

    call_id, tool = text_in(payload, "tool_use_id"), text_in(payload, "tool_name")
    return for_policy(tool_call(call_id, tool, payload.get("tool_input")))
