"""Why a Codex turn failed: from the server's typed errors, else from the words, which is all `exec` has."""

import re
from datetime import datetime

from adapters.driver.api_errors import ModelLimitError, plain_message, recoveries, says_overflow
from adapters.endings import Stop, unsupported
from adapters.shapes import Json, as_dict, as_int, as_text
from schemas.errors import HubError

LABEL = "Codex"
ONE_MODEL = "Switch to another model"  # nothing else tells its limit from the account's

_STOPS = {
    "contextWindowExceeded": Stop.OVERFLOW,
    "sessionBudgetExceeded": Stop.STEP_LIMIT,
    "inferenceHookDenied": Stop.BLOCKED,
    "cyberPolicy": Stop.REFUSED,
    "bioPolicy": Stop.REFUSED,
    "misalignmentPolicyViolation": Stop.REFUSED,
}
_RECOVERY = recoveries(
    "codex",
    "codex",
    auth="Log in with `codex login`, or correct the provider's key.",
    session_busy="Close it in Codex, which lets go of it about a minute later, and try again. "
    "Or start from a brief with `aahub run --from`.",
)
_KINDS = {
    "unauthorized": "auth",
    "rateLimitExceeded": "rate_limit",
    "usageLimitExceeded": "quota",
    "apiKeySpendLimitExceeded": "quota",
    "projectSpendLimitExceeded": "quota",
    "organizationSpendLimitExceeded": "quota",
    "serverOverloaded": "network",
    "flexUnavailable": "network",
    "policyCapacityUnavailable": "network",
    "internalServerError": "network",
}
_STATUS = re.compile(r"\bstatus:? (\d{3})\b")
_WORDS = {
    "unknown_session": "no rollout found|invalid (?:session|thread) id",
    "session_busy": "already has an active writer",
    "auth": "missing environment variable|not logged in|(?:sign|log) ?in again"
    r"|refresh token(?!: 5\d\d|: error sending)"
    "|discovery unauthorized|workspace missing from routing|requires a ChatGPT account id|sign in to a",
    "quota": "quota exceeded|usage limit|spend (?:limit|cap)|out of credits",
    "rate_limit": "rate limit",
    "network": "stream disconnected|error sending request|connection (?:failed|refused)|high demand"
    "|at capacity|timed out|waiting for network|routing discovery failed|refresh token: 5",
}


class RateLimitedError(HubError):
    """A limit that may pass in a moment. Codex itself retries only if the provider names a delay."""


def describe(error: Json) -> str:
    message, details = (plain_message(as_text(error.get(key))) for key in ("message", "additionalDetails"))
    return f"{message} ({details})" if details and details not in message else message


def classify(error: Json) -> str:
    """An error class, or `rate_limit` for a limit that may pass in a moment."""
    info, text = error.get("codexErrorInfo"), describe(error)
    if kind := _KINDS.get(as_text(info)):
        return kind
    statuses = [as_int(as_dict(inner).get("httpStatusCode")) for inner in as_dict(info).values()]
    found = _STATUS.search(text)
    if status := next(filter(None, statuses), int(found[1]) if found else None):
        named = {401: "auth", 403: "auth", 402: "quota", 408: "network", 429: "rate_limit"}
        return named.get(status, "network" if status >= 500 else "agent_error")
    worded = (kind for kind, words in _WORDS.items() if re.search(words, text, re.IGNORECASE))
    return next(worded, "network" if statuses else "agent_error")


def failure(error: Json, resets_at: datetime | None = None) -> HubError:
    if stop := _stop_of(error):
        return stop.error(LABEL, describe(error))
    kind = classify(error)
    if kind == "quota" and ONE_MODEL in describe(error):
        return ModelLimitError(f"{LABEL}: {describe(error)}", resets_at)
    error_type = RateLimitedError if kind == "rate_limit" and resets_at is None else HubError
    kind = kind.replace("rate_limit", "quota")
    return error_type(
        f"{LABEL}: {describe(error) or 'the turn failed.'}",
        recovery=_RECOVERY[kind],
        error_class=kind,
        resets_at=resets_at if kind == "quota" else None,
    )


def _stop_of(error: Json) -> Stop | None:
    text = describe(error)
    if "reason: content_filter" in text:  # worded as a broken stream
        return Stop.REFUSED
    return _STOPS.get(as_text(error.get("codexErrorInfo")), Stop.OVERFLOW if says_overflow(text) else None)


def not_enforced(reason: str) -> HubError:
    return unsupported(
        f"Codex cannot be kept to this task's access level: {reason}.",
        "Look for managed settings that force them, or choose another agent with --agent.",
    )
