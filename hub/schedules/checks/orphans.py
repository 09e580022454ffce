"""When the scheduler is killed, a watched command must not go on without it: a guard process sees to it."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adapters.host.process_tree import ProcessTree
from adapters.shell import MARKER
from hub.internal import Guard


@contextmanager
def guarded(scratch: Path) -> Iterator[dict[str, str]]:
    """Yields the variables that mark a command as this guard's."""
    marker = os.urandom(6).hex()
    guard = Guard("schedules.checks.orphans", marker, str(time.time()), str(scratch))
    try:
        yield {MARKER: marker}
    finally:
        guard.dismiss()


def under_a_parent(arguments: list[str]) -> list[str]:
    """A shell that stays keeps the marker, even if the command clears its own environment."""
    return ["/bin/sh", "-c", '"$@"; exit $?', "sh", *arguments]


def main(marker: str, since: str, scratch: str) -> None:
    ProcessTree([MARKER], marker, since=float(since)).end()
    shutil.rmtree(scratch, ignore_errors=True)
