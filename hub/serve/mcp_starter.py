"""Start a task's worker from a process that ends at once.

A client may end every descendant of its servers when it exits, and the worker is then no longer one.
"""

import subprocess
import sys
from dataclasses import dataclass

from adapters.host import system
from hub.failures import explain
from hub.internal import internal_command
from hub.tasks.ceiling import Ceiling
from hub.tasks.detach import start_detached
from schemas.codec import Record, from_data, from_json, parse_json, to_json
from schemas.errors import ErrorReport, HubError
from schemas.task import Task, TaskSpec


@dataclass
class _Order(Ceiling, Record):
    spec: TaskSpec


def start_orphaned(spec: TaskSpec, ceiling: Ceiling) -> Task:
    done = subprocess.run(
        internal_command("serve.mcp_starter"),
        input=to_json(_Order(spec, **vars(ceiling))).encode(),
        stdout=subprocess.PIPE,
        check=False,
        **system.own_group(),
    )
    match parse_json(done.stdout or b"{}"):
        case {"id": _} as task:
            return from_data(Task, task)
        case {"error": {"class": error_class, "message": message, "recovery": recovery}}:
            raise HubError(message, recovery=recovery, error_class=error_class)
    raise HubError(
        f"The process that starts the task exited {done.returncode}.",
        recovery="See whether it is in `aahub tasks`, and try again if not.",
        error_class="crashed",
    )


def main() -> None:
    order = from_json(_Order, sys.stdin.buffer.read())
    answer: Task | ErrorReport
    try:
        answer = start_detached(order.spec, ceiling=order)
    except Exception as error:
        answer = ErrorReport(explain(error))
    sys.stdout.buffer.write(to_json(answer).encode())
