"""Messages that wait for the model's next step."""

import anyio

from schemas.task import PromptPart
from schemas.thread import Image


class Inbox:
    def __init__(self) -> None:
        self.parts: list[PromptPart] = []
        self.images: list[Image] = []
        """They go with the next message."""
        self.has_news = False
        """Whether something here should start a turn."""
        self._changed = anyio.Event()

    def add(self, *parts: PromptPart, is_news: bool = False) -> None:
        """Also ends `changed`, even with no parts."""
        self.parts += parts
        self.has_news |= is_news
        self._changed.set()
        self._changed = anyio.Event()

    def take(self, *, leaving: list[PromptPart]) -> list[PromptPart]:
        taken = [part for part in self.parts if part not in leaving]
        self.parts, self.has_news = leaving, False
        return taken

    def dismiss_news(self) -> None:
        """The messages stay for the next turn, but start none."""
        self.has_news = False

    async def changed(self) -> None:
        await self._changed.wait()
