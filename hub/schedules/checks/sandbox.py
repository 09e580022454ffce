"""Keeping a watched command from writing, where the machine has the means."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_READ_ONLY = ("--ro-bind", "/", "/", "--dev", "/dev", "--cap-drop", "ALL", "--die-with-parent")
_OWN_PROCESSES = ("--unshare-pid", "--proc", "/proc")
_SEATBELT = (
    "(version 1) (allow default) (deny file-write*) "
    '(allow file-write* (subpath (param "SCRATCH")) (subpath "/dev/fd") (literal "/dev/null") '
    '(literal "/dev/stdout") (literal "/dev/stderr") (literal "/dev/dtracehelper"))'
)


@dataclass(frozen=True)
class Sandbox:
    name: str
    command: tuple[str, ...]

    def wrap(self, arguments: list[str], scratch: Path) -> list[str]:
        """The command, able to write in `scratch` alone."""
        if self.name == "bubblewrap":
            return [*self.command, "--bind", str(scratch), str(scratch), "--", *arguments]
        return [*self.command, "-D", f"SCRATCH={scratch}", "-p", _SEATBELT, *arguments]

    def failed(self, stderr: str) -> bool:
        """Whether this is the sandbox's own complaint, and not the command's output."""
        return stderr.startswith(f"{Path(self.command[0]).name}: ")


def find_sandbox() -> Sandbox | None:
    program = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    return _working(os.path.abspath(program)) if program else None  # noqa: PTH100


@cache
def _working(program: str) -> Sandbox | None:
    """Being installed is not enough: containers and some distributions forbid what bubblewrap needs."""
    candidates = [Sandbox("sandbox-exec", (program,))]
    if Path(program).name == "bwrap":
        candidates = [Sandbox("bubblewrap", (program, *_READ_ONLY, *more)) for more in (_OWN_PROCESSES, ())]
    for sandbox in candidates:
        try:
            trial = sandbox.wrap(["/bin/sh", "-c", ":"], Path(program).parent)
            if subprocess.run(trial, capture_output=True, timeout=30, check=False).returncode == 0:
                return sandbox
        except (OSError, subprocess.TimeoutExpired):
            continue
    return None
