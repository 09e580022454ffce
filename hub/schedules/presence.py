"""Whether anything is running the schedules."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from adapters.host import system
from hub.config.paths import data_dir, private_dir

RECENT_TICK_SECONDS = 600
NOT_RUNNING = (
    "Nothing is running the schedules. Run `aahub schedule install` once, "
    "or keep `aahub schedule serve` running."
)


def note_tick() -> None:
    (private_dir("schedules", "running") / "tick").touch(mode=0o600)


@contextmanager
def serving() -> Iterator[None]:
    """Each scheduler holds the first free lock, which a killed one gives up by dying."""
    folder = private_dir("schedules", "running")
    attempts = (system.try_lock(folder / f"{number}.lock") for number in count())
    lock = next(lock for lock in attempts if lock is not None)
    try:
        yield
    finally:
        os.close(lock)


def scheduler_is_running() -> bool:
    """A `serve` is alive, or a `tick` ran lately."""
    folder = data_dir() / "schedules" / "running"
    with suppress(FileNotFoundError):
        if abs(time.time() - (folder / "tick").stat().st_mtime) < RECENT_TICK_SECONDS:
            return True
    return any(system.is_locked(path) for path in folder.glob("*.lock"))
