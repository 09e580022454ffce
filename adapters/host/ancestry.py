"""The programs above this process, and what they have started."""

from collections.abc import Iterator
from contextlib import suppress

import psutil

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "cmd", "powershell", "pwsh")


def programs_above(pid: int | None = None) -> Iterator[psutil.Process]:
    """The nearest first, without the shells between them. Raises psutil.Error."""
    process = psutil.Process(pid)
    while parent := process.parent():
        process = parent
        if process.name().removesuffix(".exe") not in _SHELLS:
            yield process


def calling_program() -> tuple[int, float]:
    """Its pid and start time."""
    process = next(programs_above(), None) or psutil.Process(1)
    return process.pid, process.create_time()


def still_runs(pid: int, started: float) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    return False


def environments_of_children(pid: int, after: float, before: float) -> Iterator[dict[str, str]]:
    """Of those that started between these two times and still run."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            with suppress(psutil.Error):
                if after < child.create_time() < before:
                    yield child.environ()
