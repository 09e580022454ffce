"""The ways in which a turn stops short of an answer. Each has one class, whichever agent it was."""

from collections.abc import Mapping
from enum import Enum

from schemas.errors import HubError
from schemas.text import one_line
from schemas.tools import ToolCall

_GO_ON = "Continue with `aahub tasks reply`, or try a smaller task or another agent."


class Stop(Enum):
    """The error class, what happened, and the way out."""

    BLOCKED = (
        "blocked",
        "a hook or plugin stopped it",
        "Do what that hook or plugin asks, or change it in the agent's settings, and try again.",
    )
    STEP_LIMIT = ("step_limit", "it reached its limit of steps, or found itself in a loop", _GO_ON)
    OVERFLOW = (
        "context_overflow",
        "the conversation does not fit the model's context window",
        "Send less, use a larger model, or go on from a brief with `aahub run --from TASK`.",
    )
    BROKE_OFF = (
        "network",
        "the model's answer broke off",
        "Check the network, the proxy and the provider's status, then try again.",
    )
    LENGTH = ("agent_error", "the model's answer reached its length limit", _GO_ON)
    REFUSED = (
        "agent_error",
        "the model or its provider's content filter refused",
        "Reword the request, or use another model.",
    )
    INTERRUPTED = ("agent_error", "its turn was interrupted from outside aahub", _GO_ON)
    NO_REPLY = (
        "agent_error",
        "its turn ended before the model had replied",
        "A hook or plugin may have stopped it. Try the agent by itself to see why.",
    )
    NO_ANSWER = ("agent_error", "it gave no answer", _GO_ON)
    UNKNOWN = ("agent_error", "its turn ended in a way that aahub does not know", _GO_ON)

    def error(self, label: str, detail: str = "") -> HubError:
        """`detail` is what the agent itself said of it."""
        error_class, what, recovery = self.value
        said = f" ({one_line(detail, 600).rstrip('.')})" if detail.strip() else ""
        message = f"{label} stopped before it finished: {what}{said}."
        return HubError(message, recovery=recovery, error_class=error_class)


def stopped_for(reason: str, known: Mapping[str, Stop], label: str) -> HubError:
    """The error for a CLI's own name of an end that is no success."""
    return known[reason].error(label) if reason in known else Stop.UNKNOWN.error(label, reason)


def unsupported(message: str, recovery: str) -> HubError:
    """The refusal to start a task whose access level or rules would not hold."""
    return HubError(message, recovery=recovery, error_class="unsupported")


def unknown_protocol(label: str, sign: str) -> HubError:
    return unsupported(
        f"{label} speaks a protocol that aahub does not recognise: {one_line(sign, 200)}.",
        f"Update aahub, or go back to a version of {label} that worked.",
    )


def outdates_answer(call: ToolCall) -> bool:
    """Text before a call is not the final answer, unless that call only updates the to-do list."""
    return call.name != "write_todos"
