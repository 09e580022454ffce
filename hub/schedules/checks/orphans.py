"""When the scheduler is killed, a watched command must not go on without it: a guard process sees to it."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from adapters import system
from adapters.process_tree import ProcessTree
from adapters.shell import MARKER
from hub.config.paths import private_dir

_GUARD = "import os, sys; os.read(0, 1) or __import__('subprocess').call(sys.argv[1:])"


@contextmanager
def guarded(scratch: Path) -> Iterator[dict[str, str]]:
    """Yields the variables that mark a command as this guard's."""
    from hub.tasks.guard import internal_command

    marker = os.urandom(6).hex()
    clean_up = internal_command("schedules.checks.orphans", marker, str(time.time()), str(scratch))
    guard = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _GUARD, *clean_up],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=private_dir(),
        **system.own_group(),
    )
    try:
        yield {MARKER: marker}
    finally:
        with suppress(OSError):
            guard.communicate(b".")


def under_a_parent(arguments: list[str]) -> list[str]:
    """A shell that stays keeps the marker, even if the command clears its own environment."""
    return ["/bin/sh", "-c", '"$@"; exit $?', "sh", *arguments]


def main(marker: str, since: str, scratch: str) -> None:
    ProcessTree([MARKER], marker, since=float(since)).end()
    shutil.rmtree(scratch, ignore_errors=True)
