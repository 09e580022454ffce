"""Why a Claude Code turn failed. Its `subtype` and its exit code can both say success."""

from datetime import datetime

from adapters.claude_code.limits import SPEND_LIMIT, is_for_one_model
from adapters.driver.api_errors import ModelLimitError, recoveries
from adapters.endings import Stop
from adapters.shapes import Json, as_dict, as_int, as_text, as_time, texts
from adapters.tool_calls import cut
from schemas.errors import HubError

LABEL = "Claude Code"

# By `terminal_reason`. A Stop hook runs after the answer, and so cuts nothing short.
_FINISHED = ("completed", "stop_hook_prevented")
_STOPS = {
    "aborted_streaming": Stop.INTERRUPTED,
    "aborted_tools": Stop.INTERRUPTED,
    "hook_stopped": Stop.BLOCKED,
    "tool_deferred": Stop.BLOCKED,
    "max_turns": Stop.STEP_LIMIT,
    "prompt_too_long": Stop.OVERFLOW,
    "blocking_limit": Stop.OVERFLOW,
    "rapid_refill_breaker": Stop.OVERFLOW,
}
# By the `stop_reason` of the model's last reply.
_MODEL_STOPS = {
    "refusal": Stop.REFUSED,
    "max_tokens": Stop.LENGTH,
    "model_context_window_exceeded": Stop.OVERFLOW,
}
_LOCKED_OUT = "organization has been disabled"  # comes with HTTP 400
_RECOVERY = recoveries(
    "claude-code", "claude", auth="Log in with `claude auth login`, or correct ANTHROPIC_API_KEY."
)


def failure(error_class: str, detail: str, resets_at: datetime | None = None) -> HubError:
    message = f"{LABEL}: {cut(detail, 2_000)}"
    return HubError(message, recovery=_RECOVERY[error_class], error_class=error_class, resets_at=resets_at)


def failure_of(result: Json, api_error: str, spent_limit: Json) -> HubError | None:
    """None only for a turn that is known to have finished. `api_error` is its last error message's kind."""
    reason = as_text(result.get("terminal_reason"))
    detail = as_text(result.get("result")) or " ".join(texts(result.get("errors")))
    if stop := _STOPS.get(reason):
        return stop.error(LABEL, "" if stop is Stop.INTERRUPTED else detail)
    if result.get("is_error") or as_text(result.get("subtype")).startswith("error"):
        error_class = _classify(result, api_error, detail)
        detail = detail or f"the turn ended with {reason or result.get('subtype')}."
        if error_class == "quota":
            return _quota_failure(detail, api_error, spent_limit)
        return failure(error_class, detail)
    if result.get("num_turns") == 0:  # the result is then Claude Code's own text, and may quote the prompt
        by_hook = as_text(as_dict(result.get("prompt_ending")).get("kind")).endswith("_by_hook")
        return (Stop.BLOCKED if by_hook else Stop.NO_REPLY).error(LABEL, detail.split("Original prompt:")[0])
    if stop := _MODEL_STOPS.get(as_text(result.get("stop_reason"))):
        return stop.error(LABEL)
    return Stop.UNKNOWN.error(LABEL, reason) if reason and reason not in _FINISHED else None


def _quota_failure(detail: str, api_error: str, spent_limit: Json) -> HubError:
    resets_at = as_time(spent_limit.get("resetsAt") or None, in_seconds=True)
    error = failure("quota", detail, resets_at)
    if api_error == "billing_error":
        error.failure.recovery = "Add credit to the account, or continue with another agent."
    return ModelLimitError(error.failure.message, resets_at) if is_for_one_model(spent_limit) else error


def _classify(result: Json, api_error: str, detail: str) -> str:
    status = as_int(result.get("api_error_status")) or 0
    kinds = {api_error, as_text(result.get("api_error"))}
    if is_unknown_session(detail) or result.get("startup_failure_reason") == "resume_target_not_found":
        return "unknown_session"
    if (
        status in (402, 429)
        or kinds & {"rate_limit", "billing_error", "usage_limit_reached"}
        or SPEND_LIMIT in detail
    ):
        return "quota"
    if status in (401, 403) or kinds & {"authentication_failed", "no_credential"} or _LOCKED_OUT in detail:
        return "auth"
    if status >= 500 or status == 408 or kinds & {"connection_failed", "server_error", "overloaded"}:
        return "network"
    return "agent_error"


def is_unknown_session(text: str) -> bool:
    return "No conversation found with session ID" in text or "--resume requires a valid session" in text
