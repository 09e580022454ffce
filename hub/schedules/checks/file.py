"""A file, a folder or a glob, by content."""

import errno
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import anyio

from adapters.host import system
from hub.config.paths import data_dir, expanded, work_dir
from hub.schedules.checks.probe import (
    MAX_CONTENT,
    Observation,
    Probe,
    check_failed,
    excerpt,
    fingerprint,
    stopping_at,
    was_and_now,
)
from hub.schedules.checks.selection import select
from schemas.errors import HubError
from schemas.schedule import WatchState
from schemas.text import decode, some_of, well_formed

MAX_FILES = 50_000
_NAMES_SHOWN = 10
_ONE_FILE = "1 file"
_SETTLED_NS = 2 * 10**9
_WILDCARD = re.compile(r"[*?\[]")


def check_pattern(target: str) -> None:
    if any("**" in part and part != "**" for part in Path(target).parts):
        raise HubError(
            f"In the glob {target!r}, ** is not a whole part of the path.",
            recovery="Write it as in 'src/**/*.py'.",
        )


def locate(target: str, cwd: str) -> Path:
    return Path(cwd, expanded(target))


def is_missing(target: str, cwd: str) -> bool:
    """Whether it is a plain path with nothing there."""
    return not _WILDCARD.search(target) and not os.path.lexists(locate(target, cwd))


async def observe(probe: Probe) -> Observation:
    try:
        return await anyio.to_thread.run_sync(_Scan(probe).run, abandon_on_cancel=True)
    except OSError as error:
        raise check_failed(f"Cannot read {excerpt(str(error.filename), 300)}: {error.strerror}.") from None


class _Scan:
    """The memo maps each name to its digest, and to the stamp under which that digest may be reused."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.cwd = Path(probe.spec.cwd)
        self.deadline = time.monotonic() + probe.timeout
        self.too_slow = check_failed(f"The check took over {probe.timeout:g} s.", "Raise --watch-timeout.")
        known = probe.memo.get("files")
        self.known: dict[str, Any] = known if isinstance(known, dict) else {}
        self.own_data = {data_dir(), work_dir()}
        self.selected: str | None = None

    def run(self) -> Observation:
        files: dict[str, list[str]] = {}
        inside = os.path.join(self.cwd, "")  # noqa: PTH118
        for path in self._paths():
            self._keep_time()
            name = well_formed(path.removeprefix(inside))
            if name not in files and (entry := self._entry(path, name)):
                files[name] = entry
            if len(files) > MAX_FILES:
                raise _too_many()
        count = sum(digest != "folder" for digest, _ in files.values())
        state = WatchState(
            fingerprint=fingerprint(*(f"{name}\0{files[name][0]}" for name in sorted(files))),
            summary=(self.selected or _ONE_FILE) if count == 1 else f"{count:,} files",
        )
        previous = self.probe.previous
        if previous is None or previous.fingerprint == state.fingerprint:
            # A file that was not read again selected nothing, so the earlier summary stands.
            return Observation(state=previous or state, memo={"files": files})
        change = self._describe(files)
        if self.selected and files.keys() == self.known.keys() and previous.summary != _ONE_FILE:
            change += was_and_now(previous, state)
        return Observation(state=state, change=change, memo={"files": files})

    def _keep_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise self.too_slow

    def _paths(self) -> Iterator[str]:
        target = self.probe.config.target
        path = locate(target, str(self.cwd))
        matches = [path]
        # A name such as `app/[id].tsx` is taken as it stands if it exists.
        if _WILDCARD.search(target) and not os.path.lexists(path):
            base = self.cwd if path.is_relative_to(self.cwd) else Path(path.anchor)
            wanted = (
                found
                for found in base.glob(str(path.relative_to(base)))
                if not any(map(found.is_relative_to, self.own_data))
                and (".git" in target or ".git" not in found.parts)
            )
            with stopping_at(self.deadline, self.too_slow):  # each ** multiplies the walk
                matches = list(islice(wanted, MAX_FILES + 1))
            if len(matches) > MAX_FILES:
                raise _too_many()
        for match in matches:
            yield str(match)
            if match.is_dir():
                yield from self._files_under(match)

    def _files_under(self, folder: Path) -> Iterator[str]:
        """Links to folders are not followed. Git's files and aahub's own change with every task."""

        def unless_vanished(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        for parent, folders, names in os.walk(folder, onerror=unless_vanished):
            self._keep_time()
            folders[:] = [
                name for name in folders if name != ".git" and Path(parent, name) not in self.own_data
            ]
            yield from (os.path.join(parent, name) for name in names)  # noqa: PTH118

    def _entry(self, path: str, name: str) -> list[str] | None:
        try:
            info = os.stat(path)  # noqa: PTH116
            if not stat.S_ISREG(info.st_mode):  # opening a pipe or a device could block for ever
                return ["folder" if stat.S_ISDIR(info.st_mode) else "special", ""]
            if self.probe.config.compare == "status":
                return ["present", ""]
            stamp = _stamp(info)
            if stamp and self.known.get(name, ["", ""])[1] == stamp:
                return [self.known[name][0], stamp]
            return [self._digest(Path(path), name)[:32], stamp]
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):  # gone, or a link to nowhere
                return None
            raise

    def _digest(self, path: Path, name: str) -> str:
        with path.open("rb") as file:
            if self.probe.config.compare == "hash":
                digest = hashlib.sha256()
                while block := file.read(2**20):
                    self._keep_time()
                    digest.update(block)
                return digest.hexdigest()
            data = file.read(MAX_CONTENT + 1)
        try:
            if len(data) > MAX_CONTENT:
                raise check_failed(f"It is over {MAX_CONTENT // 2**20} MiB, too large for --select.")
            picked = select(self.probe.config, decode(data), self.deadline)
        except HubError as error:
            raise check_failed(f"{excerpt(name, 300)}: {error}", error.failure.recovery) from None
        self.selected = picked.summary
        return picked.fingerprint

    def _describe(self, files: dict[str, list[str]]) -> str:
        groups = {
            "Changed": [
                name for name in files if name in self.known and self.known[name][0] != files[name][0]
            ],
            "Appeared": [name for name in files if name not in self.known],
            "Vanished": [name for name in self.known if name not in files],
        }
        lines = [
            f"{label}: {some_of(sorted(names), _NAMES_SHOWN)}" for label, names in groups.items() if names
        ]
        return excerpt("\n".join(lines), 1_500)


def _too_many() -> HubError:
    return check_failed(f"Over {MAX_FILES:,} files match.", "Watch a smaller folder, or use a glob.")


def _stamp(info: os.stat_result) -> str:
    """Changes whenever the content may have, or is empty where that cannot be relied on.

    No program can set ctime back. Windows has no ctime, and two writes in quick succession can share one.
    """
    if system.WINDOWS or time.time_ns() - info.st_ctime_ns < _SETTLED_NS or not info.st_size:
        return ""
    return f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"
