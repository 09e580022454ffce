"""The line editor: history, several lines, and completion."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import ANSI, to_formatted_text
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import CompleteStyle

from hub.config.paths import private_dir
from hub.config.secrets import without_secrets
from schemas.text import well_formed

TYPING_PAUSE_SECONDS = 1.5


class DismissedError(Exception):
    """Ctrl-C at a prompt. A KeyboardInterrupt would stop the event loop."""


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        super().store_string(without_secrets(well_formed(string)))


class Editor:
    """It stays open while the agent works. `above` gives what moves above the line, with its colours."""

    def __init__(
        self,
        completer: Completer,
        *,
        status: Callable[[], str],
        above: Callable[[], str],
    ) -> None:
        path = private_dir() / "chat-history"
        path.touch(mode=0o600)
        output = create_output()
        output.enable_cpr = False  # type: ignore[attr-defined]  # its answers would race with our printing
        self._session = PromptSession[str](
            lambda: [*to_formatted_text(ANSI(above())), ("bold", "> ")],
            history=_History(path),
            multiline=True,
            prompt_continuation="  ",
            key_bindings=_keys(),
            completer=completer,
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            reserve_space_for_menu=0,
            placeholder=lambda: [("ansibrightblack", status())],
            interrupt_exception=DismissedError,
            erase_when_done=True,
            enable_suspend=True,
            output=output,
        )
        self._session.default_buffer.on_text_changed += self._note_typing
        self._typed_at = 0.0
        self._draft = Document()
        self._keyboard = anyio.Lock()
        self._reading: anyio.CancelScope | None = None

    async def read(self) -> str | None:
        """None after Ctrl-D. Raises DismissedError after Ctrl-C. If it is cancelled, the draft stays."""
        while True:
            async with self._keyboard:
                with anyio.CancelScope() as self._reading:
                    draft, self._draft = self._draft, Document()
                    try:
                        return await self._session.prompt_async(
                            default=draft, handle_sigint=False, set_exception_handler=False
                        )
                    except EOFError:
                        return None
                    except anyio.get_cancelled_exc_class():
                        self._draft = self._session.default_buffer.document
                        raise
                    finally:
                        self._reading = None

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """The keyboard, for another question. It waits for a pause in typing, and the draft comes back."""
        while self._reading and self._session.default_buffer.text:
            if (left := self._typed_at + TYPING_PAUSE_SECONDS - time.monotonic()) <= 0:
                break
            await anyio.sleep(left)
        while self._keyboard.locked():
            if self._reading and self._session.app.is_running and not self._session.app.is_done:
                self._reading.cancel()
                break
            await anyio.sleep(0.02)
        async with self._keyboard:
            yield

    def clear(self) -> None:
        """Take the line off the screen, so that text can be printed. It is drawn again below that."""
        if self._session.app.is_running:
            self._session.app.renderer.erase()
            self.redraw()

    def redraw(self) -> None:
        self._session.app.invalidate()

    async def confirm(self, question: str, *, at_end_of_input: bool = False) -> bool:
        session = PromptSession[str](f"{question} [y/N] ", interrupt_exception=DismissedError)
        try:
            answer = await session.prompt_async(handle_sigint=False, set_exception_handler=False)
        except DismissedError:
            return False
        except EOFError:
            return at_end_of_input
        return answer.strip().lower() in ("y", "yes")

    def _note_typing(self, _: object) -> None:
        self._typed_at = time.monotonic()


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def break_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys
