"""The payloads and replies that Claude Code, Codex and Gemini CLI have in common."""

from adapters.hooks.moments import MARK, Answer, Moment, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from adapters.hooks.moments import Json
    from schemas.tools import ToolCall


def text_in(payload: "Json", key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def session_of(payload: "Json") -> Session:
    return Session(*(text_in(payload, key) for key in ("session_id", "cwd", "transcript_path")))


def common_moments(payload: "Json", session: Session, call: "Callable[[Json], ToolCall]") -> list[Moment]:
    """The events that Codex took over from Claude Code."""
    match payload.get("hook_event_name"):
        case "SessionStart":
            return [Moment("compacted" if payload.get("source") == "compact" else "start", session)]
        case "SubagentStart":
            return [Moment("subagent_start", session)]
        case "UserPromptSubmit" if not payload.get("agent_id"):
            return [Moment("prompt", session, text_in(payload, "prompt"))]
        case "PreToolUse":
            return [Moment("before_tool", session, call=lambda: call(payload))]
        case "Stop":
            return [turn_end(payload, session, "last_assistant_message")]
        case "SessionEnd":
            return [Moment("ended", session)]
    return []


def turn_end(payload: "Json", session: Session, key: str) -> Moment:
    return Moment("turn_end", session, text_in(payload, key), sent_back=bool(payload.get("stop_hook_active")))


def quota_spent(session: Session, message: str, *, of_account: bool = True) -> Moment:
    """Where it is not known to be `of_account`, another model or the next request may still work."""
    from datetime import UTC, datetime

    from schemas.agents import Limits

    spent = Limits(spent=True, used_percent=100, read_at=datetime.now(UTC))
    return Moment("quota_spent", session, message, limits=spent if of_account else None)


def slash_command(payload: "Json", session: Session) -> Moment:
    return Moment("command", session, f"aahub {text_in(payload, 'words')}")


def reply(payload: "Json", session: Session, answer: Answer) -> "Json":
    event = payload.get("hook_event_name")
    said: Json = {"systemMessage": "\n".join(answer.notices)} if answer.notices else {}
    if answer.status:
        said["status"] = answer.status
    elif answer.refusal:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": MARK + answer.refusal}
        said["hookSpecificOutput"] = {"hookEventName": event, **denial}
    elif answer.take_prompt:
        said |= {"decision": "block", "reason": answer.take_prompt}
    elif answer.send_back and not payload.get("stop_hook_active"):  # Codex would loop for ever
        said |= {"decision": "block", "reason": MARK + answer.send_back}
    elif answer.text:
        said["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": answer.text}
    return said
