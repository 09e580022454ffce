"""A real tick that kills itself at its Nth step: either side of each write, or halfway through a start."""

import os
import signal
import sys

import anyio

from hub.schedules import scheduler
from hub.store.db import connect
from hub.tasks import detach

steps_left = int(sys.argv[1])


def step():
    global steps_left
    steps_left -= 1
    if steps_left == 0:
        os.kill(os.getpid(), signal.SIGKILL)


def on_statement(statement):
    if statement.startswith(("BEGIN", "COMMIT")):
        step()


def start_detached(*args, start=detach.start_detached, **options):
    step()
    return start(*args, **options)


def to_json(value, encode=detach.to_json):
    if not hasattr(value, "id"):  # the spec: the worker is running, and has been told nothing yet
        step()
    return encode(value)


detach.start_detached, detach.to_json = start_detached, to_json
connect().set_trace_callback(on_statement)
anyio.run(scheduler.tick)
