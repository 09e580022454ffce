"""Regular expressions that a user or a model wrote. RE2 matches any of them in linear time."""

from typing import Any


def compile_linear(pattern: str | bytes) -> Any:
    """Raises ValueError with the reason."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
