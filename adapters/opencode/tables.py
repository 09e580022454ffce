"""The sessions in OpenCode's database.

Each version has its own tables. Version 2 copies version 1's sessions once, under the same ids, and from
then on neither sees what the other adds.
"""

import heapq
import re
import sqlite3
from collections.abc import Iterator
from typing import Any

from adapters.opencode.database import columns
from adapters.opencode.messages import Message, not_undone
from adapters.opencode.v2.messages import in_first_shape
from adapters.reading.builder import TranscriptBuilder
from adapters.reading.detail import end_wanted
from adapters.reading.session_files import DETAILED_MESSAGES
from adapters.shapes import Json, as_dict, as_int, as_object, as_text

SKIM_ABOVE_MESSAGES = 5_000
BYTES_OF_A_MESSAGE = 8_192  # about, with its tools' output

_FIRST, _SECOND = "session", "session_v2"
_MESSAGES = {_FIRST: "message", _SECOND: "session_message"}
_COLUMNS = ("id", "parent_id", "directory", "path", "title", "version", "revert", "time_updated")
_SINCE = "session_id = ? AND time_created > ?"
_NEEDED = {"id", "session_id", "time_created", "data"}
_FORKED = "Both versions of OpenCode continued this session, and neither saw the other's turns. All are here."


def unknown_tables(connection: sqlite3.Connection) -> list[str]:
    """Tables that seem to hold sessions and that cannot be read."""
    names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    known = _readable(connection)
    unknown = [name for name in names if re.fullmatch(r"session(_v\d+)?", name) and name not in known]
    return unknown if known or unknown else [name for name in names if "migration" not in name][:3]


def sessions(connection: sqlite3.Connection, session_id: str | None = None) -> list[Json]:
    """Those that have a message, shaped as in an export. `copies` has what each version knows of one."""
    copies: dict[str, dict[str, Json]] = {}
    for table in _readable(connection):
        for session in _sessions_in(connection, table, session_id):
            copies.setdefault(session["id"], {})[table] = session
    return [max(each.values(), key=_updated) | {"copies": each} for each in copies.values()]


def messages(
    connection: sqlite3.Connection, session: Json, builder: TranscriptBuilder, whole: bool
) -> Iterator[Message]:
    """A session that only one version has continued is read from its tables, since a copy loses detail."""
    copies, since = as_dict(session.get("copies")), _copied_at(connection)
    tables = list(copies)
    if len(tables) > 1:
        tables = [table for table in tables if _count(connection, table, session, since)] or [_FIRST]
    starts = {table: since if table == _SECOND and len(tables) > 1 else -1 for table in tables}
    if len(tables) > 1:
        builder.warn(_FORKED)
    if size := end_wanted():
        starts = {
            table: max(start, _before_last(connection, table, session, size))
            for table, start in starts.items()
        }
    left = sum(_count(connection, table, session, start) for table, start in starts.items())
    builder.skimming = not whole and left > SKIM_ABOVE_MESSAGES
    readers = {_FIRST: _first_history, _SECOND: _second_history}
    histories = (readers[table](connection, copies[table], start, builder) for table, start in starts.items())
    for _, shaped in heapq.merge(*histories, key=lambda row: row[0]):
        left -= 1
        if left < DETAILED_MESSAGES:
            builder.stop_skimming()
        yield from shaped


def intact(records: list[tuple[str, Json]], builder: TranscriptBuilder) -> list[Json]:
    if not all(record for _, record in records):
        builder.warn("Skipped a damaged record.")
    return [{**record, "id": record_id} for record_id, record in records if record]


def _readable(connection: sqlite3.Connection) -> list[str]:
    return [
        table
        for table, messages in _MESSAGES.items()
        if "id" in columns(connection, table) and columns(connection, messages) >= _NEEDED
    ]


def _sessions_in(connection: sqlite3.Connection, table: str, session_id: str | None) -> Iterator[Json]:
    """Only the columns that are needed are selected."""
    present = columns(connection, table)
    wanted = ", ".join(name if name in present else "NULL" for name in _COLUMNS)
    has_message = f"EXISTS (SELECT 1 FROM {_MESSAGES[table]} WHERE session_id = {table}.id)"
    rows = connection.execute(
        f"SELECT {wanted} FROM {table} WHERE {'id = ?' if session_id else has_message}",
        [session_id] if session_id else [],
    )
    for key, parent, directory, path, title, version, revert, updated in rows:
        yield {
            "id": as_text(key),
            "parentID": parent,
            "directory": directory,
            "subpath": path,
            "title": title,
            "version": version,
            "revert": as_object(revert),
            "time": {"updated": updated},
        }


def _updated(session: Json) -> int:
    return as_int(session["time"]["updated"]) or 0


def _copied_at(connection: sqlite3.Connection) -> int:
    if "time_created" not in columns(connection, "kv"):
        return 0
    row = connection.execute("SELECT time_created FROM kv WHERE key = 'migration.v1-v2'").fetchone()
    return (as_int(row[0]) or 0) if row else 0


def _count(connection: sqlite3.Connection, table: str, session: Json, since: int) -> Any:
    later = f"SELECT count(*) FROM {_MESSAGES[table]} WHERE {_SINCE}"
    return connection.execute(later, [session["id"], since]).fetchone()[0]


def _before_last(connection: sqlite3.Connection, table: str, session: Json, size: int) -> int:
    """The time of the message before those that make up about the last `size` bytes."""
    times = (
        f"SELECT time_created FROM {_MESSAGES[table]} WHERE session_id = ? ORDER BY 1 DESC LIMIT 1 OFFSET ?"
    )
    row = connection.execute(times, [session["id"], size // BYTES_OF_A_MESSAGE]).fetchone()
    return (as_int(row[0]) or -1) if row else -1


def _first_history(
    connection: sqlite3.Connection, session: Json, since: int, builder: TranscriptBuilder
) -> Iterator[tuple[int, list[Message]]]:
    # The clock inside ids has wrapped round, so they alone give no order.
    query = f"SELECT id, time_created, data FROM message WHERE {_SINCE} ORDER BY time_created, id"
    for key, created, data in connection.execute(query, [session["id"], since]):
        rows = connection.execute("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", [key])
        parts = intact([(part, as_object(text)) for part, text in rows], builder)
        stored = [(info, parts) for info in intact([(key, as_object(data))], builder)]
        yield as_int(created) or 0, list(not_undone(stored, session))
        if key == session["revert"].get("messageID"):
            return


def _second_history(
    connection: sqlite3.Connection, session: Json, since: int, builder: TranscriptBuilder
) -> Iterator[tuple[int, list[Message]]]:
    query = f"SELECT id, time_created, data, type FROM session_message WHERE {_SINCE} ORDER BY seq"
    parts = "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
    has_parts = bool(columns(connection, "session_part"))
    for key, created, data, kind in connection.execute(query, [session["id"], since]):
        if key == session["revert"].get("messageID"):
            return
        content = [as_object(text) for (text,) in connection.execute(parts, [key])] if has_parts else []
        for message in intact([(key, as_object(data))], builder):
            message |= {"type": kind, "content": content or message.get("content")}
            yield as_int(created) or 0, list(in_first_shape(message, session))
