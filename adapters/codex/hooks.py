"""Codex's hook events as moments."""

from adapters.hooks import commands
from adapters.hooks.commands import session_of, text_in
from adapters.hooks.moments import Answer, Moment, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from adapters.hooks.moments import Json
    from schemas.tools import ToolCall

__all__ = ["TEXT_LIMIT", "moments", "reply", "session_of"]

TEXT_LIMIT = 10_000  # 2,500 tokens, which it takes for four bytes each


def moments(payload: "Json", session: Session) -> list[Moment]:
    match payload:
        case {"hook_event_name": "PostModelRequest", "status": "failed", "error": str(error)}:
            from adapters.codex.failures import ONE_MODEL, classify

            spent = commands.quota_spent(session, error, of_account=ONE_MODEL not in error)
            return [spent] if classify({"message": error}) == "quota" else []
        case {"hook_event_name": "PermissionRequest"}:
            return [Moment("waiting", session, f"Codex needs your permission: {_call(payload).summary}")]
    return commands.common_moments(payload, session, _call)


def reply(payload: "Json", session: Session, answer: Answer) -> "Json | str":
    if payload.get("hook_event_name") == "PostModelRequest":  # its hook line shows plain text
        return "\n".join(answer.notices)
    return commands.reply(payload, session, answer)


def _call(payload: "Json") -> "ToolCall":
    """Hooks get Claude Code's name for the shell, and a patch as `command`."""
    from adapters.codex.tools import tool_call

    name, arguments = text_in(payload, "tool_name"), payload.get("tool_input")
    if name == "apply_patch" and isinstance(arguments, dict):
        arguments = {"input": arguments.get("command"), **arguments}
    return tool_call(text_in(payload, "tool_use_id"), "exec_command" if name == "Bash" else name, arguments)
