"""Passages in the index. FTS5 has only their words; their text is compressed, some dozens to a bundle.

A passage's rowid holds its session, its place in that and its author, so a query can filter on it alone.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import zstandard

from hub.sessions.index.database import SHELVES, Index
from hub.sessions.index.words import indexed_form
from schemas.codec import parse_json, to_json
from schemas.transcript import Author, EntryKind

AUTHORS: tuple[Author, ...] = get_args(Author)
AUTHOR_BITS = 3
SESSION_SHIFT = 28
BUNDLE_SIZE = 64


class Passage(NamedTuple):
    turn: int
    author: Author
    kind: EntryKind
    text: str

    @property
    def shelf(self) -> str:
        if self.author == "human":
            return "asked"
        return "work" if self.author in ("tool", "harness") or self.kind == "tool_call" else "said"


class Bundle(NamedTuple):
    data: bytes
    words: dict[str, list[tuple[int, str]]]
    """For each shelf, the rowids with their text."""


def rowids_of(session: int) -> tuple[int, int]:
    """The lowest and the highest."""
    return session << SESSION_SHIFT, ((session + 1) << SESSION_SHIFT) - 1


def first_rowid(session: int, place: int) -> int:
    return session << SESSION_SHIFT | place << AUTHOR_BITS


def pack(value: Any) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(to_json(value).encode())


def unpack(data: bytes) -> Any:
    return parse_json(unpacked_json(data))


def unpacked_json(data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except (zstandard.ZstdError, TypeError, MemoryError):
        raise sqlite3.DatabaseError("a row is damaged") from None


def bundle_of(first: int, passages: Sequence[Passage]) -> Bundle:
    """The passages must be redacted already."""
    return Bundle(pack([tuple(passage) for passage in passages]), _words_by_shelf(first, passages))


def add_bundle(index: Index, first: int, digest: int, bundle: Bundle) -> None:
    index.execute("INSERT INTO bundles VALUES (NULL, ?, ?, ?)", (first, digest, bundle.data))
    for shelf, rows in bundle.words.items():
        index.executemany(f"INSERT INTO {shelf} (rowid, text) VALUES (?, ?)", rows)


def delete_bundle(index: Index, first: int) -> None:
    for shelf, rows in _words_by_shelf(first, bundle_at(index, first)[1]).items():
        index.executemany(f"INSERT INTO {shelf} ({shelf}, rowid, text) VALUES ('delete', ?, ?)", rows)
    index.execute("DELETE FROM bundles WHERE first = ?", [first])


def bundle_at(index: Index, rowid: int) -> tuple[int, list[Passage]]:
    """The bundle that holds a passage, and its first rowid."""
    first = rowid & -(BUNDLE_SIZE << AUTHOR_BITS)
    row = index.execute("SELECT data FROM bundles WHERE first = ?", [first]).fetchone()
    return first, [Passage(*passage) for passage in unpack(row and row[0])]


def passage_at(index: Index, rowid: int) -> Passage:
    first, passages = bundle_at(index, rowid)
    return passages[(rowid - first) >> AUTHOR_BITS]


def _words_by_shelf(first: int, passages: Sequence[Passage]) -> dict[str, list[tuple[int, str]]]:
    rows: dict[str, list[tuple[int, str]]] = {shelf: [] for shelf in SHELVES}
    for place, passage in enumerate(passages):
        rowid = first + (place << AUTHOR_BITS) + AUTHORS.index(passage.author)
        rows[passage.shelf].append((rowid, indexed_form(passage.text)))
    return rows
