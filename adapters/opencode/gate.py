"""A shell for OpenCode that runs only approved commands.

OpenCode asks only about a command line in which it finds a program, so `> file` or `cd . > file` would
run unasked. The gate also hides the server's password, with which one command could approve the next.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from adapters.host import system

REFUSAL = "Not run: a command line must name a program, such as `true > file`, so that it can be approved."

_POSIX_SHELLS = ("bash", "zsh", "sh", "dash", "ksh")


class ShellGate:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        """`env` is the environment that commands should see."""
        self._env = env
        self._approved = folder / "approved.sh"
        self._shell = _user_shell(env)
        self.path = folder / Path(self._shell).name  # OpenCode tells the kind of shell by its name

    def build(self, changed: list[str]) -> bool:
        """`changed` are the variables that are set for OpenCode alone. False where no script can run."""
        if system.WINDOWS:
            return False
        restored = [
            f"export {name}={shlex.quote(self._env[name])}" if name in self._env else f"unset {name}"
            for name in changed
        ]
        lines = [
            "#!/bin/sh",
            "aahub_approved=",
            f". {shlex.quote(str(self._approved))}",
            f'[ "$aahub_approved" ] || {{ echo {shlex.quote(REFUSAL)}; exit 126; }}',
            *restored,
            f'exec {shlex.quote(self._shell)} "$@"',
        ]
        self._approved.write_bytes(b"")
        self.path.write_bytes(os.fsencode("\n".join(lines) + "\n"))
        self.path.chmod(0o700)
        return os.access(self.path, os.X_OK)

    def approve(self, command: str) -> None:
        line = f"case $2 in ({shlex.quote(command)}) aahub_approved=1;; esac\n"
        with self._approved.open("ab") as file:
            file.write(line.replace("\0", "").encode(errors="replace"))


def _user_shell(env: Mapping[str, str]) -> str:
    own = env.get("SHELL", "")
    found = shutil.which(own, path=env.get("PATH")) if Path(own).name in _POSIX_SHELLS else None
    return found or shutil.which("bash", path=env.get("PATH")) or "/bin/sh"
