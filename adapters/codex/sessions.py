"""Where Codex keeps its sessions. A thread that was forked or undone goes on in a further file."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from adapters.codex.native import home_folder
from adapters.codex.records import RolloutParser, line_type
from adapters.reading.listing import (
    children,
    file_end,
    last_time,
    refuse_unknown_files,
    stored_file,
    summary_of,
)
from adapters.reading.session_files import first_records, read_records
from adapters.shapes import Json, as_dict, as_int, as_text
from adapters.stored import StoredSession
from schemas.transcript import SessionSummary, Transcript, is_prompt

_NAME = re.compile(r"rollout-.*?([0-9a-f-]{36})(?:_([0-9a-f-]{36}))?\.jsonl(?:\.zst)?")
_FOLDERS = ("sessions", "archived_sessions")
_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_MOST_FILES = 500


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    home = home_folder(env)
    newest: dict[str, tuple[str, os.DirEntry[str]]] = {}
    sessions, others = [], list[os.DirEntry[str]]()
    for folder in _FOLDERS:
        for thread, segment, entry in _rollouts(str(home / folder), others):
            if thread not in newest or segment > newest[thread][0]:  # segment ids start with their time
                newest[thread] = segment, entry
    titles = _titles(home)
    for thread, (_, entry) in newest.items():
        if found := stored_file(entry, thread):
            found.title = titles.get(thread)
            found.file = None  # its earlier turns may be in another file
            sessions.append(found)
    yield from sessions
    refuse_unknown_files(others, sessions)


def summarise(session: StoredSession) -> SessionSummary | None:
    rollout = RolloutParser()
    entries = rollout.builder.entries
    for record in _records(Path(session.place), rollout, lambda file: first_records(file, _is_bulky)):
        rollout.add(record)
        if entries and (
            entries[-1].author == "model" or (rollout.has_prompt_events and is_prompt(entries[-1]))
        ):
            break
    if all(entry.author == "harness" for entry in entries):
        return None
    transcript = rollout.finish()
    transcript.id = session.id
    return summary_of(transcript, session, last_time(file_end(session.place, 16_384)))


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    transcript = read_file(Path(session.place), whole=whole)
    transcript.id, transcript.title = session.id, session.title or transcript.title
    return transcript


def recognises(record: Json) -> bool:
    if "payload" in record:
        return record.get("type") in _LINE_TYPES
    return "record_type" in record or {"id", "timestamp", "instructions"} <= record.keys()


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    rollout = RolloutParser()
    in_file = partial(read_records, builder=rollout.builder, whole=whole, skippable=rollout.skippable)
    for record in _records(path, rollout, in_file):
        rollout.add(record)
    return rollout.finish()


def _is_bulky(line: bytes) -> bool:
    kind = line_type(line)
    return kind in ("session_meta", "world_state", "turn_context") or b'"role":"developer"' in line[:300]


def _records(path: Path, rollout: RolloutParser, in_file: Callable[[Path], Iterator[Json]]) -> Iterator[Json]:
    for file, end in _history(path, rollout):
        for record in in_file(file):
            if end is not None and (as_int(record.get("ordinal")) or 0) >= end:
                break
            yield record


def _history(path: Path, rollout: RolloutParser) -> list[tuple[Path, int | None]]:
    """The thread's files, oldest first, each with the ordinal at which it stops counting."""
    meta = _meta(path)
    rollout.begin(meta)
    files: list[tuple[Path, int | None]] = [(path, None)]
    known: dict[str, Path] | None = None
    while (base := as_dict(meta.get("history_base"))) and not rollout.builder.transcript.is_subagent:
        known = _neighbours(path) if known is None else known
        earlier = known.pop(as_text(base.get("thread_id")), None)
        if earlier is None or earlier == path or len(files) >= _MOST_FILES:
            rollout.builder.warn(
                "Earlier turns are missing: the session goes on from a file that is not there."
            )
            break
        ends = (as_int(base.get("end_ordinal_exclusive")), files[0][1])
        files.insert(0, (earlier, min((end for end in ends if end is not None), default=None)))
        meta = _meta(earlier)
    return files


def _meta(path: Path) -> Json:
    for record in islice(first_records(path), 3):
        if record.get("type") == "session_meta":
            return as_dict(record.get("payload"))
        if "instructions" in record:
            return record
    return {}


def _neighbours(path: Path) -> dict[str, Path]:
    """The rollouts of the Codex home that holds this file, or else of its folder, by their last id."""
    path = path.absolute()
    home = next((folder.parent for folder in path.parents[:4] if folder.name in _FOLDERS), None)
    places = [(home / folder, 3) for folder in _FOLDERS] if home else [(path.parent, 0)]
    return {
        segment or thread: Path(entry.path)
        for folder, depth in places
        for thread, segment, entry in _rollouts(str(folder), [], depth)
    }


def _rollouts(
    folder: str, others: list[os.DirEntry[str]], depth: int = 3
) -> Iterator[tuple[str, str, os.DirEntry[str]]]:
    for entry in children(folder):
        if named := _NAME.fullmatch(entry.name):
            yield named[1], named[2] or "", entry
            continue
        others.append(entry)
        if depth:
            yield from _rollouts(entry.path, others, depth - 1)


def _titles(home: Path) -> dict[str, str]:
    with suppress(OSError):
        records = first_records(home / "session_index.jsonl")
        names = {as_text(record.get("id")): as_text(record.get("thread_name")) for record in records}
        # Codex names a thread by its first words, and those of a brief say nothing.
        return {
            thread: name
            for thread, name in names.items()
            if not name.startswith(("source: aahub ", "Handoff: "))
        }
    return {}
