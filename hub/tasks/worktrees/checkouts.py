"""Making, finding and removing a worktree's folder. The user's index, branch and stash are never touched.

Its HEAD is the user's, and their uncommitted work lies on top as uncommitted work, as in their own folder.
The commit `base` records those files, but is on no branch's history, so no push can take it along.
"""

import os
import shutil
import tempfile
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from stat import S_ISREG

from adapters.host.spelling import fold, on_disk
from hub.config.files import read_user_file
from hub.config.locks import changing
from hub.config.paths import private_dir, work_dir
from hub.git import TIMEOUT_SECONDS, git, git_paths, head_commit, repository_root, try_git
from hub.policy.checkouts import WORKTREES_FOLDER
from hub.tasks.trees import (
    commit_tree,
    overlooked_files,
    repositories_inside,
    require_repository,
    tree_changes,
    tree_on_disk,
    update_index,
    write_files,
)
from hub.tasks.worktrees.kept import Kept, remove_tree
from hub.tasks.worktrees.work import note_ignored_files
from schemas.errors import HubError
from schemas.task import Worktree

INCLUDE_FILE = ".worktreeinclude"

_BASE_MESSAGE = "Uncommitted work from before the task"


def plan_worktree(cwd: Path, task_id: str) -> Worktree:
    """A worktree that has no folder yet."""
    root = require_repository(cwd, "A worktree")
    path = on_disk(private_dir(WORKTREES_FOLDER, under=work_dir())) / task_id
    return Worktree(path=str(path), repository=str(root), base=head_commit(root) or "", empty=True)


def fill(worktree: Worktree) -> Worktree:
    """Make its folder from what the user sees now."""
    require_origin(worktree)
    root = Path(worktree.repository)
    if Path(worktree.path).exists() and not Kept(worktree).folder.exists():  # so not a half-made one of ours
        raise HubError(f"{worktree.path} is in the way of the task's worktree.", recovery="Move it away.")
    head = head_commit(root) or commit_tree(root, git(root, "mktree"), None, "Start")
    worktree = replace(worktree, base=_commit_files(root, head), empty=False)
    kept = Kept(worktree)
    try:
        kept.pin(head)
        kept.store(worktree.base)
        check_out(worktree, head, worktree.base)
        _copy_filtered(worktree, head)
        kept.needs_setup.touch()
    except BaseException:
        remove(worktree)
        kept.drop()
        raise
    return worktree


def check_out(worktree: Worktree, head: str, files: str) -> None:
    """Make its folder anew, at the commit `head`, with the tree `files` on disk."""
    root, path = Path(worktree.repository), Path(worktree.path)
    remove(worktree)
    with _lock():  # git cannot list worktrees while another is half made
        git(root, "worktree", "add", "--detach", "--no-checkout", str(path), head)
    git(path, "reset", "--hard", "--quiet")
    changes = [change for change in tree_changes(root, head, files) if not change.is_submodule]
    for change in changes:
        if change.old:
            (path / change.name).unlink(missing_ok=True)
    written = {fold(change.name) for change in changes if change.new}
    for name in (change.name for change in changes if not change.new and fold(change.name) in written):
        with suppress(OSError):  # or on a Mac, a folder would keep its old spelling
            os.removedirs((path / name).parent)
    write_files(path, files, [change.name for change in changes if change.new], path)
    # These are often local secrets, which the agent's `git commit -a` must pass over too.
    overlooked = set(overlooked_files(root)) & {change.name for change in changes if change.old}
    update_index(path, {}, overlooked, "--assume-unchanged")
    _copy_included(root, path)
    note_ignored_files(worktree)


def after_setup(worktree: Worktree) -> Worktree:
    """The worktree with its present files as the base, so that what setup made is not the task's work."""
    base = _commit_files(Path(worktree.path), worktree.base, with_nested=True)
    Kept(worktree).store(base)
    note_ignored_files(worktree)
    return replace(worktree, base=base)


def base_commit(root: Path, tree: str, parent: str | None) -> str:
    return commit_tree(root, tree, parent, _BASE_MESSAGE)


def not_brought(worktree: Worktree) -> list[str]:
    """The user's submodules and other repositories inside theirs, whose files a worktree does not get."""
    path = Path(worktree.path)
    inside = repositories_inside(Path(worktree.repository))
    return [name for name in inside if not (path / name / ".git").exists()]


