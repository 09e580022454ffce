"""Where the user and the task changed the same lines: markers for the user, or a merge for the agent."""

from pathlib import Path

from hub.git import git, git_bytes, git_paths, head_commit, try_git
from hub.tasks.trees import (
    Entry,
    Merge,
    is_file_or_link,
    merge_trees,
    tree_changes,
    tree_on_disk,
    with_entries,
    write_files,
)
from hub.tasks.worktrees.checkouts import base_commit
from hub.tasks.worktrees.kept import Kept, remove_tree
from hub.tasks.worktrees.swap import Swap, copy_file
from schemas.errors import HubError
from schemas.task import Worktree
from schemas.text import some_of

USERS, TASKS = "the user's files", "the task's work"


class ConflictError(HubError):
    """`can_mark` says whether conflict markers can show all of it."""

    def __init__(self, worktree: Worktree, problem: str, files: list[str], *, can_mark: bool) -> None:
        self.files, self.can_mark = sorted(set(files)), can_mark
        markers = "`--markers` applies it with conflict markers. " if can_mark else ""
        super().__init__(
            f"Nothing was applied, because {problem}: {some_of(self.files, 50)}.",
            recovery=f"`aahub tasks accept {worktree.id} --hand-back` has its agent merge the two. {markers}"
            f"Or settle those paths in your folder or in {worktree.path}, then accept again.",
            error_class="conflict",
        )


def labelled(root: Path, merge: Merge, labels: tuple[str, str]) -> tuple[str, list[str]]:
    """Its tree with these names for the two sides, and the conflicts that no marker shows."""
    if not merge.tree:
        return "", merge.conflicts
    marked = {}
    conflicts = set(merge.conflicts)
    for change in tree_changes(root, merge.sides[0], merge.tree):
        if change.name in conflicts and change.new and not change.is_submodule:
            text = before = git_bytes(root, "cat-file", "blob", change.new.id)
            for side, label in zip(merge.sides, labels, strict=True):
                text = text.replace(side.encode(), label.encode())
            if text != before:
                blob = git(root, "hash-object", "-w", "--stdin", stdin=text)
                marked[change.name] = Entry(change.new.mode, blob)
    return with_entries(root, merge.tree, marked), sorted(conflicts - marked.keys())


def left_unresolved(worktree: Worktree, work: str) -> list[str]:
    """The files that still have the markers which `prepare_merge` wrote."""
    if not Kept(worktree).merged.exists():
        return []
    search = ("-r", "-z", "--name-only", f"-G^(<+ {TASKS}|>+ {USERS})")
    return git_paths(worktree.path, "diff-tree", *search, worktree.base, work)


def was_merged_whole(worktree: Worktree, start: str, name: str) -> bool:
    """Whether the last merge gave the task the user's version of a file that it had left as at `start`.

    It has not checked another version out since, so a change to that file is a new edit.
    """
    path = Path(worktree.path)
    swap = Swap(path, Kept(worktree).merged)
    if not is_file_or_link(swap.new, name):
        return False
    versions = {try_git(path, "rev-parse", "--verify", "--quiet", f"{at}:{name}") for at in (start, "HEAD")}
    if not is_file_or_link(swap.old, name):
        return versions == {None}
    return versions == {try_git(path, "hash-object", f"--path={name}", str(swap.old / name)) or ""}


def prepare_merge(worktree: Worktree, work: str) -> tuple[str, list[str], list[str]] | None:
    """Fill the swap that merges the user's files into the worktree, if they conflict.

    Returns the worktree's new base, all conflicts, and those among them that no marker shows.
    """
    root, path, folder = Path(worktree.repository), Path(worktree.path), Kept(worktree).merged
    present = tree_on_disk(root)
    merge = merge_trees(root, worktree.base, work, present)  # of a binary file, the first side stays
    if not merge.conflicts:
        return None
    merged, unmarked = labelled(root, merge, (TASKS, USERS))
    if not merged:
        raise HubError("Merging needs git 2.38.", recovery="Upgrade git.", error_class="git")
    remove_tree(folder)
    swap = Swap(path, folder)
    changes = [each for each in tree_changes(root, work, merged) if not each.is_submodule]
    write_files(root, merged, [each.name for each in changes if each.new], swap.new)
    for change in changes:
        copy_file(path, swap.old, change.name)
    folder.mkdir(exist_ok=True)
    if blocked := swap.blocked():
        raise HubError(
            f"Nothing was merged, because something is in the way of: {some_of(blocked, 50)}.",
            recovery=f"Move it out of {path}.",
            error_class="conflict",
        )
    return base_commit(root, present, head_commit(root)), merge.conflicts, unmarked
