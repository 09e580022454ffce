"""Which CLI processes are running, for CLIs that keep no record of it."""

from contextlib import suppress

from adapters.shapes import file_name


def was_started_on(program: str, session_id: str) -> bool:
    """Whether `program` runs, directly or under Node, with this session among its arguments."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            words = process.cmdline()
            names = (file_name(word).lower().partition(".")[0] for word in words[:4])
            if program in names and any(word.rpartition("=")[2] == session_id for word in words):
                return True
    return False
