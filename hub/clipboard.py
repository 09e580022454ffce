"""Copying text: to the clipboard, else through the terminal, else into a file."""

import base64
import os
import sys
from collections.abc import Callable

from hub.config.files import write_atomically
from hub.config.paths import private_dir

_OSC52_LIMIT = 100_000  # most terminals drop a longer sequence


def copy_text(text: str, *, name: str, send_to_terminal: Callable[[str], None] | None = None) -> str:
    """Returns a sentence that says where the text went. `name` is the file's name, if it comes to that.

    A program that holds the terminal gives its own `send_to_terminal`.
    """
    if _to_clipboard(text):
        return "Copied to the clipboard."
    file = private_dir("copied") / (name if "." in name else f"{name}.md")
    write_atomically(file, text)
    if _to_terminal(text, send_to_terminal):  # which confirms nothing, hence the file too
        return f"Sent to the terminal's clipboard (OSC 52). If it does not paste, it is also in {file}"
    return f"No clipboard is available, so it was saved to the file {file}"


def _to_clipboard(text: str) -> bool:
    import pyperclip

    if os.environ.get("SSH_CONNECTION") and not os.environ.get("DISPLAY"):
        return False  # it would be the remote machine's clipboard
    try:
        pyperclip.copy(text)
        return pyperclip.paste().split() == text.split()  # xclip fails silently without a display
    except (pyperclip.PyperclipException, OSError, UnicodeError):
        return False


def _to_terminal(text: str, send: Callable[[str], None] | None) -> bool:
    payload = base64.b64encode(text.encode()).decode()
    terminal = next((stream for stream in (sys.stderr, sys.stdout) if stream.isatty()), None)
    if terminal is None or os.environ.get("TERM") in ("dumb", "linux") or len(payload) > _OSC52_LIMIT:
        return False
    if send:
        send(text)
    else:
        print(f"\x1b]52;c;{payload}\x07", end="", file=terminal, flush=True)
    return True
