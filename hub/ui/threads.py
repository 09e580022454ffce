"""Blocking work, kept off the thread that draws."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar, cast

from textual.dom import DOMNode

P = ParamSpec("P")
T = TypeVar("T")

_jobs: "SimpleQueue[tuple[Future[Any], Callable[[], Any]]]" = SimpleQueue()
_idle = threading.Semaphore(0)


def spawn(owner: DOMNode, job: Callable[[], Awaitable[None]], *, replacing: str | None = None) -> None:
    """Run it beside the screen's own work, until `owner` goes or another job is `replacing` it."""
    owner.run_worker(cast(Any, job), group=replacing or "default", exclusive=replacing is not None)


async def write_in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that must not stop half way: quitting waits for it."""
    return await asyncio.get_running_loop().run_in_executor(None, partial(function, *args, **kwargs))


async def read_in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For reading. Quitting does not wait for it, as it would for any thread of a standard pool."""
    answer = Future[T]()
    if not _idle.acquire(blocking=False):
        threading.Thread(target=_serve, daemon=True).start()
    _jobs.put((answer, partial(function, *args, **kwargs)))
    return await asyncio.wrap_future(answer)


def _serve() -> None:
    while True:
        answer, job = _jobs.get()
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(job())
            except Exception as error:
                answer.set_exception(error)
        _idle.release()
