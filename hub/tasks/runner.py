"""The one function that runs a task, in the foreground, in a worker, or as a child of another task."""

import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from adapters.child import background, task_group
from adapters.protocol import Emit, Prepare, Run
from hub.agents.catalog import find_adapter
from hub.agents.models import on_agent
from hub.failures import explain
from hub.store import tasks as store
from hub.tasks import failover
from hub.tasks.admission import admit, limit
from hub.tasks.approvals import Ask, Gate
from hub.tasks.ceiling import Ceiling, current_ceiling
from hub.tasks.execution import Execution
from hub.tasks.guard import cancelled
from hub.tasks.notify import notify
from hub.tasks.record import TaskRecord, new_task
from hub.tasks.supervision import Supervision
from hub.tasks.verification import warn_of_false_claims
from hub.tasks.workspace import clear_empty_worktree
from schemas.errors import Failure
from schemas.events import Event, Notice, TokenUsage
from schemas.policy import Approval, Decision
from schemas.task import Task, TaskSpec

_TICK_SECONDS = 0.1
_TICKS_PER_FOLLOW = 10


@dataclass(kw_only=True)
class Host:
    """What the program that runs a task gives it.

    With no `ask`, a call that needs approval is denied. `run` stands in for the agent's own runner.
    `questions` is false where `ask` knows only approvals.
    A task with a `parent` runs inside that task's process, under its guard.
    """

    on_event: Emit | None = None
    ask: Ask | None = None
    questions: bool = True
    run: Run | None = None
    prepare: Prepare | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    parent: Supervision | None = None


async def run_task(
    spec: TaskSpec,
    *,
    on_event: Emit | None = None,
    ask: Ask | None = None,
    questions: bool = True,
    run: Run | None = None,
    stop: threading.Event | None = None,
    owns_process: bool = False,
    task_id: str | None = None,
) -> Task:
    """Run a task to its end, through any failover, and return the last task, failed or not.

    Raises HubError only when no task could be made. `owns_process` says that this process does nothing
    else: then its orphaned descendants are ended with the task, and `tasks cancel` may kill it.
    """
    task, spec = await anyio.to_thread.run_sync(admit, spec, current_ceiling(), task_id)
    record = TaskRecord(task, spec, owns_process=owns_process)
    return await run_recorded(
        record, Host(on_event=on_event, ask=ask, questions=questions, run=run, stop=stop or threading.Event())
    )


async def run_recorded(record: TaskRecord, host: Host) -> Task:
    while successor := await _TaskRun(record, host).run_to_end():
        record = successor
    return record.task


