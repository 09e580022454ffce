"""Any exception as a failure that a user can act on."""

import logging
import sqlite3

from schemas.errors import Failure, HubError, sole_exception


def explain(error: BaseException) -> Failure:
    error = sole_exception(error)
    logging.getLogger("aahub").debug("failed", exc_info=error)
    if isinstance(error, sqlite3.Error):
        from hub.store.db import storage_error

        error = storage_error(error)
    if isinstance(error, HubError):
        return error.failure
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return Failure(
            "storage",
            f"{error.strerror or error}{where}.",
            "Check the path, its permissions and the free space.",
        )
    from briefs.redact import redact

    return Failure(
        "internal",
        redact(f"aahub hit a bug: {type(error).__name__}: {error}")[:500],
        "Run it again with --debug, and report it with the output of `aahub doctor`.",
    )
