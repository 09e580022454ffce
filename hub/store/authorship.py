"""Who wrote each part of a prompt that aahub sent. It holds no text, so it can outlive a pruned task."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from hub.store.db import connect, transaction
from schemas.codec import parse_json, to_json
from schemas.transcript import Author

ENOUGH_TO_TELL = 200


class SentPrompt(NamedTuple):
    """Lengths leave out white space, which CLIs change. `ending` is a digest of its last characters."""

    ending: str
    parts: list[tuple[Author, int]]

    @property
    def length(self) -> int:
        return sum(length for _, length in self.parts)


def packed(text: str) -> str:
    return "".join(text.split())


def ending_of(packed_text: str, length: int) -> str:
    ending = packed_text[-min(length, ENOUGH_TO_TELL) :]
    return hashlib.sha256(ending.encode("utf-8", "replace")).hexdigest()[:16]


def remember(
    task_id: str, agent: str, session_id: str | None, cwd: str, parts: Sequence[tuple[Author, str]]
) -> None:
    whole = packed("".join(text for _, text in parts))
    lengths = to_json([(author, len(packed(text))) for author, text in parts])
    with transaction() as db:
        row = (task_id, agent, session_id, cwd, ending_of(whole, len(whole)), lengths)
        db.execute("INSERT INTO prompt_authors VALUES (?, ?, ?, ?, ?, ?)", row)


def name_session(task_id: str, session_id: str) -> None:
    with transaction() as db:
        db.execute("UPDATE prompt_authors SET session_id = ? WHERE task = ?", (session_id, task_id))


def sent_to(agent: str, session_id: str, cwd: str | None) -> list[SentPrompt]:
    """What was sent to this session, or in its folder by a task that kept no reference to its own."""
    rows = connect().execute(
        "SELECT ending, parts FROM prompt_authors"
        " WHERE agent = ? AND (session_id = ? OR session_id IS NULL AND cwd = ?)"
        " ORDER BY session_id IS NULL, rowid",
        (agent, session_id, cwd),
    )
    return [SentPrompt(ending, parse_json(parts)) for ending, parts in rows]
