"""Where a path really leads, and which rule patterns it falls under."""

import os
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path, PurePath

from adapters.folders import folders_to_top
from adapters.registry import CLIS
from hub.config.paths import config_dir, data_dir
from hub.policy import globs

MAX_PATH_LENGTH = 4_096
WORKTREES_FOLDER = "worktrees"

# Git and aahub run what these say. Each adapter adds its own.
_RUNS_CODE = (".git", ".aahub", ".husky", ".githooks", ".gitconfig")


@dataclass(frozen=True, slots=True)
class Place:
    """A path as it was written, made absolute, and the `real` one that its links lead to."""

    written: Path
    real: Path
    workspace: Path

    @property
    def inside(self) -> bool:
        return self.real.is_relative_to(self.workspace)

    @property
    def shown(self) -> str:
        return _name(self.real, self.workspace)

    @property
    def _names(self) -> set[str]:
        """From the repository's top too, or a task that starts in a guarded folder would be free in it."""
        folders = {self.workspace, _top(self.workspace)}
        return {_name(path, folder) for path in {self.written, self.real} for folder in folders}

    @property
    def is_aahubs(self) -> bool:
        """Whether it is in aahub's own folders. A workspace in there, such as a worktree, is not."""
        worktrees = real_path(data_dir()) / WORKTREES_FOLDER
        exempt = next((each for each in self.workspace.parents if each.parent == worktrees), self.workspace)
        for folder in {real_path(config_dir()), real_path(data_dir())}:
            in_workspace = folder in exempt.parents and self.real.is_relative_to(exempt)
            if _folded(self.real).is_relative_to(_folded(folder)) and not in_workspace:
                return True
        return False

    @property
    def runs_code(self) -> bool:
        """Whether git or an agent would run what is written there."""
        return any(map(names_config, self._names))

    def is_caught_by(self, pattern: str) -> bool:
        """The wide reading, for `deny` and `ask`: by either name, at any depth, in any letter case."""
        anchored = pattern.startswith("./")
        pattern = self._spelled_out(pattern)
        if not anchored and not _is_absolute(pattern):
            pattern = f"**/{pattern}"
        names = {self.written.as_posix(), self.real.as_posix()} if _is_absolute(pattern) else self._names
        patterns = {pattern, _through_links(pattern)}
        return any(_within(_fold(each), _fold(name)) for each in patterns for name in names)

    def is_covered_by(self, patterns: list[str]) -> bool:
        """The narrow reading, for `allow` and `unless`: by the real path, from the workspace."""
        for pattern in map(self._spelled_out, patterns):
            if _is_absolute(pattern):
                # Not through the links of a path in the workspace, which a clone can bring.
                real = pattern if Path(pattern).is_relative_to(self.workspace) else _through_links(pattern)
                if _within(real, self.real.as_posix()):
                    return True
            elif self.inside and _within(pattern, self.shown):
                return True
        return False

    def _spelled_out(self, pattern: str) -> str:
        path = PurePath(os.path.expanduser(pattern))  # noqa: PTH111
        if ".." in path.parts:
            path = PurePath(os.path.normpath(PurePath(globs.escape(str(self.workspace)), path)))
        return path.as_posix().rstrip("/") or "/*"


def locate(path: str, workspace: Path, start: Path | None = None) -> Place:
    """`workspace` is a real path. A relative `path` is from `start`, or else from the workspace."""
    joined = (start or workspace) / os.path.expanduser(path.replace("\0", ""))  # noqa: PTH111
    return Place(Path(os.path.normpath(joined)), real_path(joined), workspace)


def real_path(path: Path) -> Path:
    """A path that cannot be followed counts as the root, which is outside every workspace."""
    try:
        if len(str(path)) <= MAX_PATH_LENGTH:
            # After a loop of links, `realpath` leaves the rest of the path unresolved.
            return Path(os.path.realpath(os.path.realpath(path)))
    except (OSError, ValueError, RecursionError):
        pass
    return Path(path.anchor)


def names_config(name: str) -> bool:
    # Windows drops the dots and spaces that end a name.
    name = "/".join(part.rstrip(". ") for part in name.casefold().split("/"))
    return any(_within(f"**/{pattern}", name) for pattern in _config_patterns())


@cache
def _config_patterns() -> tuple[str, ...]:
    projects = [adapter.project for adapter in CLIS if adapter.project]
    brought = (pattern for project in projects for pattern in (*project.PATTERNS, *project.HOUSEKEEPING))
    return (*_RUNS_CODE, *(pattern.casefold() for pattern in brought))


def _name(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


@lru_cache(maxsize=64)
def _top(workspace: Path) -> Path:
    top = folders_to_top(workspace)[-1]
    return workspace if top == real_path(Path.home()) else top


def _within(pattern: str, name: str) -> bool:
    """A pattern for a folder covers all that is in it."""
    return pattern == "." or globs.matches(pattern, name) or globs.matches(f"{pattern}/*", name)


def _is_absolute(pattern: str) -> bool:
    return bool(PurePath(pattern).anchor)


def _through_links(pattern: str) -> str:
    """So that `/tmp/*` holds where /tmp is a link."""
    return real_path(Path(pattern)).as_posix() if _is_absolute(pattern) else pattern


def _folded(path: Path) -> PurePath:
    return PurePath(_fold(str(path)))


def _fold(name: str) -> str:
    """Some file systems ignore letter case, and how an accent is encoded."""
    return unicodedata.normalize("NFC", name).casefold()
