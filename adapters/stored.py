"""What the hub asks of an adapter's `sessions` module. Provisional for third-party adapters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from schemas.transcript import SessionSummary, Transcript


class UnknownStoreError(OSError):
    """`find` raises it after the sessions that it could find, with a sign of those that it could not."""

    def __init__(self, sign: str) -> None:
        super().__init__(f"aahub does not recognise their format ({sign}), and may need an update")


@dataclass(slots=True, kw_only=True)
class StoredSession:
    """A session that has been found and not yet opened."""

    id: str  # or only the start of it
    place: str  # whatever its reader needs to open it, such as a path
    stamp: str | None = None  # changes whenever the session does; with none, its summary is never cached
    modified: float = 0
    title: str | None = None  # if it is kept outside the session
    cwd: str | None = None  # likewise
    summary: SessionSummary | None = None  # saves the call of `summarise`
    file: str | None = None  # if one file holds all of its text, so that a search can rule it out unparsed


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """What a session recorded of the repository that it ran in."""

    commit: str = ""  # or the CLI's own id for the repository, if that is `noted_in`
    noted_in: str = ""  # a file that the CLI writes in the git folder
    branch: str = ""


class OriginReader(Protocol):
    """An adapter's `origin` module. It is asked only about a session whose folder is gone."""

    def origin(self, session: StoredSession) -> Origin | None: ...


class SessionReader(Protocol):
    """Reading changes nothing, and works while the agent is writing. The hub redacts and cuts titles."""

    def find(self, env: Mapping[str, str], folders: Sequence[Path]) -> Iterable[StoredSession]:
        """Every session of every project, cheaply. `folders` name projects that are stored only as a hash."""

    def summarise(self, session: StoredSession) -> SessionSummary | None:
        """Its row in a listing, from as little of it as will do. None if it holds no conversation."""

    def read(self, session: StoredSession, *, whole: bool = False) -> Transcript:
        """Unless `whole`, a very large session's early part may be skimmed. Raises HubError or OSError."""


class OrderedReader(Protocol):
    """A `sessions` module whose store has an index, so that a listing reads no further than it shows."""

    def newest_first(self, prefix: str) -> Iterable[StoredSession]:
        """Those whose id starts with `prefix`, each with its `summary`."""


class FileReader(Protocol):
    """A `sessions` module whose sessions can also be given as a file."""

    def recognises(self, record: dict[str, Any]) -> bool:
        """Whether this record, one of a file's first lines or its whole JSON, is in this agent's format."""

    def read_file(self, path: Path, *, whole: bool = False) -> Transcript: ...
