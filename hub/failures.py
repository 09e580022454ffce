"""Any exception as a failure that a user can act on."""

import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from schemas.errors import Failure, HubError, sole_exception

T = TypeVar("T")


def explain(error: BaseException) -> Failure:
    error = sole_exception(error)
    logging.getLogger("aahub").debug("failed", exc_info=error)
    if isinstance(error, sqlite3.Error):
        from hub.store.db import storage_error

        error = storage_error(error)
    if isinstance(error, HubError):
        return error.failure
    if isinstance(error, FileNotFoundError) and _lost_current_folder():
        return Failure("bad_input", "The current folder no longer exists.", "Change to a folder that does.")
    if isinstance(error, MemoryError):
        return Failure("bad_input", "There is not enough memory for this input.", "Give less, or allow more.")
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return Failure(
            "storage",
            f"{error.strerror or error}{where}.",
            "Check the path, its permissions and the free space.",
        )
    from hub.config.secrets import without_secrets

    return Failure(
        "internal",
        without_secrets(f"aahub hit a bug: {type(error).__name__}: {error}")[:500],
        "Run it again with --debug, and report it with the output of `aahub doctor`.",
    )


def _lost_current_folder() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return True
    return False


def despite_storage(work: Callable[[], T], warn: Callable[[str], None]) -> T:
    """If the database fails `work`, run it again on what can be read. For work that stores only caches."""
    try:
        return work()
    except (sqlite3.Error, OSError, HubError) as error:
        if not _is_of_the_database(error):
            raise
        failure = explain(error)
    from hub.store.db import stand_in

    warn(
        f"{failure.message} {failure.recovery} Going on without it: aahub's own tasks and threads may be "
        "missing, and a prompt that aahub sent may pass for yours."
    )
    with stand_in():
        return work()


def _is_of_the_database(error: Exception) -> bool:
    from hub.store.db import database_path

    if isinstance(error, OSError):
        return bool(error.filename) and database_path().is_relative_to(str(error.filename))
    return not isinstance(error, HubError) or error.failure.class_ == "storage"
