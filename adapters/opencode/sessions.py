"""Where OpenCode keeps its sessions: in SQLite, before that in a tree of JSON files, or in an export."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from adapters.opencode.database import query
from adapters.opencode.messages import Message, MessageParser, title_of
from adapters.opencode.native import data_folder
from adapters.opencode.templates import load_templates
from adapters.reading.builder import TranscriptBuilder
from adapters.reading.listing import children, stored_file, summary_of
from adapters.reading.session_files import (
    DETAILED_MESSAGES,
    load_document,
    load_optional,
    size_to_skim,
    skimmed,
)
from adapters.shapes import Json, as_dict, as_int, as_object, as_text, as_time, dicts
from adapters.stored import StoredSession
from schemas.transcript import SessionSummary, Transcript

SKIM_ABOVE_MESSAGES = 5_000

_COLUMNS = ("id", "parent_id", "directory", "title", "version", "revert", "time_updated")


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    data = data_folder(env)
    named = env.get("OPENCODE_DB")
    databases = [data / named] if named else sorted(data.glob("opencode*.db"), reverse=True)
    seen = set()
    for database in filter(Path.is_file, databases):
        for session in query(database, _sessions):
            if session["id"] not in seen:
                seen.add(session["id"])
                yield _stored_row(database, session)
    for project in children(data / "storage" / "session"):
        for entry in children(project.path):
            session_id = entry.name.removesuffix(".json")
            if session_id not in seen and (found := stored_file(entry, session_id)):
                found.file = None
                yield found


def summarise(session: StoredSession) -> SessionSummary | None:
    transcript = _read(session, whole=True, limit=4)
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
    parser = MessageParser(as_dict(export.get("info")))
    items = skimmed(dicts(export.get("messages")), parser.builder, size_to_skim(path, whole=whole))
    return parser.read((as_dict(item.get("info")), dicts(item.get("parts"))) for item in items)


def _read(session: StoredSession, *, whole: bool, limit: int | None) -> Transcript:
    place = Path(session.place.removesuffix(f"#{session.id}"))

    def start(info: Json) -> MessageParser:
        return MessageParser(info, None if limit else load_templates(as_text(info.get("directory"))))

    def from_database(connection: sqlite3.Connection) -> Transcript:
        parser = start(next(iter(_sessions(connection, session.id)), {}))
        return parser.read(islice(_rows(connection, session.id, parser.builder, whole), limit))

    if place.suffix != ".json":
        return query(place, from_database)
    info = as_dict(load_document(place))
    parser = start(info)
    transcript = parser.read(islice(_tree(place.parents[2], session.id, parser.builder), limit))
    transcript.updated_at = as_time(as_dict(info.get("time")).get("updated")) or transcript.updated_at
    return transcript


def _sessions(connection: sqlite3.Connection, session_id: str | None = None) -> list[Json]:
    """Sessions that have a message, shaped as in an export. Only the columns that are needed are selected."""
    present = {row[1] for row in connection.execute("PRAGMA table_info(session)")}
    if not present:
        return []
    columns = ", ".join(name if name in present else "NULL" for name in _COLUMNS)
    condition = "id = ?" if session_id else "EXISTS (SELECT 1 FROM message WHERE session_id = session.id)"
    rows = connection.execute(
        f"SELECT {columns} FROM session WHERE {condition}", [session_id] if session_id else []
    )
    return [
        {
            "id": as_text(key),
            "parentID": parent,
            "directory": directory,
            "title": title,
            "version": version,
            "revert": as_object(revert),
            "time": {"updated": updated},
        }
        for key, parent, directory, title, version, revert, updated in rows
    ]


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
        )
    return found


def _rows(
    connection: sqlite3.Connection, session_id: str, builder: TranscriptBuilder, whole: bool
) -> Iterator[Message]:
    left = connection.execute("SELECT count(*) FROM message WHERE session_id = ?", [session_id]).fetchone()[0]
    builder.skimming = not whole and left > SKIM_ABOVE_MESSAGES
    # The clock inside ids has wrapped round, so they alone give no order.
    messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for message_id, data in connection.execute(messages, [session_id]):
        left -= 1
        if left < DETAILED_MESSAGES:
            builder.stop_skimming()
        rows = connection.execute("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", [message_id])
        parts = _intact([(part_id, as_object(text)) for part_id, text in rows], builder)
        for info in _intact([(message_id, as_object(data))], builder):
            yield info, parts


def _intact(records: list[tuple[str, Json]], builder: TranscriptBuilder) -> list[Json]:
    if not all(record for _, record in records):
        builder.warn("Skipped a damaged record.")
    return [{**record, "id": record_id} for record_id, record in records if record]


def _tree(storage: Path, session_id: str, builder: TranscriptBuilder) -> Iterator[Message]:
    def load(folder: Path) -> list[Json]:
        files = [entry for entry in children(folder) if entry.name.endswith(".json")]
        return _intact([(file.name[:-5], as_dict(load_optional(Path(file.path)))) for file in files], builder)

    messages = load(storage / "message" / session_id)
    for info in sorted(messages, key=lambda info: as_int(as_dict(info.get("time")).get("created")) or 0):
        yield info, load(storage / "part" / info["id"])
