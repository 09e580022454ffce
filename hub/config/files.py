"""Reading the files that users bring, and replacing files without ever leaving half of one."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from hub.config.paths import expanded
from schemas.errors import HubError
from schemas.text import decode


def read_user_file(path: Path, *, what: str, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with LF line endings. `what` names it in errors."""
    try:
        with expanded(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise HubError(
            f"Cannot read the {what} {path}: {error.strerror}.",
            recovery="Check the path and its permissions.",
        ) from None
    if len(data) > limit:
        raise HubError(f"The {what} {path} is over {limit:,} bytes.", recovery="Use a smaller file.")
    return decode(data).replace("\r\n", "\n")


def write_output(path: Path, text: str) -> None:
    """Write the file that the user named with -o."""
    path = expanded(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_text(text, encoding="utf-8")
        else:
            write_atomically(path, text)
    except OSError as error:
        recovery = "Give -o a file in a folder that you can write to."
        raise HubError(f"Cannot write {path}: {error.strerror}.", recovery=recovery) from None


def write_atomically(path: Path, data: str | bytes, *, new_mode: int = 0o600) -> None:
    """Replace `path`, or the file that it links to, whole or not at all. An existing mode is kept."""
    path = path.resolve()
    temporary = path.with_name(f".{path.name[:64]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, new_mode)) as file:
            if path.exists():
                temporary.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:  # a full disk names no file, and the temporary one means nothing to the user
        error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()
