"""Find and end all that a command started: by pid and start time, or by a marker; never by name."""

import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from adapters.host import system

KILL_SECONDS = 3.0


@dataclass
class ProcessTree:
    """`marker` is a word in the comma-separated value of one of `variables`, in a process's environment.

    `spared` pids are never signalled.
    """

    variables: Collection[str] = ()
    marker: str = ""
    since: float = field(default_factory=time.time)
    known: dict[int, float] = field(default_factory=dict)
    spared: set[int] = field(default_factory=set)
    _ever_known: set[int] = field(default_factory=set, init=False)

    def add(self, pid: int) -> None:
        with suppress(psutil.Error):
            self.known[pid] = psutil.Process(pid).create_time()

    def follow(self) -> None:
        """Note the descendants of the known processes now, before they lose their parents."""
        self._ever_known |= self.known.keys()
        self.known = {process.pid: self.known[process.pid] for process in self._alive()}
        seen = set[int]()
        for pid in list(self.known):
            if pid not in seen:
                seen.update(system.descendants(pid))
        for pid in seen - self.known.keys() - self.spared:
            self.add(pid)

    def has_members(self) -> bool:
        self.follow()
        if not self.known:
            self._add_marked()
        return bool(self.known)

    def end(self, grace: float = 0.5) -> None:
        """Terminate, and after `grace` seconds kill, until nothing is left. Blocks."""
        started = time.monotonic()
        asked = set[int]()
        while (waited := time.monotonic() - started) < grace + KILL_SECONDS:
            self.follow()
            if not asked or not self.known:  # a scan is slow: at the start, and to make sure at the end
                self._add_marked()
                self.follow()
            if not self.known:
                return
            for process in self._alive():
                with suppress(psutil.Error):
                    if waited >= grace:
                        process.kill()
                    elif process.pid not in asked:
                        process.terminate()
                asked.add(process.pid)
            time.sleep(0.01)

    def _alive(self) -> Iterator[psutil.Process]:
        for pid, created in self.known.items():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # A change of the clock shifts start times a little; a reused pid shifts them far.
                if abs(process.create_time() - created) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                    yield process

    def _add_marked(self) -> None:
        if not self.marker:
            return
        for pid in set(psutil.pids()) - self.known.keys() - self.spared - {os.getpid()}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.create_time() >= self.since - 2 and self._is_ours(process):
                    self.known[pid] = process.create_time()

    def _is_ours(self, process: psutil.Process) -> bool:
        if environment := environment_of(process):
            return any(self.marker in environment.get(name, "").split(",") for name in self.variables)
        if sys.platform == "win32" or process.status() == psutil.STATUS_ZOMBIE:
            return False
        # An orphan stays in its session. A leader that lives may only have reused a pid.
        leader = os.getsid(process.pid)
        return leader in self._ever_known and not psutil.pid_exists(leader)


def environment_of(process: psutil.Process) -> dict[str, str]:
    """Empty where it is hidden, as that of every system program is on macOS."""
    try:
        return process.environ()
    except (psutil.Error, OSError, SystemError):  # the last on macOS, if it ends meanwhile
        return {}
