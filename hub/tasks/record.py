"""A running task's lock, row and events. Only the process that runs the task has one."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import psutil

from adapters.host import system
from hub.config.paths import task_lock
from hub.config.secrets import without_secrets
from hub.store import authorship
from hub.store import tasks as store
from hub.store.db import storage_error, transaction
from schemas import events
from schemas.errors import Failure
from schemas.events import Event
from schemas.task import PromptPart, Task, TaskSpec, prompt_text
from schemas.text import head_and_tail
from schemas.tools import EXCERPT_LIMIT

_NAMES = {"chat": "chat", "review": "review", "check": "watch check"}
_MOST_UNWRITTEN = 500
_MOST_WARNINGS = 50
# Written at once, with the task, since another process acts on them. The rest waits for the next `flush`.
_URGENT = (events.Started, events.Interrupt, events.Decided, events.WorkspaceChanged)


def new_task(spec: TaskSpec, task_id: str | None = None) -> Task:
    """The task for an admitted spec."""
    assert spec.agent and spec.access
    return Task(
        id=task_id or store.new_task_id(),
        agent=spec.agent,
        prompt=prompt_text(spec.prompt),
        access=spec.access,
        cwd=spec.cwd,
        created_at=datetime.now(UTC),
        model=spec.model,
        name=spec.name or _NAMES.get(spec.kind),
        parent=spec.parent,
        previous=spec.previous,
    )


def end_task(task: Task, failure: Failure | None) -> Event:
    """Give the task its last state, and return the event that ends its stream."""
    task.error = failure
    task.ended_at = datetime.now(UTC)
    task.pending = []
    if failure is None:
        task.status = "succeeded"
        return events.Done(result=task.result, structured=task.structured)
    task.status = "cancelled" if failure.class_ == "cancelled" else "failed"
    failure.message = without_secrets(failure.message)
    return events.Failed(error=failure)


class AlreadyStartedError(Exception):
    """Another process has, or had, a task of this id."""


class TaskRecord:
    def __init__(
        self, task: Task, spec: TaskSpec, *, owns_process: bool, held_lock: int | None = None
    ) -> None:
        """The lock comes before the row, so a row with a free lock is always a dead task.

        With `held_lock`, the task has both already.
        """
        self.task = task
        self.spec = spec
        self.owns_process = owns_process
        self.session_id: str | None = None
        self.seq = 0
        self.listener: Callable[[Event], None] = lambda event: None
        self._unwritten: list[Event] = []
        self._task_changed = False
        if held_lock is not None:
            os.set_inheritable(held_lock, False)
            self._lock, self.seq = held_lock, store.last_seq(task.id)
            return
        lock = system.try_lock(task_lock(task.id))
        if lock is None:
            raise AlreadyStartedError(task.id)
        self._lock = lock
        task.worker_pid = os.getpid()
        task.session_id = spec.resume if spec.keep_session else None
        try:
            if spec.previous and (previous := store.get(spec.previous)) and not previous.is_accepted:
                task.worktree = previous.worktree
            stored_spec = spec if spec.keep_session else replace(spec, resume=None)
            store.insert(task, stored_spec, psutil.Process().create_time() if owns_process else None)
        except sqlite3.IntegrityError:
            self._unlock()
            raise AlreadyStartedError(task.id) from None
        except BaseException:
            self._unlock()
            raise

    def emit(self, event: Event) -> None:
        self._take_in(event)
        self._stamp(event)
        if isinstance(event, _URGENT):
            self.save()
        elif len(self._unwritten) >= _MOST_UNWRITTEN:
            self.flush()
        self.listener(event)

    def note_prompt(self, parts: list[PromptPart]) -> None:
        with transaction():
            store.add_prompt(self.task.id, self.seq, parts)
            authorship.remember(self.task, parts)

    def forget_session(self) -> None:
        self.session_id = self.task.session_id = None
        authorship.forget(self.task.id)

    def warn(self, text: str) -> None:
        if without_secrets(text) not in self.task.warnings:
            self.emit(events.Notice(text=text, level="warning"))

    def save(self) -> None:
        self._task_changed = True
        self.flush()

    def flush(self) -> None:
        if not (self._unwritten or self._task_changed):
            return
        with transaction():
            store.append_events(self._unwritten)
            if self._task_changed:
                store.save(self.task)
        self._unwritten.clear()
        self._task_changed = False

    def finish(self, failure: Failure | None) -> None:
        last = end_task(self.task, failure)
        self._stamp(last)
        try:
            self.save()
        except sqlite3.Error as error:  # the caller still gets the result; other processes will see `lost`
            last = replace(
                end_task(self.task, storage_error(error).failure), task=last.task, seq=last.seq, at=last.at
            )
        finally:
            self._unlock()
        self.listener(last)

    def _stamp(self, event: Event) -> None:
        self.seq += 1
        event.task, event.seq, event.at = self.task.id, self.seq, datetime.now(UTC)
        self._unwritten.append(event)

    def _take_in(self, event: Event) -> None:
        """Keep secrets out of the event, and bring the task up to date with it."""
        task = self.task
        match event:
            case events.Started():
                self.session_id = event.session_id or self.session_id
                event.agent = task.agent
                event.session_id = task.session_id = self.session_id if self.spec.keep_session else None
                task.model = event.model or task.model
                if task.session_id:
                    authorship.name_session(task.id, task.session_id)
            case events.ToolFinished(tool_result=result):
                excerpt = without_secrets(head_and_tail(result.excerpt, 20 * EXCERPT_LIMIT))
                event.tool_result = replace(result, excerpt=head_and_tail(excerpt, EXCERPT_LIMIT + 100))
            case events.TokenUsage():
                task.usage += event.usage
                task.context_tokens = event.context_tokens or task.context_tokens
                self._task_changed = True
            case events.Notice():
                event.text = without_secrets(event.text)
                is_new = event.text not in task.warnings and len(task.warnings) < _MOST_WARNINGS
                if event.level == "warning" and is_new:
                    task.warnings.append(event.text)
                    self._task_changed = True

    def _unlock(self) -> None:
        os.close(self._lock)
        with suppress(OSError):
            task_lock(self.task.id).unlink()
