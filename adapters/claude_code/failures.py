"""Why a Claude Code turn failed. Its `subtype` and its exit code can both say success."""

from datetime import datetime

from adapters.shapes import Json, as_int, as_text, texts
from adapters.tool_calls import cut
from schemas.errors import HubError

_RECOVERY = {
    "auth": "Log in with `claude auth login`, or correct ANTHROPIC_API_KEY.",
    "quota": "Wait for the limit to reset, or continue with another agent.",
    "network": "Check the connection and the provider's status, then try again.",
    "unknown_session": "Run `aahub sessions --agent claude-code` to see the sessions that exist.",
    "agent_error": "Try again. If it repeats, check `claude` by itself and run `aahub doctor`.",
}


def failure(error_class: str, detail: str, resets_at: datetime | None = None) -> HubError:
    message = f"Claude Code: {cut(detail, 2_000)}"
    return HubError(message, recovery=_RECOVERY[error_class], error_class=error_class, resets_at=resets_at)


def failure_of(result: Json, api_error: str, resets_at: datetime | None) -> HubError | None:
    """`api_error` is the kind that the turn's last error message had."""
    stopped = as_text(result.get("terminal_reason")).startswith("aborted")
    if not (stopped or result.get("is_error") or as_text(result.get("subtype")).startswith("error")):
        return None
    if stopped:
        return failure("agent_error", "the turn was interrupted from outside aahub.")
    detail = as_text(result.get("result")) or " ".join(texts(result.get("errors")))
    error_class = _classify(result, api_error, detail)
    detail = detail or f"the turn ended with {result.get('terminal_reason') or result.get('subtype')}."
    return failure(error_class, detail, resets_at if error_class == "quota" else None)


def _classify(result: Json, api_error: str, detail: str) -> str:
    status = as_int(result.get("api_error_status")) or 0
    kinds = {api_error, as_text(result.get("api_error"))}
    if is_unknown_session(detail) or result.get("startup_failure_reason") == "resume_target_not_found":
        return "unknown_session"
    if status in (402, 429) or kinds & {"rate_limit", "billing_error", "usage_limit_reached"}:
        return "quota"
    if status in (401, 403) or kinds & {"authentication_failed", "no_credential"}:
        return "auth"
    if status >= 500 or status == 408 or kinds & {"connection_failed", "server_error", "overloaded"}:
        return "network"
    return "agent_error"


def is_unknown_session(text: str) -> bool:
    return "No conversation found with session ID" in text or "--resume requires a valid session" in text
