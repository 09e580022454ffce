"""Replace some of the user's files, in a way that can be stopped at any instant, then finished or reversed.

Both versions of each file are first copied aside byte for byte, since git's filters can lose line endings
or a notebook's outputs. Each file is then replaced by one rename, so it is always one version or the other.
"""

import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from hub.tasks.trees import is_file_or_link
from schemas.errors import HubError
from schemas.text import some_of

_PARTIAL = ".aahub-partial"
_CHUNK = 1 << 20


class Swap:
    """A file that only `old` holds is deleted, and one that only `new` holds is added.

    Where the user's file system takes two spellings for one name, both hold the file under its old spelling,
    and it gets the new one last.
    """

    def __init__(self, root: Path, folder: Path) -> None:
        self.root = root
        self.old = folder / "before"
        self.new = folder / "after"
        self._respellings = folder / "respellings.json"

    def respellings(self) -> list[tuple[str, str]]:
        """Old and new names."""
        return json.loads(self._respellings.read_bytes()) if self._respellings.exists() else []

    def plan_respellings(self, pairs: list[tuple[str, str]]) -> None:
        if pairs:
            self._respellings.parent.mkdir(parents=True, exist_ok=True)
            self._respellings.write_text(json.dumps(pairs), encoding="ascii")

    def names(self) -> list[str]:
        return sorted({*_files_under(self.old), *_files_under(self.new)})

    def blocked(self) -> list[str]:
        """The files that cannot be written: something else is in the way, or their folder is read-only."""
        names = self.names()
        deleted = {self.root / name for name in names if not is_file_or_link(self.new, name)}
        blocked = []
        for name in names:
            path, folder = self.root / name, self.root
            for part in Path(name).parent.parts:
                if not is_folder(folder / part):
                    in_the_way = [folder / part] if os.path.lexists(folder / part) else []
                    break
                folder /= part
            else:
                inside = _files_under(path) if is_folder(path) and path not in deleted else []
                in_the_way = [path / each for each in inside]
            if not deleted.issuperset(in_the_way) or not os.access(folder, os.W_OK):
                blocked.append(name)
        return blocked

    def apply(self) -> None:
        """Go on from wherever an earlier try stopped. Raises HubError at a file that is neither version."""
        pending = [name for name in self.names() if not have_same(self.root, self.new, name)]
        self._require_untouched(pending)
        for name in _deletions_first(self.new, pending):
            self._require_untouched([name])
            _put(self.new, self.root, name)
            if is_file_or_link(self.new, name) and not (self.new / name).is_symlink():
                shutil.copymode(self.root / name, self.new / name)  # a FAT drive has modes of its own
        self._tidy(self.new)
        for old, new in self.respellings():
            _respell(self.root, old, new)

    def reverse(self) -> None:
        """A file that someone has changed since is theirs, and stays."""
        for old, new in self.respellings():
            _respell(self.root, new, old)
        self._tidy(self.new)
        for name in _deletions_first(self.old, self.names()):
            if have_same(self.root, self.new, name) and not have_same(self.root, self.old, name):
                with suppress(FileExistsError, FileNotFoundError):
                    _put(self.old, self.root, name)
        self._tidy(self.old)

    def _require_untouched(self, names: list[str]) -> None:
        if edited := [name for name in names if not have_same(self.root, self.old, name)]:
            raise HubError(
                f"Nothing was applied, because these files changed meanwhile: {some_of(edited, 10)}.",
                recovery="Try again.",
                error_class="conflict",
            )

    def _tidy(self, version: Path) -> None:
        """Remove half-written files, and the folders that deleting left empty."""
        names = self.names()
        for folder in {Path(name).parent for name in names}:
            with suppress(OSError):
                (self.root / folder / _PARTIAL).unlink()
        absent = (Path(name) for name in names if not is_file_or_link(version, name))
        for folder in sorted({each for name in absent for each in name.parents[:-1]}, reverse=True):
            with suppress(OSError):
                if not (self.root / folder).samefile(os.curdir):  # the user's shell may stand in it
                    (self.root / folder).rmdir()


def copy_file(source: Path, target: Path, name: str) -> None:
    """Copy `name` from one folder to the other, with its mode, if it is there."""
    if is_file_or_link(source, name):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, target / name, follow_symlinks=False)


def have_same(first: Path, second: Path, name: str) -> bool:
    """Whether both folders hold the same file under `name`, or both hold none."""
    present = [is_file_or_link(folder, name) for folder in (first, second)]
    if not all(present):
        return not any(present)
    one, other = first / name, second / name
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return mode_of(one) == mode_of(other) and have_same_bytes(one, other)


def have_same_bytes(one: Path, other: Path) -> bool:
    """`filecmp` would answer from its cache for a file that was replaced within one clock tick."""
    if one.stat().st_size != other.stat().st_size:
        return False
    with one.open("rb") as left, other.open("rb") as right:
        return all(chunk == right.read(_CHUNK) for chunk in iter(lambda: left.read(_CHUNK), b""))


def mode_of(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def _put(source: Path, root: Path, name: str) -> None:
    path = root / name
    if not is_file_or_link(source, name):
        path.unlink()
        return
    for folder in (root / each for each in reversed(Path(name).parents[:-1])):
        if not is_folder(folder):
            folder.mkdir()  # fails at a link, which could lead out of the repository
    if is_folder(path):
        if any(_files_under(path)):
            raise FileExistsError(path)
        shutil.rmtree(path)
    partial = path.with_name(_PARTIAL)
    partial.unlink(missing_ok=True)
    if not (source / name).is_symlink():
        partial.touch(0o600)  # so that a private file is never readable by others
    shutil.copy(source / name, partial, follow_symlinks=False)
    partial.replace(path)


def _respell(root: Path, old: str, new: str) -> None:
    for was, wanted in zip(old.split("/"), new.split("/"), strict=True):
        if was != wanted and os.path.lexists(root / was):
            (root / was).rename(root / wanted)
        root /= wanted


def _deletions_first(version: Path, names: list[str]) -> list[str]:
    """A file may have to make way for a folder."""
    return sorted(names, key=lambda name: is_file_or_link(version, name))


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files_under(folder: Path) -> list[str]:
    names, folders = [], [""] if folder.is_dir() else []
    for inner in folders:
        for entry in os.scandir(folder / inner):
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{inner}{entry.name}/")
            else:
                names.append(inner + entry.name)
    return names
