"""Who wrote each part of a prompt that aahub sent. It holds no text, so it can outlive a pruned task."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from hub.store.db import connect, transaction
from schemas.codec import parse_json, to_json
from schemas.transcript import Author

if TYPE_CHECKING:
    from schemas.task import PromptPart, Task

ENOUGH_TO_TELL = 200


class SentPrompt(NamedTuple):
    """Lengths leave out white space, which CLIs change. `ending` is a digest of its last characters."""

    ending: str
    parts: list[tuple[Author, int]]
    is_refusal: bool

    @property
    def length(self) -> int:
        return sum(length for _, length in self.parts)


def packed(text: str) -> str:
    return "".join(text.split())


def ending_of(packed_text: str, length: int) -> str:
    import hashlib  # most sessions were sent nothing, and need no digest

    ending = packed_text[-min(length, ENOUGH_TO_TELL) :]
    return hashlib.sha256(ending.encode("utf-8", "replace")).hexdigest()[:16]


def remember(task: "Task", parts: Sequence["PromptPart"], *, is_refusal: bool = False) -> None:
    whole = packed("".join(part.text for part in parts))
    lengths = to_json([(part.author, len(packed(part.text))) for part in parts])
    with transaction() as db:
        row = (
            task.id,
            task.agent,
            task.session_id,
            task.cwd,
            is_refusal,
            ending_of(whole, len(whole)),
            lengths,
        )
        db.execute("INSERT INTO prompt_authors VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def name_session(task_id: str, session_id: str) -> None:
    with transaction() as db:
        db.execute("UPDATE prompt_authors SET session_id = ? WHERE task = ?", (session_id, task_id))


def forget(task_id: str) -> None:
    with transaction() as db:
        db.execute("DELETE FROM prompt_authors WHERE task = ?", (task_id,))


def sent_to(agent: str, session_id: str, cwd: str | None) -> list[SentPrompt]:
    """What was sent to this session, or in its folder by a task that kept no reference to its own.

    The id alone tells a session, since it may be read as a file, or under another name for its account.
    """
    rows = connect().execute(
        "SELECT ending, parts, is_refusal FROM prompt_authors"
        " WHERE session_id = ?2 OR agent = ?1 AND session_id IS NULL AND cwd = ?3"
        " ORDER BY session_id IS NULL, rowid",
        (agent, session_id, cwd),
    )
    return [SentPrompt(ending, parse_json(parts), bool(refusal)) for ending, parts, refusal in rows]
