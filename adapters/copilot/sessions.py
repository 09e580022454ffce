"""Where Copilot CLI keeps its sessions: a folder each, with the events in one JSONL file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from adapters.copilot.native import home_folder
from adapters.copilot.records import RecordParser
from adapters.reading import listing
from adapters.reading.builder import is_request
from adapters.reading.session_files import first_records, read_records
from adapters.settings.files import read_text, size_of
from adapters.shapes import Json, as_dict
from adapters.stored import StoredSession
from schemas.transcript import SessionSummary, Transcript

_EVENTS = "events.jsonl"
_BULK = (b'{"type":"model.', b'{"type":"system.message"', b'{"type":"session.usage', b'{"type":"hook.')
_NAME = re.compile(r"""(?ms)^name: (["']?)([^\n|>][^\n]*?)\1$.*^user_named: true""")
_TODOS = """SELECT title AS content, replace(status, 'done', 'completed') AS status
    FROM todos ORDER BY rowid LIMIT 1000"""


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    for child in listing.children(home_folder(env) / "session-state"):
        is_file = child.name.endswith(".jsonl")  # as early versions kept them
        inner = (entry for entry in listing.children(child.path) if entry.name == _EVENTS)
        for entry in [child] if is_file else inner:
            if found := listing.stored_file(entry, child.name.removesuffix(".jsonl")):
                yield found


def summarise(session: StoredSession) -> SessionSummary | None:
    parser = RecordParser()
    for record in first_records(session.place, _is_bulk):
        parser.add(record)
        if any(map(is_request, parser.builder.entries[-1:])):
            break
    if not listing.has_conversation(parser.builder.entries):
        return None
    transcript = _finish(parser, Path(session.place))
    transcript.id = session.id
    return listing.summary_of(transcript, session, listing.last_time(listing.file_end(session.place)))


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    transcript = read_file(Path(session.place), whole=whole)
    transcript.id = session.id
    return transcript


def recognises(record: Json) -> bool:
    return record.get("type") == "session.start" and "sessionId" in as_dict(record.get("data"))


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    parser = RecordParser()
    for record in read_records(path, parser.builder, whole=whole, skippable=_is_bulk):
        parser.add(record)
    if path.name == _EVENTS and size_of(database := path.absolute().with_name("session.db")):
        parser.builder.todos(_todos(database) or None)
    return _finish(parser, path)


def _is_bulk(line: bytes) -> bool:
    return line.startswith(_BULK)


def _finish(parser: RecordParser, path: Path) -> Transcript:
    if path.name == _EVENTS and (name := _NAME.search(read_text(path.with_name("workspace.yaml")))):
        parser.builder.transcript.title = name[2]
    return parser.builder.finish()


def _todos(database: Path) -> list[Json]:
    """The model keeps them with SQL, so the events do not tell how they stand."""
    import sqlite3

    uri = f"{database.as_uri()}?immutable=1"  # takes no lock, and makes no file
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(_TODOS)]
    return []
