"""Standard streams that outlast whoever reads them."""

import errno
import io
import os
import stat
import sys
import threading
from typing import Any

_PATIENCE_SECONDS = 1.0


class _Outlet(io.FileIO):
    """Once a write has failed, the rest goes nowhere. So no later print, or flush at exit, fails again."""

    stop: threading.Event | None = None
    has_failed = False

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "wb", closefd=False)
        self._carries_result = os.path.sameopenfile(descriptor, 1)

    def write(self, data: Any) -> int:
        try:
            if not self.has_failed and self._has_room():
                return super().write(data)
            self.has_failed = True
        except OSError as error:
            self.has_failed = True
            self._fail(error)
        return len(data)

    def _has_room(self) -> bool:
        """A reader that has stalled, such as a pager, must not hold up a task that is told to stop."""
        if self.stop is None:
            return True
        from adapters.host.system import has_room

        while not has_room(self.fileno(), _PATIENCE_SECONDS):
            if self.stop.is_set():
                return False
        return True

    def _fail(self, error: OSError) -> None:
        was_terminal = error.errno in (errno.EIO, errno.ENXIO) and stat.S_ISCHR(
            os.fstat(self.fileno()).st_mode
        )
        if was_terminal or not self._carries_result:
            return  # whether a task outlives its terminal is for SIGHUP to say
        is_unread = error.errno in (errno.EPIPE, errno.ECONNRESET, errno.EINVAL)  # the last on Windows
        if is_unread and self.stop:
            self.stop.set()
        elif self.fileno() == 1:
            raise (
                BrokenPipeError(errno.EPIPE, "")
                if is_unread
                else OSError(error.errno, error.strerror, "stdout")
            )


_outlets: dict[int, _Outlet] = {}


def prepare_streams() -> None:
    """A closed stream gets the null device, or the next file opened would take its place."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, open(descriptor, "w" if descriptor else "r", closefd=False))  # noqa: SIM115
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        stream = getattr(sys, name)
        if not isinstance(stream, io.TextIOWrapper):
            continue
        stream.reconfigure(encoding="utf-8", errors="replace")
        if stream is getattr(sys, f"__{name}__") and not (os.name == "nt" and stream.isatty()):
            _outlets[descriptor] = _Outlet(descriptor)
            by_line = stream.line_buffering or stream.write_through
            buffer = io.BufferedWriter(_outlets[descriptor])
            stream = io.TextIOWrapper(buffer, "utf-8", "replace", line_buffering=by_line)
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)  # where the dashboard draws


def outlast_reader(stop: threading.Event | None = None) -> None:
    """For a command whose exit code is a task's: from now on a closed pipe only sets `stop`."""
    for outlet in _outlets.values():
        outlet.stop = stop or outlet.stop or threading.Event()


def stop_with_user() -> threading.Event:
    """An event that is set when a signal says to stop, or when nobody reads the output any more."""
    from hub.tasks.signals import stop_on_signals

    stop = stop_on_signals()
    outlast_reader(stop)
    return stop


def stdout_has_failed() -> bool:
    return 1 in _outlets and _outlets[1].has_failed
