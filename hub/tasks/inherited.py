"""Tasks that come from a process of 0.1.0, which was still running when aahub was upgraded."""

from dataclasses import MISSING, fields, is_dataclass

import anyio

from hub.store import tasks as store
from hub.tasks.approvals import ask_later
from hub.tasks.control import get_task
from hub.tasks.prompts import whole_request
from hub.tasks.record import TaskRecord
from hub.tasks.runner import Host, run_recorded
from hub.tasks.signals import stop_on_signals
from hub.tasks.worktrees.kept import Kept
from schemas.events import Notice, ToolFinished
from schemas.task import Task, TaskSpec

_GO_ON = "You were interrupted. Go on with this request from where you stopped:"


def main(task_id: str, lock: str) -> None:
    """What an old worker turns into. The task starts afresh, or in its session if it has done anything."""
    stop = stop_on_signals()
    task, spec = get_task(task_id), store.spec_of(task_id)
    store.forget_answers(task.id)  # its requests are numbered from the start again
    task.pending = []
    if task.session_id and any(isinstance(event, ToolFinished) for event in store.events(task.id)):
        spec.resume, spec.prompt = task.session_id, whole_request(spec, lead=_GO_ON) or spec.prompt
    if task.worktree and spec.previous is None and not store.prompts(task.id):
        kept = Kept(task.worktree)
        kept.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept.needs_setup.touch()
    record = TaskRecord(task, spec, owns_process=True, held_lock=int(lock))
    record.emit(Notice(text="aahub was upgraded. The new version goes on with this task."))
    anyio.run(run_recorded, record, Host(ask=ask_later, stop=stop))


def complete(task: Task, spec: TaskSpec) -> None:
    """Give what an old scheduler has pickled the fields that came later."""
    _fill([task, spec])
    if spec.name == "watch check" and spec.schema:
        spec.kind = "check"


def _fill(value: object) -> None:
    if isinstance(value, list):
        for each in value:
            _fill(each)
    elif is_dataclass(value):
        for field in fields(value):
            if not hasattr(value, field.name):
                make = field.default_factory
                setattr(value, field.name, field.default if make is MISSING else make())
            _fill(getattr(value, field.name))
