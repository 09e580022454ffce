"""The dashboard as its user has it: what is on the screen, keys and clicks."""

import asyncio
import time
from contextlib import asynccontextmanager
from pathlib import Path

from rich.cells import cell_len
from textual.events import Click, MouseDown, MouseUp
from textual.pilot import _get_mouse_message_arguments

from hub.ui.app import Dashboard
from tests.support.waiting import PATIENCE

HOSTILE = "[red]x[/nope] [@click=app.quit]y \x1b[31mz\x1b]0;title\x07"
HOSTILE_SHOWN = "[red]x[/nope] [@click=app.quit]y z"


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press
        self._read = (None, [])
        self.app.post_display_hook = self._forget

    def _forget(self):
        self._read = (None, [])

    @property
    def lines(self):
        """Read once for each frame, since that costs as much as drawing it."""
        if self._read[0] is not (screen := self.app.screen):
            self._read = (screen, [strip.text for strip in screen._compositor.render_strips()])
        return self._read[1]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def until(self, condition, what="the condition"):
        deadline = time.monotonic() + PATIENCE
        while not (self.app.screen_stack and (value := condition())):
            assert self.app._exception is None and time.monotonic() < deadline, f"No {what}:\n{self.text}"
            await asyncio.sleep(0.05)
        return value

    async def see(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts), repr(texts))

    async def see_no(self, text):
        await self.until(lambda: text not in self.text, f"end of {text!r}")

    async def click(self, text, *, offset=0, times=1):
        """On the last place where it is shown. `Pilot.click` would wait first, while the text can move."""
        await self.see(text)
        await self.pilot.pause()
        x, y = await self.until(lambda: self._place_of(text), repr(text))
        screen = self.app.screen
        where = _get_mouse_message_arguments(screen, (x + offset, y), button=1)
        for chain in range(1, times + 1):
            for event in (MouseDown(**where), MouseUp(**where), Click(**where, chain=chain)):
                screen._forward_event(event)
        await self.pilot.pause()

    def _place_of(self, text):
        self._forget()
        rows = reversed(list(enumerate(self.lines)))
        return next(((cell_len(line.partition(text)[0]), y) for y, line in rows if text in line), None)

    async def fill(self, **values):
        await self.until(lambda: hasattr(self.app.screen, "inputs") and self.app.screen.is_mounted, "form")
        for name, value in values.items():
            widget = self.app.screen.inputs[name]
            setattr(widget, "text" if hasattr(widget, "text") else "value", value)
        await self.pilot.pause()

    async def submit(self, **values):
        await self.fill(**values)
        await self.press("ctrl+s")

    def save(self, path):
        Path(path).write_text(self.app.export_screenshot(title="aahub ui"), encoding="utf-8")


@asynccontextmanager
async def dashboard(first, size=(80, 24)):
    app = Dashboard(Path.cwd(), offer_trust=lambda cwd, agent: None, first=first)
    app.animation_level = "none"
    async with app.run_test(size=size, notifications=True) as pilot:
        yield User(pilot)
