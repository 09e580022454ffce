"""What a task did in its worktree: what git can carry back, and what it cannot."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from adapters.host.spelling import fold
from hub.config.files import write_atomically
from hub.git import git, git_bytes, git_paths, head_commit, repository_root, try_git
from hub.policy.places import names_config
from hub.policy.project_files import essence, is_housekeeping
from hub.tasks.changes import CACHES
from hub.tasks.trees import (
    Change,
    Environment,
    is_file_or_link,
    private_index,
    submodules_of,
    tree_changes,
    update_index,
    with_entries,
)
from hub.tasks.worktrees.kept import Kept
from hub.tasks.worktrees.swap import have_same
from schemas.task import Worktree
from schemas.text import some_of


@dataclass(frozen=True, slots=True)
class Work:
    """`tree` is its files, committed or not. The lists name what that tree lacks."""

    tree: str
    has_changes: bool
    ignored: list[str]
    submodules: list[str]
    commits: list[str]
    left_behind: list[str]
    """Those of the task's `commits` that it switched away from."""

    @property
    def is_empty(self) -> bool:
        return not (self.has_changes or self.ignored or self.submodules or self.commits)

    @property
    def left_out(self) -> list[str]:
        """A phrase for each kind of work that `tree` lacks."""
        kinds = {
            "files that git ignores": self.ignored,
            "changes to submodules": self.submodules,
            "commits that are not checked out": [commit[:10] for commit in self.left_behind],
        }
        return [f"{kind}: {some_of(names, 10)}" for kind, names in kinds.items() if names]


def work_in(worktree: Worktree, *, with_ignored: bool = False) -> Work:
    path = Path(worktree.path)
    with private_index(path, with_nested=True) as env:
        # A file that the task untracked and had ignored is not deleted, and the user's copy must stay.
        options = ("diff-index", "--cached", "--name-only", "-z", worktree.base)
        gone, added = (git_paths(path, *options, f"--diff-filter={kind}", env=env) for kind in "DA")
        respelled = set(map(fold, added))  # on a Mac, the old spelling of a name still finds the file
        gone = [name for name in gone if fold(name) not in respelled]
        update_index(path, env, (name for name in gone if is_file_or_link(path, name)), "--add", "--replace")
        ignored = _new_ignored_files(worktree, env)
        if with_ignored:
            files = {name for name in ignored if Path(name).name != ".git"}
            update_index(path, env, files, "--add", "--replace")
            ignored = [name for name in ignored if name not in files]
        tree = git(path, "write-tree", env=env)
    changes = tree_changes(path, worktree.base, tree)
    undone = {each.name: each.old for each in changes if each.is_submodule or _is_clis_own(path, each)}
    submodules = {each.name for each in changes if each.is_submodule} | set(_edited_submodules(worktree))
    commits, left_behind = _commits(path)
    return Work(
        tree=with_entries(path, tree, undone),
        has_changes=len(changes) > len(undone),
        ignored=ignored,
        submodules=sorted(submodules),
        commits=commits,
        left_behind=left_behind,
    )


def filtered_files(worktree: Worktree, tree: str) -> list[str]:
    """The task's files that git's filters have changed on their way into `tree`."""
    path = Path(worktree.path)
    changes = tree_changes(path, worktree.base, tree)
    blobs = {each.name: each.new.id for each in changes if each.new and is_file_or_link(path, each.name)}
    listed = "".join(f"{each}\n" for each in blobs.values()).encode()
    sizes = git(path, "cat-file", "--batch-check=%(objectsize)", stdin=listed).split()
    return [
        name for name, size in zip(blobs, sizes, strict=True) if int(size) != (path / name).lstat().st_size
    ]


def note_ignored_files(worktree: Worktree) -> None:
    """Those that are there now are not the task's work, unless it changes them."""
    path = Path(worktree.path)
    with private_index(path, with_nested=True) as env:
        write_atomically(Kept(worktree).ignored, json.dumps(dict(_ignored_files(path, env))))


def _new_ignored_files(worktree: Worktree, env: Environment) -> list[str]:
    path, before = Path(worktree.path), Kept(worktree).ignored_at_start()
    return sorted(
        name
        for name, stamp in _ignored_files(path, env)
        if stamp != before.get(name)
        and not is_housekeeping(name)
        and (Path(name).name == ".git" or not have_same(path, Path(worktree.repository), name))
    )


def _ignored_files(root: Path, env: Environment) -> Iterator[tuple[str, list[int]]]:
    """All on disk that the index lacks, but for caches. An inner repository's `.git` counts as one file."""
    known = {".git", *git_paths(root, "ls-files", "-z", env=env)}
    folders = [""]
    for folder in folders:
        for entry in os.scandir(root / folder):
            name = folder + entry.name
            if name in known or entry.name in CACHES:
                continue
            if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                if os.access(entry, os.R_OK | os.X_OK) and not Path(entry, "CACHEDIR.TAG").exists():
                    folders.append(f"{name}/")
            elif entry.name == ".git" or entry.is_symlink() or entry.is_file():
                found = entry.stat(follow_symlinks=False)
                yield name, [found.st_size, found.st_mtime_ns]


def _is_clis_own(root: Path, change: Change) -> bool:
    """What a CLI writes for itself, and its touching up of its settings."""
    name, old, new = change.name, change.old, change.new
    if not (old and new and old.id != new.id and name.endswith((".json", ".jsonc")) and names_config(name)):
        return is_housekeeping(name)
    before, after = (essence(name, git_bytes(root, "cat-file", "blob", each.id)) for each in (old, new))
    return before == after or is_housekeeping(name)


def _edited_submodules(worktree: Worktree) -> Iterator[str]:
    path = Path(worktree.path)
    for name, commit in submodules_of(path, worktree.base).items():
        folder = path / name
        if folder.is_dir() and any(folder.iterdir()):
            at_base = repository_root(folder) == folder and head_commit(folder) == commit
            if not at_base or git(folder, "status", "--porcelain"):
                yield name


def _commits(path: Path) -> tuple[list[str], list[str]]:
    """The commits that were made here, and those among them that a checkout left behind."""
    log = try_git(path, "log", "--walk-reflogs", "--format=%H %gs", "HEAD") or ""
    steps = [line.partition(" ")[::2] for line in log.split("\n")]
    made = {commit: None for commit, why in steps if why and not why.startswith(("checkout:", "reset:"))}
    left = {commit for (_, why), (commit, _) in pairwise(steps) if why.startswith("checkout:")}
    return list(made), [
        commit
        for commit in made
        if commit in left and try_git(path, "merge-base", "--is-ancestor", commit, "HEAD") is None
    ]
