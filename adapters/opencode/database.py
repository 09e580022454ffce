"""Opens OpenCode's SQLite database so that no file beside it changes, whether or not OpenCode is running."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from adapters.opencode.native import data_folder

T = TypeVar("T")

_COPY_ATTEMPTS = 3


def databases(env: Mapping[str, str]) -> list[Path]:
    data, named = data_folder(env), env.get("OPENCODE_DB")
    found = [data / named] if named else sorted(data.glob("opencode*.db"), key=_usual_first)
    return list(filter(Path.is_file, found))


def _usual_first(path: Path) -> tuple[bool, str]:
    return path.name != "opencode.db", path.name


def columns(connection: sqlite3.Connection, table: str) -> set[str]:
    """Empty if there is no such table."""
    return {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}


def saved_logins(env: Mapping[str, str]) -> dict[str, str] | None:
    """The kind of each provider's login, and never its secret. None until version 2 has used the database."""

    def kinds(connection: sqlite3.Connection) -> dict[str, str] | None:
        if not columns(connection, "session_v2"):
            return None
        kind = "CASE WHEN json_valid(value) THEN json_extract(value, '$.type') END"
        # An MCP server's login is kept here too.
        providers = "integration_id NOT LIKE 'mcp%'"
        return dict(
            connection.execute(
                f"SELECT integration_id, {kind} FROM credential WHERE {providers} ORDER BY active"
            )
        )

    with suppress(OSError):
        return next((query(path, kinds) for path in databases(env)), None)
    return None


def query(path: Path, work: Callable[[sqlite3.Connection], T]) -> T:
    """Run `work` on one consistent state of the database. Raises OSError."""
    path = path.resolve()
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    before = _state(path, log)
    with suppress(sqlite3.Error):
        if not before[1][0]:
            result = _run(path, "immutable=1", work)
            if _state(path, log) == before:  # nothing locks an immutable file against a writer
                return result
        elif index.exists():
            return _run(path, "mode=ro&readonly_shm=1", work)
    return _query_copy(path, log, work)


def _query_copy(path: Path, log: Path, work: Callable[[sqlite3.Connection], T]) -> T:
    import shutil
    import tempfile

    for _ in range(_COPY_ATTEMPTS):
        with tempfile.TemporaryDirectory(prefix="aahub-") as folder:  # private, since the file holds logins
            before = _state(path, log)
            copy = shutil.copyfile(path, Path(folder) / "copy.db")
            with suppress(FileNotFoundError):
                shutil.copyfile(log, f"{copy}-wal")
            if _state(path, log) == before:
                try:
                    return _run(copy, "mode=rw", work)
                except sqlite3.Error as error:
                    raise OSError(f"{path.name}: {error}") from None
    raise OSError(f"{path.name} keeps changing")


def _run(path: Path, options: str, work: Callable[[sqlite3.Connection], T]) -> T:
    with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, timeout=5)) as connection:
        connection.text_factory = lambda data: data.decode("utf-8", "replace")
        connection.execute("BEGIN")
        return work(connection)


def _state(*paths: Path) -> list[tuple[int, int]]:
    states = []
    for path in paths:
        try:
            status = path.stat()
            states.append((status.st_size, status.st_mtime_ns))
        except FileNotFoundError:
            states.append((0, 0))
    return states
