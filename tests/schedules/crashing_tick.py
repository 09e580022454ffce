"""Real ticks that kill themselves at each step in turn, each followed by one that does not.

Prints how many tasks and recorded firings there are after each pair. Ticks are forked, to import once.
With `store`, the steps are either side of each write, and a task is recorded as a worker would, but not run.
With `worker`, the task has its real worker, and the steps are halfway through its start and just after it.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import anyio

from hub.schedules import scheduler
from hub.store import db, tasks
from hub.tasks import admission, control, detach, record

steps_left = 0


def step():
    global steps_left
    steps_left -= 1
    if steps_left == 0:
        os.kill(os.getpid(), signal.SIGKILL)


def on_statement(statement):
    if statement.startswith(("BEGIN", "COMMIT")):
        step()


def only_record(spec, task_id):
    step()
    spec.agent = "hub"
    with suppress(record.AlreadyStartedError):
        record.TaskRecord(record.new_task(spec, task_id), spec, owns_process=False)


def start_worker(spec, task_id, start=detach.start_detached):
    start(spec, task_id=task_id)
    step()


def admit(*args, check=admission.admit):
    step()  # the worker is running, and has been told nothing yet
    return check(*args)


def tick(*, dying_at=0):
    global steps_left
    db.close()
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps_left = dying_at
    if sys.argv[1] == "store":
        db.connect().set_trace_callback(on_statement)
    anyio.run(scheduler.tick)
    os._exit(0)


def rows(source):
    return db.connect().execute(f"SELECT count(*) FROM {source}").fetchone()[0]


detach.start_detached = only_record if sys.argv[1] == "store" else start_worker
admission.admit = admit
assert tick() == 0
for number in count(1) if sys.argv[1] == "store" else (1, 2):
    Path("flag").write_text(str(number), encoding="utf-8")
    db.connect().execute("UPDATE schedules SET next_run_at = ?", (time.time() - 1,))
    code = tick(dying_at=number)
    assert code in (0, -signal.SIGKILL) and tick() == 0
    while any(control.get_task(task.id).is_live for task in tasks.live()):
        time.sleep(0.05)
    print(
        rows("tasks"),
        rows("schedule_history WHERE kind = 'fired'"),
        "killed" if code else "whole",
        flush=True,
    )
    if code == 0:
        break