def starting_points(worktree: Worktree) -> list[str]:
    """The user's HEAD then, and where the worktree's history parts from it: the empty tree for nowhere."""
    path = Path(worktree.path)
    points = []
    for commit in (worktree.base, try_git(path, "merge-base", worktree.base, "HEAD")):
        # A worktree of 0.1.0 has `base` on its history.
        while commit and git(path, "log", "-1", "--format=%s", commit) == _BASE_MESSAGE:
            commit = try_git(path, "rev-parse", "--verify", "--quiet", f"{commit}^")
        points.append(commit or git(path, "mktree"))
    return list(dict.fromkeys(points))


def follow_repository(worktree: Worktree) -> Worktree:
    """A repository that was renamed or moved is found again when aahub is run in it."""
    path, kept = Path(worktree.path), Kept(worktree)
    old = Path(worktree.repository)
    if old.exists() if worktree.empty else kept.is_pinned_in(old):
        return worktree
    here = repository_root(os.curdir)
    mark = worktree.base if worktree.empty else kept.ref  # nothing is kept for an empty one
    if here is None or here.parent == path.parent or try_git(here, "cat-file", "-e", mark) is None:
        return worktree
    if path.exists():
        with _lock():
            try_git(here, "worktree", "repair", str(path))
    return replace(worktree, repository=str(here))


def require_origin(worktree: Worktree) -> None:
    if not repository_root(worktree.repository):
        raise HubError(
            f"The repository {worktree.repository} is gone.",
            recovery=f"If it was moved, run this again in its new folder, with the task's id: {worktree.id}",
        )


def emptied(worktree: Worktree) -> Worktree:
    """Its base becomes a commit that outlasts `git gc`, by which a moved repository is known again."""
    return replace(worktree, empty=True, base=head_commit(worktree.path) or worktree.base)


def require_checkout(worktree: Worktree) -> None:
    """Raises HubError unless git can read the work in it."""
    path = Path(worktree.path)
    if not path.exists():
        raise HubError(
            f"The worktree {path} is gone.", recovery=f"Close it with `aahub tasks discard {worktree.id}`."
        )
    if repository_root(path) != path or not repository_root(worktree.repository):
        raise HubError(
            f"The worktree {path} has lost its repository, {worktree.repository}.",
            recovery="If that was moved, run this again in its new folder. Else copy the files by hand.",
        )
    if try_git(path, "rev-list", "--quiet", "--objects", f"{worktree.base}^!") is None:
        Kept(worktree).restore()


def remove(worktree: Worktree) -> None:
    """Only this worktree's entry goes: `git worktree prune` would drop the user's unmounted ones too."""
    remove_tree(Path(worktree.path))
    with _lock():
        try_git(worktree.repository, "worktree", "remove", "--force", "--force", worktree.path)


def _lock() -> AbstractContextManager[None]:
    return changing("worktrees", "a worktree", patience=TIMEOUT_SECONDS)


def _commit_files(root: Path, parent: str, *, with_nested: bool = False) -> str:
    tree = tree_on_disk(root, with_nested=with_nested)
    if tree == git(root, "rev-parse", f"{parent}^{{tree}}"):
        return parent
    return base_commit(root, tree, parent)


def _copy_filtered(worktree: Worktree, head: str) -> None:
    """The user's own bytes, where git's filters gave others: line endings, or a notebook's outputs."""
    root, path = Path(worktree.repository), Path(worktree.path)
    copied = set()
    for name in git_paths(root, "ls-tree", "-r", "--name-only", "-z", worktree.base):
        with suppress(FileNotFoundError, NotADirectoryError):  # a sparse checkout lacks it
            mine, made = (os.lstat(f"{folder}/{name}") for folder in (root, path))
            if mine.st_size != made.st_size and S_ISREG(mine.st_mode) and S_ISREG(made.st_mode):
                shutil.copyfile(root / name, path / name)
                copied.add(name)
    # Or `git status` would take the new size for a change.
    update_index(path, {}, copied - {change.name for change in tree_changes(root, head, worktree.base)})


def _copy_included(root: Path, target: Path) -> None:
    if not (root / INCLUDE_FILE).is_file():
        return
    patterns = read_user_file(root / INCLUDE_FILE, what="include file", limit=1_000_000)
    with tempfile.TemporaryDirectory(prefix="aahub-include-") as folder:
        clean = Path(folder, "patterns")
        clean.write_bytes("".join(f"{line.strip()}\n" for line in patterns.splitlines()).encode())
        names = git_paths(root, "ls-files", "-z", "--others", "--ignored", f"--exclude-from={clean}")
    for name in names:
        if not name.endswith("/") and not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, target / name, follow_symlinks=False)
