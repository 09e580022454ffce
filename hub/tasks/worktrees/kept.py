"""What aahub keeps for a worktree until `prune`: its git objects, and what `undo` needs."""

import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from hub.git import git, git_bytes, try_git
from schemas.task import Worktree


class Kept:
    """It lies beside the worktrees, so that a checkout gets here by one rename."""

    def __init__(self, worktree: Worktree) -> None:
        worktrees = Path(worktree.path).parent
        self.repository = Path(worktree.repository)
        self.ref = f"refs/aahub/{worktree.id}"
        self.folder = worktrees.with_name(f"{worktrees.name}-kept") / worktree.id
        self.checkout = self.folder / "checkout"  # while it is being closed, or if git cannot read it
        self.left_out = self.folder / "left-out"
        self.history = self.folder / "history"  # its reflog, and its submodules' git folders
        turn = f"-{worktree.parts}" if worktree.parts else ""  # each accept of a part keeps its own
        self.accepted = self.folder / f"accepted{turn}"  # the user's files before and after the accept
        self.undone = self.folder / "undone"
        self.merged = self.folder / "merged"  # its own files before and after the user's were merged in
        self.closing = self.folder / f"closing{turn}.json"
        self.ignored = self.folder / "ignored.json"  # the ignored files that were there before the task
        self.needs_setup = self.folder / "needs-setup"
        self._pack = self.folder / "objects.pack"

    def ignored_at_start(self) -> dict[str, list[int]]:
        """Each one's size and time, by its name."""
        return json.loads(self.ignored.read_bytes()) if self.ignored.exists() else {}

    def pin(self, commit: str) -> None:
        """Keep the history that the worktree starts from alive, whatever the user rewrites."""
        self._forget_killed_update()
        git(self.repository, "update-ref", self.ref, commit)

    def is_pinned_in(self, repository: Path) -> bool:
        return try_git(repository, "rev-parse", "--verify", "--quiet", self.ref) is not None

    def store(self, *objects: str) -> None:
        """In a pack of our own: under a ref, `git push --mirror` would publish uncommitted work."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        pinned = [f"^{self.ref}", f"^{self.ref}^{{tree}}"] if self.is_pinned_in(self.repository) else []
        partial = self._pack.with_suffix(".part")
        with partial.open("wb") as file:
            listed = "".join(f"{each}\n" for each in (*objects, *pinned)).encode()
            git_bytes(self.repository, "pack-objects", "--revs", "--stdout", stdin=listed, stdout=file)
        partial.replace(self._pack)

    def restore(self) -> None:
        """Give the repository back what `git gc` has taken."""
        if self._pack.exists():
            with self._pack.open("rb") as file:
                git_bytes(self.repository, "unpack-objects", "-q", stdin=file)

    def drop(self) -> None:
        self._forget_killed_update()
        try_git(self.repository, "update-ref", "-d", self.ref)
        remove_tree(self.folder)

    def _forget_killed_update(self) -> None:
        if lock := try_git(self.repository, "rev-parse", "--git-path", f"{self.ref}.lock"):
            with suppress(OSError):
                (self.repository / lock).unlink()


def remove_tree(folder: Path) -> None:
    """Also what is write-protected, as Go's module cache is. What cannot be removed is moved aside."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (os.curdir, *folders, *files)):
            with suppress(OSError):
                if not path.is_symlink() and (path.is_dir() or os.name == "nt"):
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # such as what a container wrote as root
        folder.rename(folder.with_name(f"{folder.name}.unremovable-{os.urandom(4).hex()}"))
