"""The line editor: history, several lines, and completion of commands."""

import re
from collections.abc import Callable, Sequence

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from briefs.redact import redact
from hub.config.paths import private_dir
from hub.config.secrets import mask_environment_secrets
from schemas.text import well_formed


class _DismissedError(Exception):
    """Ctrl-C at a prompt. A KeyboardInterrupt would stop the event loop."""


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        super().store_string(redact(mask_environment_secrets(well_formed(string))))


class Editor:
    def __init__(self, commands: Sequence[str], status: Callable[[], str]) -> None:
        path = private_dir() / "chat-history"
        path.touch(mode=0o600)
        self._session = PromptSession[str](
            [("bold", "> ")],
            history=_History(path),
            multiline=True,
            prompt_continuation="  ",
            key_bindings=_keys(),
            completer=WordCompleter(list(commands), pattern=re.compile(r"\S+")),
            complete_while_typing=False,
            reserve_space_for_menu=0,
            placeholder=lambda: [("ansibrightblack", status())],
            interrupt_exception=_DismissedError,
        )

    async def read(self) -> str | None:
        """Empty after Ctrl-C, and None after Ctrl-D."""
        try:
            return await self._session.prompt_async(handle_sigint=False, set_exception_handler=False)
        except _DismissedError:
            return ""
        except EOFError:
            return None

    async def confirm(self, question: str) -> bool:
        session = PromptSession[str](f"{question} [y/N] ", interrupt_exception=_DismissedError)
        try:
            answer = await session.prompt_async(handle_sigint=False, set_exception_handler=False)
        except (_DismissedError, EOFError):
            return False
        return answer.strip().lower() in ("y", "yes")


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
