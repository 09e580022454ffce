"""A task inside another program.

It runs on a thread and an event loop of its own. So its imports and database writes never stall the
program's loop, and cancelling the program's tasks cannot cut its clean-up short.
"""

import asyncio
import inspect
import sqlite3
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import anyio

from hub.failures import explain
from schemas.errors import HubError
from schemas.events import Event
from schemas.policy import NOBODY_TO_ASK, Approval, Decision, Question
from schemas.task import Task, TaskSpec

if TYPE_CHECKING:
    from hub.tasks.ceiling import Ceiling

Decide = Callable[[Approval], bool | Decision | Awaitable[bool | Decision]]
Answer = Callable[[Question], str | Awaitable[str | None] | None]


class TaskRun:
    """A running task, as `run_task` gives it. Iterate over it for the events."""

    id: str
    """The task's id, which `aahub tasks` knows too."""

    def __init__(self, decide: Decide | None, answer: Answer | None = None) -> None:
        self._decide = decide
        self._answer = answer
        self._loop = asyncio.get_running_loop()
        self._events = asyncio.Queue[Event | None]()
        self._stop = threading.Event()
        self._began = asyncio.Event()
        self._ended = asyncio.Event()
        self._task: Task | None = None
        self._error: BaseException | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if (event := await self._events.get()) is not None:
            return event
        self._events.put_nowait(None)  # for whoever reads next
        self._raise_error()
        raise StopAsyncIteration

    async def wait(self) -> Task:
        """The ended task; after a failover, the last one. It can also be had after the block."""
        await self._ended.wait()
        self._raise_error()
        assert self._task
        return self._task

    def cancel(self) -> None:
        """Ask the task to stop, from any thread. Its stream then ends with an `error` event."""
        self._stop.set()

    def _raise_error(self) -> None:
        error = self._error
        if self._task:  # it ended in order, so it can be looked at once the error is known
            self._error = None
        if error:
            raise error

    def _work(self, make_spec: Callable[[], TaskSpec]) -> None:
        try:
            with explained():
                self._task = self._run(make_spec())
        except BaseException as error:
            self._error = error
        finally:
            from hub.store import db

            db.close()
            with suppress(RuntimeError):  # the program's loop is closed
                self._loop.call_soon_threadsafe(self._end)

    def _run(self, spec: TaskSpec) -> Task:
        from hub.tasks.admission import admit
        from hub.tasks.ceiling import current_ceiling
        from hub.tasks.record import TaskRecord
        from hub.tasks.runner import Host, run_recorded

        async def ask(approval: Approval) -> Decision:
            if not (self._decide or approval.question):
                return Decision(decision="reject", feedback=NOBODY_TO_ASK, by="nobody")
            answer = asyncio.run_coroutine_threadsafe(self._ask_program(approval), self._loop)
            return _within(ceiling, approval, await asyncio.wrap_future(answer))

        def pass_on(event: Event) -> None:
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)

        ceiling = current_ceiling()
        record = TaskRecord(*admit(spec, ceiling), owns_process=False)
        self.id = record.task.id
        self._loop.call_soon_threadsafe(self._began.set)
        host = Host(
            on_event=pass_on,
            ask=ask if self._decide or self._answer else None,
            questions=bool(self._answer),
            stop=self._stop,
        )
        return anyio.run(run_recorded, record, host)

    def _end(self) -> None:
        self._events.put_nowait(None)
        self._began.set()
        self._ended.set()

    async def _ask_program(self, approval: Approval) -> Decision:
        """A callback that fails has approved nothing: the task stops, and the program gets the error."""
        try:
            if self._answer and approval.question:
                said = self._answer(approval.question)
                return _as_answer(await said if inspect.isawaitable(said) else said)
            assert self._decide
            answer = self._decide(approval)
            return _as_decision(await answer if inspect.isawaitable(answer) else answer)
        except Exception as error:
            self._error = self._error or error
            self._stop.set()
        await self._ended.wait()
        return Decision(decision="reject")


@asynccontextmanager
async def running(
    make_spec: Callable[[], TaskSpec], decide: Decide | None, answer: Answer | None
) -> AsyncIterator[TaskRun]:
    run = TaskRun(decide, answer)
    threading.Thread(target=run._work, args=(make_spec,), name="aahub task", daemon=True).start()
    try:
        await run._began.wait()
        run._raise_error()
        yield run
    finally:
        run.cancel()
        await _despite_cancellation(run._ended)
    run._raise_error()


@contextmanager
def explained() -> Iterator[None]:
    """A full disk or a damaged database is a HubError too, as it is a clear failure of a command."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise HubError.of(explain(error)) from error


async def _despite_cancellation(ended: asyncio.Event) -> None:
    cancelled = None
    with anyio.CancelScope(shield=True):  # stops anyio's cancellation, but not asyncio's
        while not ended.is_set():
            try:
                await ended.wait()
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled:
        raise cancelled


def _as_decision(answer: object) -> Decision:
    if isinstance(answer, bool):
        return Decision(decision="approve" if answer else "reject")
    if isinstance(answer, Decision) and answer.decision in ("approve", "reject", "edit"):
        return answer
    raise TypeError(f"`decide` must return True, False or a Decision to approve, reject or edit: {answer!r}")


def _as_answer(said: object) -> Decision:
    if not isinstance(said, str | None):
        raise TypeError(f"`answer` must return text, or None to leave it to the agent: {said!r}")
    return Decision(decision="approve" if said else "reject", answer=said)


def _within(ceiling: "Ceiling", approval: Approval, decision: Decision) -> Decision:
    """A program that a task started speaks for an agent: it approves only what that task may do itself."""
    if not ceiling.ancestors:
        return decision
    if decision.decision == "reject" or (
        decision.decision == "approve" and ceiling.allows(approval.tool_call)
    ):
        return replace(decision, by="agent")
    return Decision(decision="reject", feedback="Only the user can approve this call.", by="nobody")
