"""Where pi keeps its sessions: one JSONL file each, in a folder for each project."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from adapters.pi.folders import agent_folder, project_settings, session_folder, user_settings
from adapters.pi.records import RecordParser
from adapters.reading.builder import is_request
from adapters.reading.listing import (
    children,
    file_end,
    has_conversation,
    last_time,
    refuse_unknown_files,
    stored_file,
    summary_of,
)
from adapters.reading.session_files import first_records, read_records
from adapters.shapes import Json, as_text
from adapters.stored import StoredSession
from schemas.transcript import SessionSummary, Transcript

_FILE_NAME = re.compile(r"\d{4}-[\dTZ-]+_(.+)\.jsonl")


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    places, settings = [Path(it.path) for it in children(agent_folder(env) / "sessions")], user_settings(env)
    for cwd in folders or [agent_folder(env)]:
        places += [session_folder(env, cwd, each) for each in (settings, project_settings(cwd))]
    sessions, others = [], []
    for entry in (entry for place in dict.fromkeys(places) for entry in children(place)):
        if not (named := _FILE_NAME.fullmatch(entry.name)):
            others.append(entry)
        elif found := stored_file(entry, named[1]):
            sessions.append(found)
    yield from sessions
    refuse_unknown_files(others, sessions)


def stored(session_id: str, env: Mapping[str, str], cwd: Path) -> StoredSession | None:
    """With its `cwd`."""
    try:
        session = next(each for each in find(env, [cwd]) if each.id == session_id)
        session.cwd = as_text(next(first_records(session.place)).get("cwd"))
    except (StopIteration, OSError):
        return None
    return session


def summarise(session: StoredSession) -> SessionSummary | None:
    parser = RecordParser(Path(session.place))
    entries = parser.builder.entries

    def skippable(line: bytes) -> bool:  # a name can be given at any point, and is stored once
        return b'"session_info"' not in line[:200] and any(map(is_request, entries[-3:]))

    for record in first_records(session.place, skippable):
        parser.add(record)
    if not has_conversation(entries):
        return None
    transcript = parser.builder.finish()
    transcript.id = session.id
    return summary_of(transcript, session, last_time(file_end(session.place)))


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    transcript = read_file(Path(session.place), whole=whole)
    transcript.id = session.id
    return transcript


def recognises(record: Json) -> bool:
    return record.get("type") == "session" and {"id", "cwd", "timestamp"} <= record.keys()


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    parser = RecordParser(path)
    for record in read_records(path, parser.builder, whole=whole):
        parser.add(record)
    return parser.finish()
