"""Reading many sessions on two more processes, while this one writes the index.

`multiprocessing` would start Python with the user's project on its import path.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle

from hub.internal import internal_command
from hub.sessions.index.writing import Job, Reading, Unreadable, read_job
from hub.store.db import is_standing_in

WORKERS = 2  # each takes about 35 MB
_WORTH_STARTING = 40  # sessions
_READ_AHEAD = 6


def read_all(jobs: list[Job]) -> Generator[Reading | Unreadable, None, None]:
    """In order. What a worker fails to deliver is read here, where the fault is reported."""
    if len(jobs) < _WORTH_STARTING or (os.cpu_count() or 1) < WORKERS or is_standing_in():
        yield from map(read_job, jobs)
        return
    with ExitStack() as stack:
        workers = [_start(stack) for _ in range(WORKERS)]
        for place, worker in enumerate(workers):
            assert worker.stdin
            with suppress(OSError), worker.stdin:
                pickle.dump(jobs[place::WORKERS], worker.stdin)
        for job, worker in zip(jobs, cycle(workers)):
            assert worker.stdout
            try:
                reading = pickle.load(worker.stdout)
            except (EOFError, pickle.UnpicklingError):
                worker.kill()
                worker.stdout.read()  # or a later answer would be taken for the next job's
                reading = read_job(job)
            yield reading


def _start(stack: ExitStack) -> "subprocess.Popen[bytes]":
    command, pipe = internal_command("sessions.index.workers"), subprocess.PIPE
    worker = stack.enter_context(
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    )
    stack.callback(worker.kill)
    return worker


def main() -> None:
    """It ends at its next answer if the process that asked is gone."""
    output, sys.stdout = sys.stdout.buffer, sys.stderr  # an adapter may print

    def send(data: bytes) -> None:
        output.write(data)
        output.flush()

    unsent = deque[Future[None]]()
    with ThreadPoolExecutor(1) as sender:
        for job in pickle.load(sys.stdin.buffer):
            unsent.append(sender.submit(send, pickle.dumps(read_job(job))))
            if len(unsent) > _READ_AHEAD:
                unsent.popleft().result()
