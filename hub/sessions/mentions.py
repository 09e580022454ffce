"""`sessions --search`: whether a phrase was said in a session, told without the index."""

import re
from collections.abc import Callable
from pathlib import Path

from adapters.stored import SessionReader, StoredSession
from schemas.errors import HubError
from schemas.text import encoding_of
from schemas.transcript import SessionSummary

_CHUNK = 1 << 20


def mentions(
    reader: SessionReader,
    stored: StoredSession,
    summary: SessionSummary,
    phrase: str,
    warn: Callable[[str], None],
) -> bool:
    """Look in the id, the title, the prompts and the replies, ignoring letter case and line breaks."""
    wanted = _folded(phrase)
    if summary.id.lower().startswith(wanted) or wanted in _folded(summary.title or ""):
        return True
    try:
        if stored.file and not _may_hold(stored.file, phrase):
            return False
        entries = reader.read(stored, whole=True).entries
    except (OSError, ValueError, HubError) as error:
        warn(f"Could not search the session {summary.ref}: {error}")
        return False
    return any(wanted in _folded(entry.text) for entry in entries if entry.author not in ("harness", "tool"))


def _folded(text: str) -> str:
    return " ".join(text.lower().split())


def _may_hold(file: str, phrase: str) -> bool:
    """Rule a file out unparsed, by the longest piece of the phrase that JSON stores as it is."""
    piece = max(re.findall("[A-Za-z0-9_]+", phrase), key=len, default="").lower().encode()
    with Path(file).open("rb") as stream:
        if not piece or encoding_of(stream.peek(4)[:4]) != "utf-8-sig":
            return True
        carried = b""
        while chunk := stream.read(_CHUNK):
            if piece in (carried + chunk).lower():
                return True
            carried = chunk[-len(piece) :]
    return False
