"""Which sessions belong to the project at hand, whatever became of the folder that they ran in."""

import os
import tempfile
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from adapters.host.spelling import on_disk
from adapters.stored import Origin
from hub.sessions.git_folders import History, birthmark, common_git_dir, linked_worktrees
from hub.store import checkouts
from hub.store.checkouts import Owner


class Project:
    """A git repository with all its worktrees. Outside git, a folder with those above and below it."""

    def __init__(self, cwd: Path) -> None:
        self._home = on_disk(Path.home())
        self._cwd = on_disk(cwd)
        self._repositories: dict[Path, Path | None] = {}
        self._verdicts: dict[str, bool | None] = {}
        self._asked: set[tuple[str, str]] = set()
        self._repository = repository = self._repository_of(self._cwd)
        self._linked = linked_worktrees(repository) if repository else []
        self._history = repository and History(repository)
        main = [repository.parent] if repository else []
        self.folders = list(dict.fromkeys([cwd, self._cwd, *self._cwd.parents, *main, *self._linked]))

    def holds(self, folder: str | None) -> bool:
        if not folder or "\0" in folder:
            return False
        if folder not in self._verdicts:
            if not self._verdicts:
                self.remember()
            self._verdicts[folder] = Path(folder).is_absolute() and self._holds(Path(folder))
        return bool(self._verdicts[folder])

    def holds_session(self, folder: str | None, agent: str, origin: Callable[[], Origin | None]) -> bool:
        """Where nothing is left of the folder, each agent's first session in it is asked for its origin."""
        if self.holds(folder):
            return True
        if not (folder and self._history) or self._verdicts.get(folder, False) is False:
            return False
        if (folder, agent) not in self._asked:
            self._asked.add((folder, agent))
            if (found := origin()) and self._history.knows(found):
                self._verdicts[folder] = True
                self._remember(Path(folder))
        return bool(self._verdicts[folder])

    def remember(self) -> None:
        """Note the project's checkouts, so that their sessions are known after one is removed or moved."""
        if top := self._top_of(self._cwd):
            self._remember(top, *self._linked)

    def _remember(self, *folders: Path) -> None:
        assert self._repository
        checkouts.remember(folders, Owner(self._repository, birthmark(self._repository)))

    def _holds(self, written: Path) -> bool | None:
        """None where the folder is gone, and nothing says whose it was."""
        folder = on_disk(written)
        repository = self._repository_of(folder)
        if self._repository is None:
            upper, lower = sorted((folder, self._cwd), key=lambda path: len(path.parts))
            is_near = lower.is_relative_to(upper) and not self._is_shared(upper)
            return repository is None and (folder == self._cwd or is_near)
        if repository == self._repository:
            if written != folder:  # the link may go
                self._remember(written)
            return True
        is_gone = not os.path.isdir(folder)  # noqa: PTH112 - never raises
        if not is_gone and repository:
            return False
        if is_gone and any(map(folder.is_relative_to, self._linked)):
            return True
        if owner := self._former_owner(folder):
            if owner.birthmark and owner.birthmark == birthmark(self._repository):
                return True
            if os.path.isdir(owner.place):  # noqa: PTH112
                return self._repository_at(owner) == self._repository
        return None if is_gone else False

    def _former_owner(self, folder: Path) -> Owner | None:
        top = self._top_of(folder)
        return checkouts.owner_of(takewhile(lambda each: each != top, (folder, *folder.parents)))

    def _repository_at(self, owner: Owner) -> Path | None:
        return owner.place if (owner.place / "HEAD").is_file() else self._repository_of(owner.place)

    def _is_shared(self, folder: Path) -> bool:
        """Whether unrelated projects lie under it."""
        return self._home.is_relative_to(folder) or folder == on_disk(tempfile.gettempdir())

    def _repository_of(self, folder: Path) -> Path | None:
        """The git folder that all its worktrees share."""
        top = self._top_of(folder)
        return top and self._repositories[top]

    def _top_of(self, folder: Path) -> Path | None:
        """A repository of dotfiles at home is no project."""
        for parent in takewhile(lambda each: each != self._home, (folder, *folder.parents)):
            if parent not in self._repositories:
                self._repositories[parent] = common_git_dir(parent)
            if self._repositories[parent]:
                return parent
        return None

    def stand_in(self, gone: str | None) -> Path | None:
        """Where the work of another project's folder that is gone can go on. None for this project's."""
        if not gone or "\0" in gone or not Path(gone).is_absolute() or self.holds(gone):
            return None
        folder = on_disk(gone)
        owner = self._former_owner(folder)
        return self._top_of(owner.place if owner and os.path.isdir(owner.place) else folder)  # noqa: PTH112
