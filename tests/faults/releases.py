"""What each release stored, as scripts/release_fixture.py kept it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
PLACEHOLDER = "/sandbox"


def restore(release, sandbox):
    """Put a release's data into the sandbox. Returns the JSON that each command showed then."""

    def read(name):
        return (release / name).read_text(encoding="utf-8").replace(PLACEHOLDER, str(sandbox.root))

    shutil.copytree(release / "project", sandbox.project, dirs_exist_ok=True)
    sandbox.write(sandbox.aahub_home / "config.toml", read("config.toml"))
    with closing(sqlite3.connect(sandbox.aahub_home / "aahub.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(read("aahub.sql"))
    return dict(map(json.loads, read("shown.jsonl").splitlines()))
