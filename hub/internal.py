"""aahub's own background processes: each runs the `main` of one of its modules."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from adapters.host import system
from hub.config.paths import data_dir, private_dir

# Blocked on a pipe, it costs nothing. The pipe closes with no byte only when its starter dies.
_GUARD = "import os, sys; os.read(0, 1) or __import__('subprocess').call(sys.argv[1:])"


def aahub_command(*arguments: str, python: str = sys.executable) -> list[str]:
    """Isolated, so that a project's own `hub/` or `schemas/` is never imported."""
    return [python, "-I", "-m", "aahub", *arguments]


def internal_command(module: str, *arguments: str) -> list[str]:
    return aahub_command("--internal", module, *arguments)


def start_in_background(module: str, *arguments: str) -> None:
    """It outlives this process, and nobody waits for its result."""
    home = {"AAHUB_HOME": str(data_dir())} if os.environ.get("AAHUB_HOME") else {}  # it may be relative
    process = subprocess.Popen(
        internal_command(module, *arguments),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=private_dir(),
        env=os.environ | home,
        **system.own_group(),
    )
    threading.Thread(target=process.wait, daemon=True).start()  # a long-lived caller gets no zombies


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
