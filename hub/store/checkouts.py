"""Which repository a folder belonged to when it was last seen, for when the folder is gone.

Where the database cannot be used, as in an agent's sandbox, nothing is remembered.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hub.store.db import connect, transaction
from schemas.text import well_formed


class Owner(NamedTuple):
    """`place` is a folder in the repository, or its git folder. `birthmark` tells it after a move."""

    place: Path
    birthmark: str | None


def owner_of(folders: Iterable[Path]) -> Owner | None:
    """The owner of the first of these folders that is known."""
    with suppress(OSError, sqlite3.OperationalError):
        for folder in folders:
            query = "SELECT place, birthmark FROM checkouts WHERE folder = ?"
            if row := connect().execute(query, (well_formed(str(folder)),)).fetchone():
                return Owner(Path(row[0]), row[1])
    return None


def remember(folders: Iterable[Path], owner: Owner) -> None:
    place = well_formed(str(owner.place))
    if rows := [
        (well_formed(str(new)), place, owner.birthmark) for new in folders if owner_of([new]) != owner
    ]:
        with suppress(OSError, sqlite3.OperationalError), transaction() as db:
            db.executemany("REPLACE INTO checkouts VALUES (?, ?, ?)", rows)
