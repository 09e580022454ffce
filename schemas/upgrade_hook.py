"""What a process of 0.1.0 does when it is upgraded in place, and then imports a module of this release.

Old and new modules do not fit together, so each place that such a process reaches first calls this. It is
in the lowest package since all of them do, and it can rely on nothing but the standard library and 0.1.0.
"""

import os
import sys

_PACKAGES = ("hub", "adapters", "briefs", "schemas")


def _has_old_modules() -> bool:
    return "adapters.system" in sys.modules  # only 0.1.0 has it


def restart_if_old() -> None:
    if _has_old_modules():
        restart()


def restart() -> None:
    """A scheduler or a detached task starts again as this release, with the same process id."""
    if os.name == "posix":
        if "hub.schedules.scheduler" in sys.modules and {"schedule", "serve"} <= set(sys.argv):
            os.execv(sys.executable, sys.orig_argv)  # a firing outlives a stop at any point
        if sys.argv[1:] == ["--internal", "tasks.worker"]:
            _hand_over_task()
    from schemas.errors import HubError

    raise HubError("aahub was upgraded while this process was running.", recovery="Start it again.")


def forget_old_modules(importer: str) -> None:
    """Let `importer` load this release's modules, for a last step that shares only the database."""
    if _has_old_modules():
        if old := sys.modules.get("schemas.task"):
            old.Task.review = None  # the one later field that this step reads
        for name in list(sys.modules):
            if name.partition(".")[0] in _PACKAGES and name not in (importer, __name__):
                del sys.modules[name]


def _hand_over_task() -> None:
    """Its agent ends, its lock stays held, and its guard must not take the restart for a death."""
    import gc

    gc.unfreeze()
    for run in gc.get_objects():
        if type(run).__name__ == "_Life" and run.record.owns_process and run.record.task.is_live:
            run.supervision._tree.end()
            run.supervision.dismiss_guard()
            os.set_inheritable(run.record._lock, True)
            command = [*sys.orig_argv[:-1], "tasks.inherited", run.record.task.id, str(run.record._lock)]
            os.execv(sys.executable, command)
