"""The failures of a CLI that passes on its model provider's errors as text."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from adapters.endings import Stop
from adapters.shapes import as_dict, as_object, as_text
from schemas.errors import HubError
from schemas.text import one_line

if TYPE_CHECKING:  # detection reads failures too, and `aahub agents` would pay for every event type
    from adapters.protocol import AgentRequest

_AUTH = re.compile(
    r"api.key (?:is )?(?:not valid|invalid|expired|missing)|(?:invalid|incorrect).api.key"
    r"|unauthori[sz]ed|unauthenticated|authentication (?:required|failed)|invalid_grant",
    re.IGNORECASE,
)
_SPENT = re.compile(
    r"exceeded your current quota|insufficient.(?:quota|balance|credits)|usage limit|credit balance"
    r"|spending cap|exhausted your|quota exceeded",
    re.IGNORECASE,
)
_NETWORK = re.compile(
    r"fetch failed|(?:cannot|unable to) connect|connection (?:error|refused|reset|lost)"
    r"|socket (?:hang|connection)|\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|AI_AGAIN)\b|^terminated$"
    r"|service (?:is currently )?unavailable",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|prompt is too long|maximum context length"
    r"|exceeds? (the )?(available |maximum )?context|context (size|window|length) (has been |is )?exceeded"
    r"|exceeds the maximum number of tokens|out of room in the model's context"
    r"|prompt is longer than the context",
    re.IGNORECASE,
)
_DELAY = re.compile(
    r"(?:retry|reset|try again) (?:in|after) ((?:\d{1,7}(?:\.\d{1,12})?(?:ms|[hms])){1,3})\b", re.I
)
_OUTAGES = (502, 503, 504, 529)  # not 500, which Gemini CLI also gives to faults of its own
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class ModelLimitError(HubError):
    """One model's own allowance is spent. The agent's other models still work."""

    def __init__(self, message: str, resets_at: datetime | None) -> None:
        recovery = "Choose another model with --model, or wait for the limit to reset."
        super().__init__(message, recovery=recovery, error_class="quota", resets_at=resets_at)


def says_quota_is_spent(message: str) -> bool:
    """Providers word a limit per minute like a spent quota, but then name a short delay."""
    delay = _delay(message)
    return bool(_SPENT.search(message)) and (delay is None or delay > timedelta(minutes=2))


def says_unreachable(message: str) -> bool:
    return bool(_NETWORK.search(message))


def says_overflow(message: str) -> bool:
    return bool(_OVERFLOW.search(message))


def plain_message(message: str) -> str:
    """The sentence inside an error that is JSON, sometimes JSON inside JSON."""
    while inner := as_text(as_dict(as_object(message).get("error")).get("message")):
        message = inner
    return one_line(message, 2000)


def api_failure(
    label: str, message: str, status: int | None = None, *, resets_at: datetime | None = None
) -> HubError:
    said = plain_message(message)
    if status in (402, 429) or _SPENT.search(message):
        delay = _delay(message)
        return HubError(
            f"{label} is out of quota or rate limited: {said}",
            recovery="Wait for the limit to reset, or use another agent (--agent, --fallback).",
            error_class="quota",
            resets_at=resets_at or (datetime.now(UTC) + delay if delay else None),
        )
    if status in (401, 403) or _AUTH.search(message):
        return HubError(
            f"{label} is not logged in, or its login was refused: {said}",
            recovery=f"Start {label} by itself and log in, or correct its API key.",
            error_class="auth",
        )
    if says_overflow(message):
        return Stop.OVERFLOW.error(label, said)
    if status in _OUTAGES or says_unreachable(message):
        return HubError(
            f"{label} could not reach its model: {said}",
            recovery="Check the network, the proxy and the provider's address, then try again.",
            error_class="network",
        )
    return HubError(
        f"{label} failed: {said}",
        recovery=f"Try again. If it repeats, check the model's name and try {label} by itself.",
        error_class="agent_error",
    )


def recoveries(agent: str, program: str, **own: str) -> dict[str, str]:
    """The way out for each error class, for a CLI that tells the class itself. `own` has those of its own."""
    return own | {
        "quota": "Wait for the limit to reset, or continue with another agent.",
        "network": "Check the connection and the provider's status, then try again.",
        "unknown_session": f"Run `aahub sessions --agent {agent}` to see the sessions that exist.",
        "agent_error": f"Try again. If it repeats, check `{program}` by itself and run `aahub doctor`.",
    }


def unknown_session(label: str, request: "AgentRequest") -> HubError:
    return HubError(
        f"{label} has no session {request.resume} in {request.cwd}.",
        recovery="Start a new task from a brief of the old one: `aahub run --from TASK`.",
        error_class="unknown_session",
    )


def _delay(message: str) -> timedelta | None:
    if not (found := _DELAY.search(message)):
        return None
    parts = re.findall(r"([\d.]+)(ms|[hms])", found[1].lower())
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))
