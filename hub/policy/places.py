"""Where a path really leads, and which rule patterns it falls under."""

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePath

from adapters.host.spelling import fold, on_disk
from hub.config.paths import own_dirs
from hub.policy import globs
from hub.policy.account_homes import under_usual_names
from hub.policy.checkouts import Checkouts, checkouts_of, made_by_aahub
from schemas.policy import escape_glob

MAX_FILES = 50_000
MAX_PATH_LENGTH = 4_096
ANY_NAME = "\x01"
"""Only a pattern for all that is in a folder matches a file of this name."""

# Git and aahub run what these say. Each adapter adds its own.
_RUNS_CODE = (".git", ".aahub", ".husky", ".githooks", ".gitconfig")


@dataclass(frozen=True)
class Place:
    """A path as it was written, made absolute, and the `real` one that its links lead to.

    A `doubtful` one is among those that a command may touch, and may well be spared.
    """

    written: Path
    real: Path
    workspace: Path
    doubtful: bool = False

    @property
    def inside(self) -> bool:
        return self.real.is_relative_to(self.workspace)

    @property
    def shown(self) -> str:
        return _name(self.real.as_posix(), self.workspace)

    @cached_property
    def _paths(self) -> set[str]:
        return {self.written.as_posix(), self.real.as_posix()}

    @cached_property
    def _inner(self) -> set[str]:
        return {inner for inner in map(checkouts_of(self.workspace).inner, self._paths) if inner is not None}

    @cached_property
    def _names(self) -> set[str]:
        """From the repository's top too, or a task that starts in a guarded folder would be free in it."""
        checkouts = checkouts_of(self.workspace)
        paths = self._paths | {checkouts.own.as_posix() + inner for inner in self._inner}
        folders = {self.workspace, checkouts.top, checkouts.own}
        return {_name(path, folder) for path in paths for folder in folders}

    @property
    def is_aahubs(self) -> bool:
        """Whether it is in aahub's own folders. A workspace in there, such as a worktree, is not."""
        exempt = made_by_aahub(self.workspace) or self.workspace
        for folder in map(real_path, own_dirs()):
            in_workspace = folder in exempt.parents and self.real.is_relative_to(exempt)
            if _folded(self.real).is_relative_to(_folded(folder)) and not in_workspace:
                return True
        return False

    def is_of(self, record: str | None) -> bool:
        """Whether it is that record or its folder, which holds nothing else."""
        return record is not None and self.real in (real_path(Path(record)), real_path(Path(record).parent))

    @property
    def runs_code(self) -> bool:
        """Whether git or an agent would run what is written there."""
        return any(map(names_config, (*self._names, *under_usual_names(self.real))))

    def is_caught_by(self, pattern: str) -> bool:
        """The wide reading, for `deny` and `ask`: by either name, at any depth, in any letter case."""
        for reading, tops in _wide_readings(pattern, checkouts_of(self.workspace)):
            names = self._names if tops is None else self._paths | {t + i for t in tops for i in self._inner}
            if any(_within(reading, fold(name)) for name in names):
                return True
        return False

    def is_covered_by(self, patterns: list[str]) -> bool:
        """The narrow reading, for `allow` and `unless`: by the real path, from the workspace."""
        checkouts, real = checkouts_of(self.workspace), self.real.as_posix()
        for pattern in patterns:
            for reading, tops in _narrow_readings(pattern, checkouts):
                if tops is None:
                    names = [self.shown] if self.inside else []
                elif tops and self.real.is_relative_to(checkouts.own):
                    names = [real, *(top + real.removeprefix(checkouts.own.as_posix()) for top in tops)]
                else:
                    names = [real]
                if any(_within(reading, name) for name in names):
                    return True
        return False


_Readings = list[tuple[str, list[str] | None]]
"""What a pattern may mean. A full path comes with the tops of the checkouts whose files it may name."""


@lru_cache(maxsize=8192)
def _wide_readings(pattern: str, checkouts: Checkouts) -> _Readings:
    spelled = {_spelled_out(pattern, start) for start in checkouts.starts()}
    if not _is_absolute(first := min(spelled)):
        return [(fold(first if pattern.startswith("./") else f"**/{first}"), None)]
    readings = {fold(each) for path in spelled for each in (path, _through_links(path))}
    return [(reading, _tops_meant(reading, checkouts)) for reading in readings]


