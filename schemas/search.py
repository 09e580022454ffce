"""What `search` and `why` find."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from schemas.codec import Record, record
from schemas.transcript import Author, EntryKind


@record
class _FoundSession(Record):
    agent: str
    id: str
    title: str | None = None
    cwd: str | None = None
    updated_at: datetime
    is_subagent: bool = False
    is_task: bool = False
    is_kept: bool = False

    @property
    def ref(self) -> str:
        return f"{self.agent}:{self.id}"


@record
class SearchHit(_FoundSession):
    """A session with its best passage, whose `turn`, `author` and `kind` these are.

    `snippet` is one redacted line. `marks` are the start and end of each matching word in it.
    """

    turn: int
    author: Author
    kind: EntryKind = "message"
    snippet: str
    marks: list[tuple[int, int]] = field(default_factory=list)


@dataclass(slots=True)
class SearchHits(Record):
    hits: list[SearchHit]


@record
class FileChange(Record):
    """A turn that changed a file. What the record cannot show is null.

    `evidence` is `edit` if an editing tool reported success. It is `unknown` for a shell command that seems
    to write the file, which is then in `command`, and for an edit whose result was not recorded.
    `users_request` is, for a subagent's change, what the user had asked of its parent.
    `earlier_name` is the file's path at the time, if git shows that it was renamed since.
    """

    turn: int
    at: datetime | None = None
    request: str | None = None
    request_author: Author | None = None
    evidence: Literal["edit", "unknown"]
    command: str | None = None
    commit: str | None = None
    commit_subject: str | None = None
    users_request: str | None = None
    earlier_name: str | None = None


@record
class ChangingSession(_FoundSession):
    """`changes` are newest first."""

    changes: list[FileChange]


@dataclass(slots=True)
class FileHistory(Record):
    file: str
    sessions: list[ChangingSession]
