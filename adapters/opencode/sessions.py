"""Where OpenCode keeps its sessions: in SQLite, before that in a tree of JSON files, or in an export."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from adapters.opencode import tables
from adapters.opencode.database import databases, query
from adapters.opencode.messages import Message, MessageParser, not_undone, title_of
from adapters.opencode.native import data_folder
from adapters.opencode.templates import load_templates
from adapters.opencode.v2.messages import in_first_shape
from adapters.reading.builder import TranscriptBuilder
from adapters.reading.listing import children, stored_file, summary_of
from adapters.reading.session_files import (
    load_document,
    load_optional,
    size_to_skim,
    skimmed,
)
from adapters.shapes import Json, as_dict, as_int, as_text, as_time, dicts
from adapters.stored import StoredSession, UnknownStoreError
from schemas.transcript import SessionSummary, Transcript


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    data = data_folder(env)
    seen = set()
    for database in databases(env):
        for session in query(database, tables.sessions):
            if session["id"] not in seen:
                seen.add(session["id"])
                yield _stored_row(database, session)
    for project in children(data / "storage" / "session"):
        for entry in children(project.path):
            session_id = entry.name.removesuffix(".json")
            if session_id not in seen and (found := stored_file(entry, session_id)):
                found.file = None
                yield found
    for database in databases(env):
        if unknown := query(database, tables.unknown_tables):
            raise UnknownStoreError(f"tables such as {unknown[0]} in {database.name}")


def summarise(session: StoredSession) -> SessionSummary | None:
    transcript = _read(session, whole=True, limit=8)
    updated_at = as_time(session.modified, in_seconds=True) if not session.place.endswith(".json") else None
    return (
        summary_of(transcript, session, updated_at or transcript.updated_at) if transcript.entries else None
    )


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    return _read(session, whole=whole, limit=None)


def recognises(record: Json) -> bool:
    return isinstance(record.get("info"), dict) and isinstance(record.get("messages"), list)


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    export = as_dict(load_document(path))
    info = as_dict(export.get("info"))
    info = as_dict(info.get("location")) | info  # where version 2 has the directory
    parser = MessageParser(info)
    items = skimmed(dicts(export.get("messages")), parser.builder, size_to_skim(path, whole=whole))
    return parser.read(not_undone((message for item in items for message in _exported(item, info)), info))


def _exported(item: Json, session: Json) -> Iterable[Message]:
    if "type" in item:
        return in_first_shape(item, session)
    return [(as_dict(item.get("info")), dicts(item.get("parts")))]


def _read(session: StoredSession, *, whole: bool, limit: int | None) -> Transcript:
    place = Path(session.place.removesuffix(f"#{session.id}"))

    def start(info: Json) -> MessageParser:
        return MessageParser(info, None if limit else load_templates(as_text(info.get("directory"))))

    def from_database(connection: sqlite3.Connection) -> Transcript:
        info = next(iter(tables.sessions(connection, session.id)), {})
        parser = start(info)
        return parser.read(islice(tables.messages(connection, info, parser.builder, whole), limit))

    if place.suffix != ".json":
        return query(place, from_database)
    info = as_dict(load_document(place))
    parser = start(info)
    transcript = parser.read(
        islice(not_undone(_tree(place.parents[2], session.id, parser.builder), info), limit)
    )
    transcript.updated_at = as_time(as_dict(info.get("time")).get("updated")) or transcript.updated_at
    return transcript


def _stored_row(database: Path, session: Json) -> StoredSession:
    updated_at = as_time(session["time"]["updated"]) or datetime.fromtimestamp(0, UTC)
    found = StoredSession(
        id=session["id"],
        place=f"{database}#{session['id']}",
        stamp=updated_at.isoformat(),
        modified=updated_at.timestamp(),
    )
    if title := title_of(session):  # without one, its first prompt has to be read
        found.summary = SessionSummary(
            agent="opencode",
            id=found.id,
            title=title,
            cwd=as_text(session["directory"]) or None,
            updated_at=updated_at,
            is_subagent=bool(session["parentID"]),
            parent_id=as_text(session["parentID"]) or None,
        )
    return found


def _tree(storage: Path, session_id: str, builder: TranscriptBuilder) -> Iterator[Message]:
    def load(folder: Path) -> list[Json]:
        files = [entry for entry in children(folder) if entry.name.endswith(".json")]
        return tables.intact(
            [(file.name[:-5], as_dict(load_optional(Path(file.path)))) for file in files], builder
        )

    messages = load(storage / "message" / session_id)
    for info in sorted(messages, key=lambda info: as_int(as_dict(info.get("time")).get("created")) or 0):
        yield info, load(storage / "part" / info["id"])
