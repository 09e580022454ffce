"""Reading a changed session into the index. Of one that only grew, only the end is redacted and added.

`read_job` does the slow part and never touches the index, so another process can run it.
"""

import sqlite3
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple
from zlib import crc32

from adapters.stored import SessionReader, StoredSession
from briefs.shell import read_command
from hub.failures import explain
from hub.sessions.found import Found
from hub.sessions.index.bundles import (
    BUNDLE_SIZE,
    Bundle,
    Passage,
    add_bundle,
    bundle_of,
    delete_bundle,
    first_rowid,
    pack,
    rowids_of,
)
from hub.sessions.index.database import Index
from hub.sessions.index.edits import files_of
from hub.sessions.index.passages import passages_of
from hub.sessions.redaction import redact_texts
from schemas.errors import HubError
from schemas.transcript import SessionSummary

BundleKey = tuple[int, int]
"""Its first rowid, and a digest of its passages."""


class Job(NamedTuple):
    number: int
    reader: str | SessionReader
    """A module goes to a worker by its name."""
    stored: StoredSession
    summary: SessionSummary
    indexed: set[BundleKey]


class Reading(NamedTuple):
    bundles: dict[BundleKey, Bundle | None]
    """None for one that is indexed already."""
    files: list[tuple[str, bytes | None]]


class Unreadable(NamedTuple):
    reason: str
    may_pass: bool


def job_for(index: Index, number: int, found: Found) -> Job:
    query = "SELECT first, digest FROM bundles WHERE first BETWEEN ? AND ?"
    reader = found.reader.__name__ if isinstance(found.reader, ModuleType) else found.reader
    return Job(number, reader, found.stored, found.summary, set(index.execute(query, rowids_of(number))))


def read_job(job: Job) -> Reading | Unreadable:
    try:
        reader = import_module(job.reader) if isinstance(job.reader, str) else job.reader
        transcript = Found(reader, job.stored, job.summary).read_all()
    except (OSError, ValueError, HubError, sqlite3.Error) as error:
        reason = str(error) if isinstance(error, ValueError) else explain(error).message
        return Unreadable(reason, may_pass=not isinstance(error, ValueError | HubError))
    files = files_of(transcript)
    read_command.cache_clear()  # the next session has other commands, and these hold whole scripts
    changes = [pack(each) if each else None for each in files.values()]
    paths = redact_texts(list(files))
    return Reading(_bundles(job, passages_of(transcript)), list(zip(paths, changes, strict=True)))


def write_reading(index: Index, job: Job, reading: Reading | Unreadable, warn: Callable[[str], None]) -> bool:
    """False if it should be tried again even though it has not changed."""
    if isinstance(reading, Unreadable):
        warn(f"Could not index the session {job.summary.ref}: {reading.reason}")
        return not reading.may_pass
    for first, _ in sorted(job.indexed - reading.bundles.keys()):
        delete_bundle(index, first)
    for key, bundle in reading.bundles.items():
        if bundle:
            add_bundle(index, *key, bundle)
    index.execute("DELETE FROM files WHERE session = ?", [job.number])
    index.executemany("REPLACE INTO files VALUES (?, ?, ?)", [(job.number, *file) for file in reading.files])
    return True


def _bundles(job: Job, passages: list[Passage]) -> dict[BundleKey, Bundle | None]:
    bundles = {}
    for place in range(0, len(passages), BUNDLE_SIZE):
        some, first = passages[place : place + BUNDLE_SIZE], first_rowid(job.number, place)
        key = first, crc32("\0".join(map("%s %s %s %s".__mod__, some)).encode(errors="replace"))
        bundles[key] = None if key in job.indexed else bundle_of(first, _redacted(some))
    return bundles


def _redacted(passages: list[Passage]) -> list[Passage]:
    texts = redact_texts([passage.text for passage in passages])
    return [Passage(*passage[:3], text) for passage, text in zip(passages, texts, strict=True)]
