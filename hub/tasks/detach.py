"""Start a task in a worker process that outlives this one."""

import os
import pickle
import subprocess
import threading
from contextlib import suppress

from adapters.host import system
from hub.config.paths import data_dir, private_dir
from hub.internal import internal_command
from hub.tasks.ceiling import Ceiling, current_ceiling
from schemas.codec import parse_json
from schemas.errors import HubError
from schemas.task import Task, TaskSpec


def start_detached(spec: TaskSpec, *, task_id: str | None = None, ceiling: Ceiling | None = None) -> Task:
    """Return once the worker holds the task. Starting one `task_id` twice starts one task."""
    worker = _start_worker()  # first, so that it loads while the spec is checked
    try:
        from hub.store import tasks as store
        from hub.tasks.admission import admit

        if task_id and (existing := store.get(task_id)):
            return existing
        task, spec = admit(spec, ceiling or current_ceiling(), task_id)
        assert worker.stdin and worker.stdout
        pickle.dump((task, spec), worker.stdin)
        worker.stdin.flush()
        reply = worker.stdout.readline()
    except BrokenPipeError:
        reply = b""
    finally:
        _let_go(worker)
    match parse_json(reply or b"{}"):
        case {"worker_pid": worker_pid}:
            task.worker_pid = worker_pid
            return task
        case {"class": error_class, "message": message, "recovery": recovery}:
            raise HubError(message, recovery=recovery, error_class=error_class)
    raise HubError(
        "The background worker ended before it took the task.",
        recovery="Run the same command without --detach and with --debug to see why.",
        error_class="crashed",
    )


def _start_worker() -> "subprocess.Popen[bytes]":
    home = {"AAHUB_HOME": str(data_dir())} if os.environ.get("AAHUB_HOME") else {}  # it may be relative
    return subprocess.Popen(
        internal_command("tasks.worker"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=private_dir(),
        env=os.environ | home,
        **system.own_group(),
    )


def _let_go(worker: "subprocess.Popen[bytes]") -> None:
    for pipe in filter(None, (worker.stdin, worker.stdout)):
        with suppress(OSError):
            pipe.close()
    threading.Thread(target=worker.wait, daemon=True).start()  # a long-lived caller gets no zombies