@lru_cache(maxsize=8192)
def _narrow_readings(pattern: str, checkouts: Checkouts) -> _Readings:
    spelled = {_spelled_out(pattern, start) for start in checkouts.starts()}
    if not _is_absolute(first := min(spelled)):
        return [(first, None)]
    # Not through the links of a path in the project, which a clone can bring.
    readings = {path if checkouts.inner(path) is not None else _through_links(path) for path in spelled}
    return [(reading, _tops_meant(fold(reading), checkouts)) for reading in readings]


def _tops_meant(pattern: str, checkouts: Checkouts) -> list[str]:
    """A pattern for the whole of a checkout means that one, and what aahub makes from it, but no other."""
    fixed = re.split(r"[*?\[]", pattern)[0]
    tops = []
    for checkout in (*checkouts.origins, checkouts.own, *checkouts.others):
        top = fold(checkout.as_posix())
        if (fixed.startswith(top) or top.startswith(fixed)) and (
            checkout in checkouts.origins or not _within(pattern, f"{top}/{ANY_NAME}")
        ):
            tops.append(checkout.as_posix())
    return tops


def _spelled_out(pattern: str, start: Path) -> str:
    path = PurePath(os.path.expanduser(pattern))  # noqa: PTH111
    if ".." in path.parts:
        path = PurePath(os.path.normpath(PurePath(escape_glob(str(start)), path)))
    return path.as_posix().rstrip("/") or "/*"


def anchored(pattern: str, workspace: Path, *, at_any_depth: bool) -> str:
    """The pattern as a full path, which means the same in any other workspace."""
    spelled = _spelled_out(pattern, workspace)
    between = "**" if at_any_depth and not pattern.startswith("./") else ""
    return PurePath(escape_glob(workspace.as_posix()), between, spelled).as_posix()


def locate(path: str, workspace: Path, start: Path | None = None) -> Place:
    """`workspace` is a real path. A relative `path` is from `start`, or else from the workspace."""
    joined = (start or workspace) / os.path.expanduser(path.replace("\0", ""))  # noqa: PTH111
    return Place(Path(os.path.normpath(joined)), real_path(joined), workspace)


def real_path(path: Path) -> Path:
    """A path that cannot be followed counts as the root, which is outside every workspace."""
    try:
        if len(str(path)) <= MAX_PATH_LENGTH:
            # After a loop of links, `realpath` leaves the rest of the path unresolved.
            return on_disk(os.path.realpath(path))
    except (OSError, ValueError, RecursionError):
        pass
    return Path(path.anchor)


def names_config(name: str) -> bool:
    # Windows drops the dots and spaces that end a name.
    name = "/".join(part.rstrip(". ") for part in name.casefold().split("/"))
    return any(_within(f"**/{pattern}", name) for pattern in _config_patterns())


@cache
def _config_patterns() -> tuple[str, ...]:
    from hub.config.agent_names import installed_adapters  # a hook that judges a call does without it

    projects = [adapter.project for adapter in installed_adapters() if adapter.project]
    patterns = (pattern for project in projects for pattern in (*project.PATTERNS, *project.HOUSEKEEPING))
    return (*_RUNS_CODE, *(pattern.casefold() for pattern in patterns))


def _name(path: str, folder: Path) -> str:
    start = f"{folder.as_posix().rstrip('/')}/"
    return path[len(start) :] or "." if f"{path}/".startswith(start) else path


def _within(pattern: str, name: str) -> bool:
    """A pattern for a folder covers all that is in it."""
    return pattern == "." or globs.matches(pattern, name) or globs.matches(f"{pattern}/*", name)


def _is_absolute(pattern: str) -> bool:
    return bool(PurePath(pattern).anchor)


def _through_links(pattern: str) -> str:
    """So that `/tmp/*` holds where /tmp is a link."""
    return real_path(Path(pattern)).as_posix() if _is_absolute(pattern) else pattern


def _folded(path: Path) -> PurePath:
    return PurePath(fold(str(path)))
