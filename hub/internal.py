"""aahub's own background processes: each runs the `main` of one of its modules."""

import subprocess
import sys
from contextlib import suppress

from adapters.host import system
from hub.config.paths import private_dir

# Blocked on a pipe, it costs nothing. The pipe closes with no byte only when its starter dies.
_GUARD = "import os, sys; os.read(0, 1) or __import__('subprocess').call(sys.argv[1:])"


def aahub_command(*arguments: str, python: str = sys.executable) -> list[str]:
    """Isolated, so that a project's own `hub/` or `schemas/` is never imported."""
    return [python, "-I", "-m", "aahub", *arguments]


def internal_command(module: str, *arguments: str) -> list[str]:
    return aahub_command("--internal", module, *arguments)


class Guard:
    """Runs a module's clean-up if this process dies before it calls `dismiss`."""

    def __init__(self, module: str, *arguments: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, *internal_command(module, *arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=private_dir(),
            **system.own_group(),
        )

    def dismiss(self) -> None:
        with suppress(OSError):
            self.process.communicate(b".")
