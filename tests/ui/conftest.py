import threading

import anyio
import pytest

from hub.store import db
from hub.tasks.admission import admit
from hub.tasks.approvals import ask_later
from hub.tasks.ceiling import current_ceiling
from hub.tasks.record import TaskRecord
from hub.tasks.runner import Host, run_recorded


@pytest.fixture
def box(sandbox, model, inside):
    """This process in a sandbox where the built-in agent works."""
    sandbox.install("hub", model)
    inside()
    return sandbox


@pytest.fixture
def threaded(box, monkeypatch):
    """Tasks run in threads: a worker process would spend seconds on loading the model's SDK again."""
    stop, threads = threading.Event(), []

    def work(record):
        anyio.run(run_recorded, record, Host(ask=ask_later, stop=stop))
        db.close()

    def start(spec, *, task_id=None):
        task, spec = admit(spec, current_ceiling(), task_id)
        threads.append(threading.Thread(target=work, args=(TaskRecord(task, spec, owns_process=False),)))
        threads[-1].start()
        return task

    monkeypatch.setattr("hub.ui.launching.start_detached", start)
    monkeypatch.setattr("hub.tasks.detach.start_detached", start)
    yield
    stop.set()
    for thread in threads:
        thread.join()
