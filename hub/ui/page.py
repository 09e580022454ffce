"""What every screen has: actions that run in the background, and data that keeps itself fresh."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from textual.app import ComposeResult
from textual.events import Resize
from textual.screen import Screen

from hub.ui.services import Services
from hub.ui.text import failure_text, plain
from hub.ui.threads import spawn
from hub.ui.widgets import KeyBar, Note, TabBar

P = ParamSpec("P")
V = TypeVar("V", bound="View")


def background(
    method: Callable[Concatenate[V, P], Awaitable[None]],
) -> Callable[Concatenate[V, P], None]:
    """Runs an action in a worker, and shows its failure. A second press while it runs does nothing."""

    @wraps(method)
    def start(view: V, /, *args: P.args, **kwargs: P.kwargs) -> None:
        job = (method.__name__, view.subject, repr(args))

        async def run() -> None:
            try:
                await method(view, *args, **kwargs)
            except Exception as error:
                view.hub.complain(error)
            finally:
                view.jobs.discard(job)
                view.reload()

        if job not in view.jobs:
            view.jobs.add(job)
            spawn(view, run)

    return start


class View(Screen[None]):
    def __init__(self) -> None:
        super().__init__()
        self.jobs = set[tuple[str, str | None, str]]()

    @property
    def hub(self) -> Services:
        services: Services = cast(Any, self.app).services
        return services

    @property
    def subject(self) -> str | None:
        """The id of what the actions act on."""
        return None

    @property
    def unsent(self) -> str | None:
        """What the user would lose by leaving, as a sentence."""
        return None

    def reload(self) -> None:
        self.refresh_bindings()

    def note(self, name: str) -> Note:
        return self.query_one(f"#{name}", Note)


class Page(View):
    """One of the six screens. While it is in front, `load` runs every `INTERVAL` seconds."""

    INTERVAL = 2.0

    def __init__(self) -> None:
        super().__init__()
        self._stale = asyncio.Event()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def load(self) -> Coroutine[Any, Any, None]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield TabBar()
        yield Note(id="problem")
        yield from self.body()
        yield KeyBar()

    def reload(self) -> None:
        self._stale.set()

    def on_mount(self) -> None:
        spawn(self, self._keep_fresh)

    def on_screen_resume(self) -> None:
        self.hub.draw_tabs()
        self.reload()

    def on_resize(self, event: Resize) -> None:
        self.hub.draw_tabs()
        self.reload()

    async def _keep_fresh(self) -> None:
        while True:
            self._stale.clear()
            if self in self.app.screen_stack:
                try:
                    await self.load()
                    problem = None
                except Exception as error:
                    problem = plain(failure_text(error))
                for note in self.query("#problem").results(Note):  # none while the app closes
                    note.show(problem)
                    self.refresh_bindings()
            with suppress(TimeoutError):
                async with asyncio.timeout(self.INTERVAL):
                    await self._stale.wait()
