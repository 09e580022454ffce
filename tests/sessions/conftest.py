import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.sessions.records import STORED


def install_stored(home, project=None):
    """Put the sessions that the real CLIs wrote where each CLI keeps them, optionally for another project."""

    def moved(text):
        return text.replace("/home/dev/project", project.as_posix()) if project else text

    for agent in ("claude", "codex", "gemini"):
        shutil.copytree(STORED / agent, home / f".{agent}", dirs_exist_ok=True)
        for file in filter(Path.is_file, (home / f".{agent}").rglob("*")):
            file.write_text(moved(file.read_text(encoding="utf-8")), encoding="utf-8")
    database = home / ".local/share/opencode/opencode.db"
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(moved((STORED / "opencode/opencode.sql").read_text(encoding="utf-8")))
        connection.execute("PRAGMA journal_mode = WAL")


@pytest.fixture
def home():
    return Path(os.environ["HOME"])


@pytest.fixture
def project(tmp_path, home):
    """A project for which all four CLIs have stored sessions."""
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    install_stored(home, folder)
    return folder


@pytest.fixture
def stocked(sandbox):
    install_stored(sandbox.home, sandbox.project)
    return sandbox


@pytest.fixture
def read(tmp_path):
    """Reads records as a session file."""
    from hub.sessions.files import read_session_file
    from tests.sessions.records import write_lines

    return lambda records, **options: read_session_file(write_lines(tmp_path / "s.jsonl", records), **options)


@pytest.fixture
def empty(tmp_path):
    """A project with no session yet."""
    (tmp_path / "empty" / ".git").mkdir(parents=True)
    return tmp_path / "empty"
