"""Which sessions belong to the project at hand, from a subfolder or another git worktree too."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


class Project:
    """A git repository with all its worktrees. Outside git, a folder with those above and below it."""

    def __init__(self, cwd: Path) -> None:
        self._home = Path(os.path.realpath(Path.home()))
        self._cwd = Path(os.path.realpath(cwd))
        self._repositories: dict[Path, Path | None] = {}
        self._verdicts: dict[str, bool] = {}
        self._repository = self._repository_of(self._cwd)
        self.folders = list(dict.fromkeys([cwd, self._cwd, *self._cwd.parents, *self._worktrees()]))

    def holds(self, folder: str | None) -> bool:
        if not folder or "\0" in folder:
            return False
        if folder not in self._verdicts:
            self._verdicts[folder] = Path(folder).is_absolute() and self._holds(
                Path(os.path.realpath(folder))
            )
        return self._verdicts[folder]

    def _holds(self, folder: Path) -> bool:
        if self._repository_of(folder) != self._repository:
            return False
        if self._repository or folder == self._cwd:
            return True
        upper, lower = sorted((folder, self._cwd), key=lambda path: len(path.parts))
        return lower.is_relative_to(upper) and not self._is_shared(upper)

    def _is_shared(self, folder: Path) -> bool:
        """Whether unrelated projects lie under it."""
        return self._home.is_relative_to(folder) or folder == Path(os.path.realpath(tempfile.gettempdir()))

    def _repository_of(self, folder: Path) -> Path | None:
        """The git folder that all its worktrees share. A repository of dotfiles at home is no project."""
        for parent in (folder, *folder.parents):
            if parent == self._home:
                break
            if parent not in self._repositories:
                self._repositories[parent] = _common_git_dir(parent)
            if found := self._repositories[parent]:
                return found
        return None

    def _worktrees(self) -> list[Path]:
        if self._repository is None:
            return []
        linked = (_path_in(file) for file in self._repository.glob("worktrees/*/gitdir"))
        return [self._repository.parent, *(git_file.parent for git_file in linked if git_file)]


def _common_git_dir(folder: Path) -> Path | None:
    git = folder / ".git"
    with suppress(OSError):
        if git.is_dir():
            return Path(os.path.realpath(git))
    own = _path_in(git)
    return own and (_path_in(own / "commondir") or own)


def _path_in(file: Path) -> Path | None:
    """The path that one of git's link files holds."""
    with suppress(OSError, ValueError):
        if file.is_file():
            target = os.fsdecode(file.read_bytes()).strip().removeprefix("gitdir: ")
            return Path(os.path.realpath(file.parent / target))
    return None
