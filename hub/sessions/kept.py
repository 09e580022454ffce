"""The records that aahub keeps of sessions, read like an agent's own, and the marks of forgotten ones.

A record is a private gzip file of three JSON lines: a SessionSummary, the size below which the session's file
may have lost its start, and the redacted Transcript.
"""

import os
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote, unquote

from adapters.reading.listing import children, stored_file
from adapters.stored import StoredSession
from hub.config.paths import data_dir, private_dir
from schemas.codec import from_json, to_json
from schemas.transcript import Entry, SessionSummary, Transcript, number_turns

_SUFFIX = ".kept.gz"
_NOTE = "Only aahub's redacted record is left, with tool output cut short."


class KeptSessions:
    """One agent's records."""

    def __init__(self, agent: str) -> None:
        self._agent = agent

    def find(self, env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
        for entry in children(kept_dir() / _file_name(self._agent)):
            session_id = unquote(entry.name.removesuffix(_SUFFIX))
            if entry.name.endswith(_SUFFIX) and (found := stored_file(entry, session_id)):
                found.file = None  # packed, so its bytes rule nothing out
                yield found

    def besides(self, stored: Sequence[StoredSession]) -> list[StoredSession]:
        """Those that the agent no longer has. It may know its own only by the start of their ids."""
        starts = {session.id for session in stored if session.id}
        lengths = {*map(len, starts)}
        return [each for each in self.find({}, []) if not any(each.id[:end] in starts for end in lengths)]

    def summarise(self, session: StoredSession) -> SessionSummary:
        return from_json(SessionSummary, _lines(session.place, 1)[-1])

    def read(self, session: StoredSession, *, whole: bool = False) -> Transcript:
        transcript = from_json(Transcript, _lines(session.place, 3)[-1])
        transcript.is_kept = True
        transcript.warnings.append(_NOTE)
        return transcript


def kept_dir() -> Path:
    return data_dir() / "kept"


def record_path(agent: str, session_id: str) -> Path:
    return kept_dir() / _file_name(agent) / (_file_name(session_id) + _SUFFIX)


def write_record(summary: SessionSummary, transcript: Transcript, size: int) -> None:
    """`size` is that of the session's file, or 0."""
    import gzip

    from hub.config.files import write_atomically

    private_dir("kept", _file_name(summary.agent))
    path = record_path(summary.agent, summary.id)
    if size and (start := _lost_start(path, transcript, size)):
        transcript.entries, size = number_turns(start + transcript.entries), sys.maxsize
    lines = f"{to_json(summary)}\n{size}\n{to_json(transcript)}\n".encode()
    write_atomically(path, gzip.compress(lines, compresslevel=6))


def _lost_start(path: Path, transcript: Transcript, size: int) -> list[Entry]:
    """A CLI that still had a deleted session open starts its file anew. A rewind only adds to the file."""
    begins = next((entry.at for entry in transcript.entries if entry.at), None)
    with suppress(OSError, ValueError):
        if begins and size < int(_lines(str(path), 2)[-1]):
            entries = from_json(Transcript, _lines(str(path), 3)[-1]).entries
            start = list(takewhile(lambda entry: entry.at is None or entry.at < begins, entries))
            return start if any(entry.at for entry in start) else []
    return []


def remove_unfinished() -> None:
    """What a killed run left of a record."""
    for unfinished in kept_dir().glob("*/.*.tmp"):
        unfinished.unlink(missing_ok=True)


def remove_record(agent: str, session_id: str) -> bool:
    """False if there was none."""
    path = record_path(agent, session_id)
    for unfinished in path.parent.glob(f".{path.name[:64]}.*.tmp"):
        unfinished.unlink(missing_ok=True)
    existed = path.exists()
    path.unlink(missing_ok=True)
    return existed


def forgotten_path(cli: str, session_id: str) -> Path:
    """An empty file. The same session in another account of the CLI is forgotten too."""
    return data_dir() / "forgotten" / _file_name(cli) / _file_name(session_id)


def mark_forgotten(cli: str, session_id: str) -> None:
    private_dir("forgotten", _file_name(cli))
    forgotten_path(cli, session_id).touch(mode=0o600)


def forgotten_ids(cli: str) -> set[str]:
    return {unquote(entry.name) for entry in children(data_dir() / "forgotten" / _file_name(cli))}


def _file_name(name: str) -> str:
    """An id comes from a foreign file, and may hold `/` or be `..`."""
    return quote(os.fsencode(name), safe="").replace(".", "%2E")


def _lines(path: str, count: int) -> list[bytes]:
    import gzip

    try:
        with gzip.open(path) as file:
            return [file.readline() for _ in range(count)]
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(f"its record {path} is damaged") from None
