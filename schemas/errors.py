"""Failures, as JSON and as the one exception that users see."""

from dataclasses import dataclass
from datetime import datetime

from schemas.codec import Record

EXIT_CODES = {
    "usage": 2,
    "bad_input": 2,
    "config": 2,
    "not_found": 2,
    "unknown_session": 2,
    "untrusted": 2,
    "not_installed": 3,
    "no_agent": 3,
    "unsupported": 3,
    "auth": 3,
    "denied": 4,
    "quota": 5,
    "timeout": 124,
    "cancelled": 130,
}
"""Any other class (network, crashed, lost, check_failed, bad_output, agent_error, storage, ...) exits 1."""


@dataclass(slots=True)
class Failure(Record):
    class_: str
    message: str
    recovery: str
    resets_at: datetime | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.class_, 1)


@dataclass(slots=True)
class ErrorReport(Record):
    error: Failure


class HubError(Exception):
    """A failure that the user can fix: what went wrong and why, then the way out."""

    def __init__(
        self,
        message: str,
        *,
        recovery: str,
        error_class: str = "bad_input",
        resets_at: datetime | None = None,
    ) -> None:
        super().__init__(message)
        self.failure = Failure(error_class, message, recovery, resets_at)

    @classmethod
    def of(cls, failure: Failure) -> "HubError":
        return cls(
            failure.message,
            recovery=failure.recovery,
            error_class=failure.class_,
            resets_at=failure.resets_at,
        )


def usage_error(message: str, recovery: str) -> HubError:
    """A command, flag or argument that cannot be used as it was given."""
    return HubError(message, recovery=recovery, error_class="usage")


def sole_exception(error: BaseException) -> BaseException:
    """The exception inside a task group's wrapping, a HubError first."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(HubError) or error).exceptions[0]
    return error
