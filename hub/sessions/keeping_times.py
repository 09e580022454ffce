"""When sessions are kept. There is no daemon, so commands, hooks and the scheduler each give it a turn.

They all import this, so until there is work to do it imports nothing slow, not even `pathlib`.
"""

import os
import time

from hub.config.folders import data_folder, may_be_set
from hub.task_marker import calling_tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_EVERY_SECONDS = 15 * 60
_STARTED = "keeping.started"


def keep_in_background(*, unless_within: float = _EVERY_SECONDS) -> None:
    """Nothing is started if a run began within that many seconds."""
    try:
        started = os.path.join(data_folder(), _STARTED)
        if os.path.exists(started) and 0 <= time.time() - os.path.getmtime(started) < unless_within:
            return
        if _may_be_on():
            from hub.config.paths import private_dir
            from hub.internal import start_in_background

            (private_dir() / _STARTED).touch(mode=0o600)
            start_in_background("sessions.keeping")
    except OSError:  # as in an agent's sandbox
        return


def keep_now(warn: "Callable[[str], None]") -> None:
    """What takes no more than a moment, and the rest in the background. It never fails its caller."""
    if _may_be_on():
        from hub.sessions.keeping import keep_quickly

        if not keep_quickly(warn):
            keep_in_background(unless_within=0)


def _may_be_on() -> bool:
    """Inside a task, the process would be ended as one of the task's."""
    return not calling_tasks() and may_be_set("keep_sessions")
