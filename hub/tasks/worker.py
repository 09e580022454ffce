"""The detached process of one task. It reads the task and its spec from stdin, and answers with one line."""

import os
import pickle
import sys
from contextlib import suppress

from hub.failures import explain
from hub.tasks.record import AlreadyStartedError, TaskRecord
from hub.tasks.signals import stop_on_signals
from schemas.codec import to_json


def main() -> None:
    stop = stop_on_signals()
    try:
        task, spec = pickle.load(sys.stdin.buffer)  # from our own starter; validating JSON would take longer
    except (EOFError, pickle.UnpicklingError):  # it found a mistake in the spec, or was killed
        return
    if not hasattr(spec, "kind"):
        from hub.tasks.inherited import complete

        complete(task, spec)
    try:
        record = TaskRecord(task, spec, owns_process=True)
    except AlreadyStartedError:
        _answer({"worker_pid": None})
        return
    except Exception as error:
        _answer(explain(error))
        return
    _answer({"worker_pid": task.worker_pid})

    import anyio

    from hub.tasks.approvals import ask_later
    from hub.tasks.runner import Host, run_recorded

    anyio.run(run_recorded, record, Host(ask=ask_later, stop=stop))


def _answer(message: object) -> None:
    with suppress(OSError):  # the starter may have been killed; the task runs all the same
        os.write(1, to_json(message).encode() + b"\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
