"""Each release: its source, and what it stored as scripts/release_fixture.py kept it."""

import gzip
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sysconfig
import venv
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
FIXTURES = CHECKOUT / "tests/fixtures"
RELEASES = sorted(FIXTURES.glob("release-*"))
PLACEHOLDER = "/sandbox"
PACKAGES = ("hub", "adapters", "briefs", "schemas")
_COMMITS = {"release-0.1.0": "84e8f7b"}
"""A release that is not named here is the last commit that changed its fixture."""
_GIT = shutil.which("git")


def unpack(release, folder):
    """Put a release's source into a folder. Skips in a shallow clone, or with no history at all."""

    def git(*arguments):
        command = [_GIT, "-c", "safe.directory=*", *arguments]
        return subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=False).stdout

    commit = _COMMITS.get(release.name) or git("log", "-1", "--format=%H", "--", release).decode().strip()
    if not (archive := git("archive", "--format=zip", "-0", commit, "aahub.py", *PACKAGES)):
        pytest.skip(f"this clone lacks the commit of {release.name}")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)


class Installation:
    """A release in a virtual environment of its own, which borrows the dependencies of this one."""

    def __init__(self, release, home):
        venv.create(home, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": str(home), "platbase": str(home)})
        self.site = Path(paths["purelib"])
        self.command = [Path(paths["scripts"], "python"), "-I", "-m", "aahub"]
        (self.site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        unpack(release, self.site)

    def upgrade(self):
        """As pip does: the old files go, and this checkout's take their place."""
        for package in PACKAGES:
            shutil.rmtree(self.site / package)
            shutil.copytree(CHECKOUT / package, self.site / package)
        shutil.copy(CHECKOUT / "aahub.py", self.site)


def restore(release, sandbox):
    """Put a release's data into the sandbox. Returns the JSON that each command showed then."""

    def read(name):
        return (release / name).read_text(encoding="utf-8").replace(PLACEHOLDER, str(sandbox.root))

    shutil.copytree(release / "project", sandbox.project, dirs_exist_ok=True)
    sandbox.write(sandbox.aahub_home / "config.toml", read("config.toml"))
    for path in filter(Path.is_file, release.glob("data/**/*")):
        target, content = sandbox.aahub_home / path.relative_to(release / "data"), read(path).encode()
        if path.name.endswith(".gz.txt"):
            target, content = target.with_suffix(""), gzip.compress(content)
        sandbox.write(target, content)
    with closing(sqlite3.connect(sandbox.aahub_home / "aahub.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(read("aahub.sql"))
    return dict(map(json.loads, read("shown.jsonl").splitlines()))
