"""Which CLI processes are running, and which have a session open."""

from contextlib import suppress

from adapters.shapes import file_name
from schemas.errors import HubError


def runs_with_session(program: str, session_id: str) -> bool:
    """Whether `program` runs, directly or under Node, with this session among its arguments."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, SystemError):  # the last on macOS, if it ends meanwhile
            words = process.cmdline()
            names = (file_name(word).lower().partition(".")[0] for word in words[:4])
            if program in names and any(word.rpartition("=")[2] == session_id for word in words):
                return True
    return False


def has_terminal_in(program: str, folder: str, *, since: float) -> bool:
    """Whether a program of this name has been running on a terminal in the folder since then."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, SystemError):
            is_there = process.name() == program and process.cwd() == folder
            if is_there and process.create_time() <= since and getattr(process, "terminal", bool)():
                return True
    return False


def refuse_open_session(label: str, program: str, session_id: str | None) -> None:
    """These CLIs would let a second process write into a session that their UI has open."""
    if session_id and runs_with_session(program, session_id):
        raise session_busy(label, session_id)


def session_busy(label: str, session_id: str) -> HubError:
    return HubError(
        f"The session {session_id} is open in {label}.",
        recovery="Close it there and try again, or start from a brief with `aahub run --from`.",
        error_class="session_busy",
    )


def ran_at(pid: int, moment: float) -> bool:
    """A killed process leaves its record behind, and its pid may since have gone to another."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= moment + 2
    except (psutil.Error, ValueError, OverflowError):
        return False
