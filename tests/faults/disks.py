"""aahub's data folder on a disk that can be filled or made read-only."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.sandbox import AAHUB, HOST_PATH


def _succeeds(name, *arguments):
    program = shutil.which(name, path=HOST_PATH)
    return bool(program) and subprocess.run([program, *arguments], capture_output=True).returncode == 0


class Disk:
    """A small tmpfs where one can be mounted. Elsewhere a limit on file size and modes stand in."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._folder = sandbox.aahub_home
        self._folder.mkdir()
        self._limit = ()
        self.is_mounted = sys.platform == "linux" and _succeeds(
            "mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs", self._folder
        )

    def aahub(self, *arguments):
        if not self._limit:
            return self._sandbox.aahub(*arguments)
        return self._sandbox.run(*self._limit, AAHUB, *arguments, env={"PYTHONDONTWRITEBYTECODE": "1"})

    def fill(self):
        if not self.is_mounted:
            self._limit = ("bash", "-c", 'ulimit -f 0; exec "$@"', "bash")
            return
        with suppress(OSError), (self._folder / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))

    def protect(self):
        if self.is_mounted:
            assert _succeeds("mount", "-o", "remount,ro", self._folder)
            return
        assert _succeeds("chmod", "-R", "u-w", self._folder)
        if os.access(self._folder, os.W_OK):
            pytest.skip("root ignores file modes, and cannot mount a disk here")

    def mend(self):
        self._limit = ()
        if self.is_mounted:
            assert _succeeds("mount", "-o", "remount,rw", self._folder)
        assert _succeeds("chmod", "-R", "u+w", self._folder)
        (self._folder / "filler").unlink(missing_ok=True)

    def close(self):
        self.mend()
        if self.is_mounted:
            _succeeds("umount", "--lazy", self._folder)
