"""Which tests cannot run on Windows, and why."""

import inspect
import os
import re

import pytest

# Told from a test's own source, so that a new test needs no mark to be left out.
SIGNS = {
    "POSIX signals": r"SIG(?:KILL|HUP|STOP|CONT|INT|TERM)|os\.kill|send_signal|\.terminate\(",
    "a POSIX shell": r"""\bShell\(|["'](?:/bin/)?(?:ba)?sh["' ]|#!/|\bsleep \d|\bsetsid\b|/dev/|\btouch """,
    "POSIX file modes and owners": r"chmod|st_mode|S_IMODE|os\.gete?uid|os\.umask",
    "POSIX commands": r"watch.command|run_shell|_hook\b",
    "limits on resources": r"\bresource\b.*RLIMIT|ulimit",
    "links and named pipes": r"symlink|mkfifo",
}


def posix_need(item):
    """What a collected test needs that Windows lacks, or None."""
    if mark := item.get_closest_marker("posix"):
        return mark.args[0]
    if item.get_closest_marker("real_cli"):
        return "the real CLIs' set-up"
    source = inspect.getsource(item.function)
    return next((need for need, sign in SIGNS.items() if re.search(sign, source)), None)


def require_posix(need):
    if os.name == "nt":
        pytest.skip(f"not on Windows: needs {need}")
