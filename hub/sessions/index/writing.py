"""Reading a changed session into the index. Of one that only grew, only the end is redacted and added."""

import sqlite3
from collections.abc import Callable
from zlib import crc32

from hub.failures import explain
from hub.sessions.authorship import relabel
from hub.sessions.index.bundles import (
    BUNDLE_SIZE,
    Passage,
    add_bundle,
    delete_bundle,
    first_rowid,
    pack,
    rowids_of,
)
from hub.sessions.index.database import Index
from hub.sessions.index.edits import files_of
from hub.sessions.index.passages import passages_of
from hub.sessions.listing import Found
from hub.sessions.redaction import redact_texts
from schemas.errors import HubError
from schemas.transcript import Transcript


def write_session(index: Index, number: int, found: Found, warn: Callable[[str], None]) -> bool:
    """False if it should be tried again even though it has not changed."""
    try:
        transcript = _read(found)
    except (OSError, ValueError, HubError, sqlite3.Error) as error:
        reason = error if isinstance(error, ValueError) else explain(error).message
        warn(f"Could not index the session {found.summary.agent}:{found.summary.id}: {reason}")
        return isinstance(error, ValueError | HubError)
    _write_passages(index, number, passages_of(transcript))
    files = files_of(transcript)
    index.execute("DELETE FROM files WHERE session = ?", [number])
    index.executemany(
        "REPLACE INTO files VALUES (?, ?, ?)",
        [
            (number, path, pack(changes) if changes else None)
            for path, changes in zip(redact_texts(list(files)), files.values(), strict=True)
        ],
    )
    return True


def _read(found: Found) -> Transcript:
    try:
        transcript = found.reader.read(found.stored, whole=True)
    except HubError:  # too large to hold at once
        transcript = found.reader.read(found.stored)
    transcript.id = transcript.id or found.summary.id
    transcript.cwd = transcript.cwd or found.summary.cwd
    return relabel(transcript)


def _write_passages(index: Index, number: int, passages: list[Passage]) -> None:
    query = "SELECT first, digest FROM bundles WHERE first BETWEEN ? AND ?"
    stored = set(index.execute(query, rowids_of(number)))
    bundles = {}
    for place in range(0, len(passages), BUNDLE_SIZE):
        bundle = passages[place : place + BUNDLE_SIZE]
        digest = crc32("\0".join(map("%s %s %s %s".__mod__, bundle)).encode(errors="replace"))
        bundles[first_rowid(number, place), digest] = bundle
    for first, _ in sorted(stored - bundles.keys()):
        delete_bundle(index, first)
    for (first, digest), bundle in bundles.items():
        if (first, digest) not in stored:
            texts = redact_texts([passage.text for passage in bundle])
            redacted = [Passage(*passage[:3], text) for passage, text in zip(bundle, texts, strict=True)]
            add_bundle(index, first, digest, redacted)
