"""What changed on disk during a task. It only reads, so the repository stays as it is.

In git, ignored files are left out. Elsewhere, up to MAX_WALKED_FILES files are watched.
"""

import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from adapters.host.spelling import on_disk
from adapters.host.system import WINDOWS
from hub.config.paths import data_dir, work_dir
from hub.git import git_paths, head_commit, repository_root, status_of, try_git
from hub.policy.project_files import files_needing_trust, is_housekeeping
from schemas.errors import HubError
from schemas.text import well_formed

MAX_WALKED_FILES = 50_000
MAX_HASHED_BYTES = 32_000_000
"""Past this much, a file that was written again with the same content counts as changed."""

CACHES = {
    *("node_modules", ".venv", "venv", ".tox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
    *(".hypothesis", ".coverage", ".gradle", ".turbo", ".eslintcache", ".DS_Store"),
}
"""What tools make by themselves, and make again."""

_COST_OF_OPENING = 16_000
_NOT_WALKED = {".git", ".hg", ".svn", ".cache", *CACHES}


class _State(NamedTuple):
    mode: int
    size: int
    stamp: tuple[int, int, int]
    digest: str | None = None


@dataclass(slots=True, kw_only=True)
class Snapshot:
    """`files` holds a repository's dirty files, or all of a plain folder's. None is a missing one."""

    cwd: Path
    root: Path
    in_git: bool = False
    head: str | None = None
    files: dict[str, _State | None] = field(default_factory=dict)
    nested: dict[str, "Snapshot"] = field(default_factory=dict)
    settings: dict[Path, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    complete: bool = True


def snapshot(cwd: Path) -> Snapshot:
    cwd = on_disk(cwd)
    before = Snapshot(cwd=cwd, root=cwd, settings=_settings(cwd))
    root = repository_root(cwd)
    names: list[str] = []
    if root and (root == cwd or try_git(cwd, "check-ignore", "-q", ".") is None):
        with suppress(HubError):  # a damaged repository is watched as a plain folder
            _, before.head, names = status_of(root, submodules="none")
            before.root, before.in_git = root, True
    if not before.in_git:
        names, before.complete = _walk(cwd)
    if not before.complete:
        before.warnings.append(
            f"{cwd} is not in git and has over {MAX_WALKED_FILES:,} files, so changed_files may miss some."
        )
    budget = MAX_HASHED_BYTES
    for name in names:
        path = before.root / name
        state = _state(path)
        if state and stat.S_ISDIR(state.mode) and repository_root(path) == path:
            before.nested[name] = snapshot(path)
        elif state and state.size + _COST_OF_OPENING <= budget:
            budget -= state.size + _COST_OF_OPENING
            state = state._replace(digest=_blob_id(path, state))
        before.files[name] = state
    return before


def has_committed(before: Snapshot) -> bool:
    """Also after any other move of HEAD, which need change no file."""
    return before.in_git and head_commit(before.root) != before.head


def changed_since(before: Snapshot) -> list[str]:
    """Paths with slashes, from the task's folder."""
    names = {
        name
        for name, state in before.files.items()
        if name not in before.nested and _differs(before.root / name, state)
    }
    for name, inner in before.nested.items():
        names.update(f"{name}/{each}" for each in changed_since(inner))
    try:
        names |= _newly_changed(before) if before.in_git else _new_files(before)
    except HubError:
        before.warnings.append(
            "git could not read the repository after the task, so changed_files may miss some."
        )
    settings = _settings(before.cwd) if before.settings and names else {}
    unchanged = {path for path, digest in before.settings.items() if settings.get(path) == digest}
    paths = [before.root / name for name in names if not is_housekeeping(name)]
    for own in map(on_disk, {data_dir(), work_dir()}):
        if own.is_relative_to(before.root):
            paths = [path for path in paths if not path.is_relative_to(own)]
    relative = (os.path.relpath(path, before.cwd) for path in paths if path not in unchanged)
    return sorted(well_formed(name.replace(os.sep, "/")) for name in relative)


def _settings(cwd: Path) -> dict[Path, str]:
    """So that a CLI's touching up of its own settings is told from an edit to them."""
    try:
        return {
            file.path: file.digest
            for file in files_needing_trust(cwd)
            if file.path.suffix in (".json", ".jsonc")
        }
    except HubError:
        return {}


def _newly_changed(before: Snapshot) -> set[str]:
    """The files that were clean, and now differ from the commit that the task began on."""
    _, head, dirty = status_of(before.root, submodules="none")
    committed: list[str] = []
    if head and before.head and head != before.head:
        committed = git_paths(before.root, "diff-tree", "-r", "-z", "--name-only", before.head, head)
    elif commit := (head or before.head) if head != before.head else None:
        committed = git_paths(before.root, "ls-tree", "-r", "-z", "--name-only", commit)
    names = {*dirty, *committed} - before.files.keys()
    # A change can be staged or committed, and then undone on disk.
    original = {}
    if names and before.head:
        only = [f":(literal){name}" for name in names] if len(names) < 100 else []
        for entry in git_paths(before.root, "ls-tree", "-r", "-z", before.head, *only):
            details, _, name = entry.partition("\t")
            original[name] = details.split()
    return {name for name in names if not _is_as_committed(before.root / name, original.get(name))}


def _is_as_committed(path: Path, entry: list[str] | None) -> bool:
    state = _state(path)
    if state is None or entry is None:
        return state is None and entry is None
    mode, _, blob = entry
    if state.size > MAX_HASHED_BYTES or (not WINDOWS and int(mode, 8) != state.mode):
        return False
    return _blob_id(path, state, "sha1" if len(blob) == 40 else "sha256") == blob


def _new_files(before: Snapshot) -> set[str]:
    names, _ = _walk(before.root)
    if not before.complete:  # a file past the limit was not seen, which does not make it new
        last = max((index for index, name in enumerate(names) if name in before.files), default=0)
        names = names[:last]
    return set(names) - before.files.keys()


def _walk(root: Path) -> tuple[list[str], bool]:
    """The files, shallowest first, and whether that is all of them."""
    names: list[str] = []
    folders = [""]
    for folder in folders:
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if not entry.is_dir(follow_symlinks=False):
                    names.append(folder + entry.name)
                elif entry.name not in _NOT_WALKED:
                    folders.append(f"{folder}{entry.name}/")
        if max(len(names), len(folders)) > MAX_WALKED_FILES:
            return names[:MAX_WALKED_FILES], False
    return names, True


def _state(path: Path) -> _State | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    mode = stat.S_IFMT(found.st_mode)
    if stat.S_ISREG(mode):  # as git records it
        mode |= 0o755 if found.st_mode & stat.S_IXUSR else 0o644
    return _State(mode, found.st_size, (found.st_mtime_ns, found.st_ctime_ns, found.st_ino))


def _differs(path: Path, before: _State | None) -> bool:
    now = _state(path)
    if now is None or before is None:
        return now != before
    if (now.mode, now.size) != (before.mode, before.size):
        return True
    return _blob_id(path, now) != before.digest if before.digest else now.stamp != before.stamp


def _blob_id(path: Path, state: _State, algorithm: str = "sha1") -> str | None:
    try:
        if not (stat.S_ISLNK(state.mode) or stat.S_ISREG(state.mode)):
            return None
        content = os.fsencode(path.readlink()) if stat.S_ISLNK(state.mode) else path.read_bytes()
    except OSError:
        return None
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
