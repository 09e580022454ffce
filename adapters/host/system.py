"""Every call that differs between POSIX and Windows."""

import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

WINDOWS = sys.platform == "win32"

if sys.platform == "win32":
    import msvcrt

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
    TERMINAL_ERRORS: tuple[type[Exception], ...] = (OSError,)

    def _lock(descriptor: int, shared: bool) -> None:
        # Windows has no shared lock here, so a probe tries to read the locked byte instead.
        if shared:
            os.read(descriptor, 1)
        else:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def own_group() -> dict[str, Any]:
        import subprocess

        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}

    def signal_group(pid: int, *, force: bool) -> None:
        """Windows has no group signals; the caller ends the tree process by process."""

    def shell_arguments(command: str, search_path: str | None = None) -> list[str] | str:
        return command  # a string goes to cmd.exe as it is; a list would be quoted for another parser

    def login_shell() -> str | None:
        return None

    def has_input(descriptor: int, seconds: float) -> bool:
        import _winapi
        import time

        deadline = time.monotonic() + seconds
        try:
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor), 0)[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.02)
        except OSError:  # a file, or a pipe at its end: a read will not block
            pass
        return True

    def has_room(descriptor: int, seconds: float) -> bool:
        return True  # there is no way to ask

    @contextmanager
    def terminal_restored() -> Iterator[None]:
        yield

    def discard_typed_ahead() -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

    def reap(pid: int) -> None:
        """Windows has no zombies."""

    def on_cpu_time(seconds: float, action: Callable[[], None]) -> None:
        """Windows has no timer that interrupts."""

    def stop_signals_held() -> AbstractContextManager[None]:
        return nullcontext()

    def is_root() -> bool:
        return False

    def user_id() -> int:
        return 0

    def allow_open_files(wanted: int) -> int:
        return wanted

    def split_command(line: str) -> list[str]:
        return shlex.split(line.replace("\\", "\\\\"))  # a backslash parts folders, and escapes nothing

    def join_command(words: Sequence[str]) -> str:
        import subprocess

        return subprocess.list2cmdline(words)

    def write_launcher(folder: Path, name: str, command: Sequence[str]) -> None:
        line = join_command(command).replace("%", "%%")
        (folder / f"{name}.cmd").write_text(f"@{line} %*\n", encoding="oem")  # what cmd.exe reads

else:
    import fcntl
    import termios

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    TERMINAL_ERRORS: tuple[type[Exception], ...] = (OSError, termios.error)

    def _lock(descriptor: int, shared: bool) -> None:
        # Not lockf: that lock is dropped when the process closes any descriptor of the file.
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def own_group() -> dict[str, Any]:
        """Popen options for a process that the terminal's Ctrl-C and hang-up do not reach."""
        return {"start_new_session": True}

    def signal_group(pid: int, *, force: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)

    def shell_arguments(command: str, search_path: str | None = None) -> list[str] | str:
        import shutil

        return [shutil.which("bash", path=search_path) or "/bin/sh", "-c", command]

    @cache
    def login_shell() -> str | None:
        import pwd

        try:
            return pwd.getpwuid(os.getuid()).pw_shell
        except KeyError:
            return None

    def has_input(descriptor: int, seconds: float) -> bool:
        """Whether a read would return, with data or at the end, after waiting at most `seconds`."""
        import select

        return bool(select.select([descriptor], [], [], seconds)[0])

    def has_room(descriptor: int, seconds: float) -> bool:
        """Whether a write would begin, or fail, after waiting at most `seconds`."""
        import select

        return bool(select.select([], [descriptor], [], seconds)[1])

    @contextmanager
    def terminal_restored() -> Iterator[None]:
        """A full-screen program that crashes leaves the terminal raw, where Enter ends no line."""
        modes = termios.tcgetattr(0) if os.isatty(0) else None
        try:
            yield
        finally:
            with suppress(termios.error):
                if modes:
                    termios.tcsetattr(0, termios.TCSANOW, modes)

    def discard_typed_ahead() -> None:
        with suppress(termios.error):
            termios.tcflush(2, termios.TCIFLUSH)  # stderr is the terminal even when stdin is a pipe

    def reap(pid: int) -> None:
        with suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)

    def on_cpu_time(seconds: float, action: Callable[[], None]) -> None:
        """Interrupt the main thread with `action` each time the process has worked this long."""
        import atexit

        signal.signal(signal.SIGPROF, lambda *_: action())
        signal.setitimer(signal.ITIMER_PROF, seconds, seconds)
        atexit.register(signal.setitimer, signal.ITIMER_PROF, 0)  # the handler goes before the process does

    @contextmanager
    def stop_signals_held() -> Iterator[None]:
        """A signal to stop that comes to this thread takes effect only afterwards."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {*STOP_SIGNALS, signal.SIGQUIT})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def is_root() -> bool:
        return os.geteuid() == 0

    def user_id() -> int:
        return os.getuid()

    def allow_open_files(wanted: int) -> int:
        """Raise this process's limit towards `wanted`. Returns how many of those it may have."""
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft == resource.RLIM_INFINITY or soft >= wanted:
            return wanted
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        except (ValueError, OSError):
            return soft
        return allowed

    def split_command(line: str) -> list[str]:
        """A command from a setting as words, with no shell. Raises ValueError on an unclosed quote."""
        return shlex.split(line)

    def join_command(words: Sequence[str]) -> str:
        """A line that the user can paste into their shell."""
        return shlex.join(words)

    def write_launcher(folder: Path, name: str, command: Sequence[str]) -> None:
        """Make `name` a program in `folder` that runs `command` with its own arguments added."""
        (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
        (folder / name).chmod(0o700)


def user_home(env: Mapping[str, str]) -> Path:
    """The home folder as the CLIs see it. On Windows they ignore HOME, which Git Bash sets."""
    return Path(env.get("USERPROFILE" if WINDOWS else "HOME") or Path.home())


def program_file(name: str) -> str:
    return f"{name}.exe" if WINDOWS else name


def try_lock(path: Path) -> int | None:
    """Lock a file until the returned descriptor is closed or the process dies. None if it is held."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        _lock(descriptor, shared=False)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: Path) -> bool:
    """Probes share the lock, so that they do not take each other for its holder."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        _lock(descriptor, shared=True)
    except (BlockingIOError, PermissionError):
        return True
    finally:
        os.close(descriptor)
    return False


def adopt_orphans() -> None:
    """On Linux, become the parent of every descendant that loses its own, so that none gets away."""
    if sys.platform == "linux":
        import ctypes

        set_child_subreaper = 36
        ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def descendants(pid: int) -> list[int]:
    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        import psutil

        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []
    # Linux lists them, which is far cheaper than the scan of all processes that psutil makes.
    found = [pid]
    for parent in found:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):  # noqa: PTH208
                with suppress(OSError), open(f"/proc/{parent}/task/{thread}/children", "rb") as listing:  # noqa: PTH123
                    found += map(int, listing.read().split())
    return found[1:]
