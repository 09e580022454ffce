"""How the file system spells a path. A Mac's ignores letter case, and how an accent is encoded."""

import os
import unicodedata
from functools import lru_cache
from pathlib import Path


def fold(name: str) -> str:
    """The same for all spellings that some file system takes for one name."""
    return unicodedata.normalize("NFC", name).casefold()


def on_disk(path: str | os.PathLike[str]) -> Path:
    """With links followed and as stored, so that two ways to one file compare equal."""
    real = Path(os.path.realpath(path))
    return Path(real.anchor, stored_name(real.anchor, "/".join(real.parts[1:])))


def stored_name(folder: str | Path, name: str) -> str:
    """A path from `folder`, with each part that exists as its own folder lists it."""
    parent, parts = str(folder).rstrip("/"), []
    for part in name.split("/"):
        # Most systems know no other spelling, which spares the listing.
        if not part.isascii() or os.path.lexists(f"{parent}/{part.swapcase()}"):
            part = _listed(parent, part)
        parts.append(part)
        parent += f"/{part}"
    return "/".join(parts)


def _listed(folder: str, name: str) -> str:
    try:
        os.lstat(f"{folder}/{name}")
        spellings = _listing(f"{folder}/", os.stat(f"{folder}/").st_mtime_ns).get(fold(name), [])  # noqa: PTH116
    except (OSError, ValueError):
        return name
    return spellings[0] if len(spellings) == 1 else name


@lru_cache(maxsize=256)
def _listing(folder: str, _changed_at: int) -> dict[str, list[str]]:
    listing: dict[str, list[str]] = {}
    for name in os.listdir(folder):  # noqa: PTH208
        listing.setdefault(fold(name), []).append(name)
    return listing
