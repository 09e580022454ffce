"""Looking into a CLI's own files. A file that is missing, unreadable or damaged is just no evidence."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from adapters.host.folders import folders_to_top
from schemas.codec import parse_json, without_comments
from schemas.text import decode

SIZE_LIMIT = 16 * 2**20
TAIL_BYTES = 512 * 1024
_ASSIGNMENT = re.compile(
    r"""^[^\S\n]*+(?:export\s++)?([\w.-]++)(?:\s*+=|:\s)[ \t]*+(?:"([^"]*+)"|'([^']*+)'|([^#\r\n]*+))""",
    re.MULTILINE,
)


def size_of(path: Path) -> int:
    """0 for anything but a regular file: reading a pipe would never end."""
    try:
        return path.stat().st_size if path.is_file() else 0
    except (OSError, ValueError):
        return 0


def read_text(path: Path) -> str:
    with suppress(OSError):
        if 0 < size_of(path) <= SIZE_LIMIT:
            return decode(path.read_bytes())
    return ""


def read_inside(path: Path, root: Path, limit: int = SIZE_LIMIT) -> bytes:
    """The start of a project's file. Nothing if a link leads out of `root`, which must be resolved."""
    with suppress(OSError, RuntimeError, ValueError):
        if path.is_file() and path.resolve().is_relative_to(root):
            with path.open("rb") as file:
                return file.read(limit)
    return b""


def project_texts(cwd: Path, names: Sequence[str], limit: int = SIZE_LIMIT) -> dict[Path, str]:
    """The files of these names that hold something, from the top of the repository down to `cwd`."""
    folders = folders_to_top(cwd)
    files = [place / name for place in reversed(folders) for name in names]
    return {path: text for path in files if (text := decode(read_inside(path, folders[-1].resolve(), limit)))}


def read_json(path: Path) -> dict[str, Any]:
    return json_object(read_text(path))


def json_object(text: str) -> dict[str, Any]:
    """An object in JSON that may hold comments and trailing commas, else an empty one."""
    if not text:
        return {}
    try:
        value = parse_json(text)
    except ValueError:
        try:
            value = parse_json(without_comments(text))
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def table_at(data: Any, *names: str) -> dict[str, Any]:
    for name in names:
        data = data.get(name) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def is_on(env: Mapping[str, Any], name: str) -> bool:
    return str(env.get(name, "")).lower() in ("1", "true", "yes", "on")


def newest_files(folders: Iterable[Path], count: int) -> list[Path]:
    """The most recently written `.jsonl` files directly in these folders."""
    found = []
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    if entry.name.endswith(".jsonl") and entry.is_file():
                        found.append((entry.stat().st_mtime, entry.path))
    return [Path(path) for _, path in sorted(found, reverse=True)[:count]]


def last_records(path: Path, *marks: bytes) -> Iterator[dict[str, Any]]:
    """The records near the end of a JSONL file that hold one of `marks`, the last one first."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, size_of(path) - TAIL_BYTES))
            tail = file.read(TAIL_BYTES)
    except OSError:
        return
    for line in reversed(tail.split(b"\n")):
        if any(mark in line for mark in marks):
            with suppress(ValueError):
                if isinstance(record := parse_json(line), dict):
                    yield record


def read_dotenv(path: Path) -> dict[str, str]:
    text = read_text(path).replace("\r", "\n").replace("\0", "")
    return {name: "".join(value).strip() for name, *value in _ASSIGNMENT.findall(text)}