class _TaskRun:
    """One task from `queued` to its last event, whatever happens in between."""

    def __init__(self, record: TaskRecord, host: Host) -> None:
        self.record = record
        self.host = host
        self.gate = Gate(record, host.ask, on_waiting=self._notify, questions=host.questions)
        self.supervision = Supervision(record.task, owns_process=record.owns_process, parent=host.parent)
        self.execution = Execution(record, self.gate, self.supervision, self._spawn)
        self._scope = anyio.CancelScope()
        self._children: TaskGroup
        self._was_cancelled = False
        self._listener_error: Exception | None = None
        record.listener = self._tell_listener

    async def run_to_end(self) -> TaskRecord | None:
        """Returns the task that takes over, if one does."""
        failure: Failure | None = cancelled()  # stands if the caller itself is cancelled
        successor = None
        try:
            failure = await self._attempt()
            if failure and not self._should_stop():
                successor = await self._hand_over(failure)
        finally:
            await clear_empty_worktree(self.record)
            self.record.finish(failure)
            self.supervision.dismiss_guard()
            self._notify()
        if self._listener_error and successor is None:
            raise self._listener_error
        return successor

    async def _attempt(self) -> Failure | None:
        try:
            try:
                async with background(self._watch), task_group() as self._children:
                    with self._scope:
                        await self._work()
                    self._children.cancel_scope.cancel()
            finally:
                with anyio.CancelScope(shield=True):
                    await self.supervision.end_processes()
                    await self.execution.wrap_up()
                    if self.record.spec.kind != "chat":
                        warn_of_false_claims(self.record)
        except Exception as error:
            failure = explain(error)
            judged_work = failure.class_ in ("check_failed", "bad_output", "review_failed")
            return (self.gate.failure() if judged_work else None) or failure
        if self._scope.cancelled_caught:
            return cancelled() if self._was_cancelled else self._timed_out()
        return self.gate.failure()

    async def _work(self) -> None:
        self.supervision.start_guard()
        for warning in list(self.record.task.warnings):  # from its admission
            self.record.emit(Notice(text=warning, level="warning"))
        await self.execution.wait_for_turn()
        if self.host.prepare:
            self.record.spec.prompt = await self.host.prepare()
        if self.record.spec.timeout:
            self._scope.deadline = anyio.current_time() + self.record.spec.timeout
        await self.execution.work(self.host.run)

    async def _watch(self) -> None:
        while True:
            for _ in range(_TICKS_PER_FOLLOW):
                if self._should_stop():
                    self._was_cancelled = True
                    self._scope.cancel()
                self.gate.look_for_answers()
                self.record.flush()
                await anyio.sleep(_TICK_SECONDS)
            self.supervision.follow()

    def _should_stop(self) -> bool:
        return (
            self.host.stop.is_set()
            or bool(self._listener_error)
            or store.cancel_requested(self.record.task.id)
        )

    def _timed_out(self) -> Failure:
        return Failure(
            "timeout",
            "The task was stopped at its --timeout.",
            f'Go on with `aahub tasks reply {self.record.task.id} "continue"`, or allow more time.',
        )

    async def _hand_over(self, failure: Failure) -> TaskRecord | None:
        record = self.record
        try:
            plan = await anyio.to_thread.run_sync(
                failover.plan_failover, record.task, record.spec, failure, record.session_id
            )
            for notice in plan.notices:
                record.emit(notice)
            if plan.spec is None:
                return None
            successor = TaskRecord(
                plan.successor(record.task, failure), plan.spec, owns_process=record.owns_process
            )
        except Exception as error:
            failure.message += f" Failover did not start: {explain(error).message}"
            return None
        record.task.next = successor.task.id
        failure.recovery = f"The task {successor.task.id} goes on with {successor.task.agent}."
        return successor

    def _tell_listener(self, event: Event) -> None:
        """A listener that fails, as on a closed pipe, cancels the task; it never breaks the clean-up."""
        if self.host.on_event and not self._listener_error:
            try:
                self.host.on_event(event)
            except Exception as error:
                self._listener_error = error

    def _notify(self) -> None:
        if self.host.parent is None:
            self.supervision.spare(notify(self.record.task))

    def _spawn(
        self,
        spec: TaskSpec,
        *,
        on_event: Emit | None = None,
        run: Run | None = None,
        prepare: Prepare | None = None,
    ) -> "_Child":
        task = self.record.task
        ceiling = Ceiling(
            access=task.access,
            rules=self.record.spec.rules,
            ancestors=self.supervision.lineage,
            workspace=Path(task.cwd),
        )
        spec = on_agent(spec, spec.agent)
        spec = replace(
            spec, agent=find_adapter(spec.agent or task.agent).id, access=spec.access or task.access
        )
        spec = limit(spec, ceiling)
        spec.user_approves, spec.record = self.record.spec.user_approves, self.record.spec.record
        spec.variables = self.record.spec.variables

        def pass_up(event: Event) -> None:
            if isinstance(event, TokenUsage):
                self.record.emit(TokenUsage(usage=event.usage))
            if on_event:
                on_event(event)

        async def ask_through_parent(approval: Approval) -> Decision:
            return await self.gate.ask_user(replace(approval, name=approval.name or spec.name or spec.agent))

        host = Host(
            on_event=pass_up,
            ask=ask_through_parent,
            questions=self.gate.takes_questions,
            run=run,
            prepare=prepare,
            parent=self.supervision,
        )
        child = _Child(TaskRecord(new_task(spec), spec, owns_process=False), host)
        self._children.start_soon(child.run)
        return child


class _Child:
    def __init__(self, record: TaskRecord, host: Host) -> None:
        self.id = record.task.id
        self._record = record
        self._host = host
        self._task = record.task
        self._scope = anyio.CancelScope()
        self._ended = anyio.Event()

    async def run(self) -> None:
        try:
            with self._scope:
                self._task = await run_recorded(self._record, self._host)
        finally:
            self._ended.set()

    async def wait(self) -> Task:
        await self._ended.wait()
        return self._task

    def cancel(self) -> None:
        self._scope.cancel()
