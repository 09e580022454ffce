"""Records in aahub's private folder. Each has a folder to itself, since CLIs grant access by the folder."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from hub.config.paths import data_dir, private_dir
from hub.sessions.handoff_files import digest
from schemas.errors import HubError

_FOLDER = "records"
_FILE_NAME = "record.md"
_MAY_BE_OPEN_FOR = timedelta(days=7)


@dataclass(frozen=True)
class SessionRecord:
    """It is in memory until it is sent. `sessions` names those that it holds, the latest first.

    `file` is the user's choice of a place for it.
    """

    text: str
    sessions: list[str]
    file: Path | None = None

    @cached_property
    def path(self) -> Path:
        return self.file or data_dir() / _FOLDER / digest(self.text.encode()) / _FILE_NAME

    def store(self) -> None:
        from hub.config.files import write_atomically

        try:
            if self.file is None:
                private_dir(_FOLDER, self.path.parent.name)
            elif self.file.exists() and not self.file.is_file():
                raise OSError(0, "it is not a regular file")
            write_atomically(self.path, self.text)
        except OSError as error:
            raise HubError(
                f"Cannot write the record {self.path}: {error.strerror}.",
                recovery="Give --record a file in a folder that you can write to."
                if self.file
                else "Make room there, or add --no-record.",
            ) from None


def record_named_in(opening: str) -> Path | None:
    """Whatever a brief says, this is a record's place in aahub's own folder."""
    found = re.search(rf"[/\\]{_FOLDER}[/\\]([0-9a-f]{{20}})[/\\]{re.escape(_FILE_NAME)}", opening)
    return data_dir() / _FOLDER / found[1] / _FILE_NAME if found else None


def record_of_session(agent: str, session_id: str) -> str | None:
    """The path of the last record that a task gave this session."""
    from hub.store.db import connect

    row = (
        connect()
        .execute(
            "SELECT json_extract(spec, '$.record') AS record FROM tasks"
            " WHERE agent = ? AND session_id = ? AND record IS NOT NULL ORDER BY rowid DESC",
            (agent, session_id),
        )
        .fetchone()
    )
    return row[0] if row else None


def records_holding(names: Collection[str]) -> list[Path]:
    """The records with the turns of a session that has one of these names."""
    from briefs.record import has_turns, split_sessions

    found = []
    for path in sorted((data_dir() / _FOLDER).glob(f"*/{_FILE_NAME}")):
        with suppress(OSError):
            sessions = split_sessions(path.read_text(encoding="utf-8", errors="replace"))
            found += [path] if any(has_turns(sessions.get(name, "")) for name in names) else []
    return found


def prune_records(cutoff: datetime, had_tasks: Collection[str]) -> int:
    """Remove those last sent before `cutoff` that no task or schedule still has. Returns how many.

    One that is not among `had_tasks` went to a CLI's own UI, where its session may still be open.
    """
    removed, needed = 0, records_in_use()
    surely_closed = min(cutoff, datetime.now(UTC) - _MAY_BE_OPEN_FOR)
    for folder in (data_dir() / _FOLDER).glob("*/"):
        latest = cutoff if folder.name in had_tasks else surely_closed
        with suppress(OSError):
            if folder.name not in needed and folder.stat().st_mtime <= latest.timestamp():
                shutil.rmtree(folder)
                removed += 1
    return removed


def records_in_use() -> Collection[str]:
    """The folder names of the records that a task or a schedule names."""
    from hub.store.db import connect

    specs = "SELECT spec FROM tasks UNION ALL SELECT spec FROM schedules"
    rows = connect().execute(f"SELECT json_extract(spec, '$.record') FROM ({specs}) WHERE json_valid(spec)")
    return {Path(path).parent.name for (path,) in rows if path}
