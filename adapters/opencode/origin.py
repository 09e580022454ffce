"""What an OpenCode session says of its repository: an id, which it also notes in the git folder."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from adapters.opencode.database import query
from adapters.shapes import as_text
from adapters.stored import Origin, StoredSession


def origin(session: StoredSession) -> Origin | None:
    def project_id(connection: sqlite3.Connection) -> str:
        for table in ("session_v2", "session"):
            with suppress(sqlite3.OperationalError):  # only the other version has this table
                for (found,) in connection.execute(
                    f"SELECT project_id FROM {table} WHERE id = ?", [session.id]
                ):
                    return as_text(found)
        return ""

    place = Path(session.place.removesuffix(f"#{session.id}"))
    found = place.parent.name if place.suffix == ".json" else query(place, project_id)
    return Origin(commit=found, noted_in="opencode")
