"""Work out what `accept` and `undo` would write, or refuse. Nothing here changes the user's files."""

import shutil
from functools import partial
from pathlib import Path
from typing import Literal

from adapters.host.spelling import fold, stored_name
from hub.git import run_git
from hub.tasks.trees import (
    Change,
    Entry,
    is_file_or_link,
    merge_trees,
    tree_changes,
    tree_on_disk,
    with_entries,
    write_files,
)
from hub.tasks.worktrees.checkouts import starting_points
from hub.tasks.worktrees.conflicts import TASKS, USERS, ConflictError, labelled, was_merged_whole
from hub.tasks.worktrees.kept import Kept, remove_tree
from hub.tasks.worktrees.reverts import taken_back
from hub.tasks.worktrees.swap import Swap, copy_file, have_same, have_same_bytes, mode_of
from schemas.errors import HubError
from schemas.task import Worktree
from schemas.text import some_of

Mine = Literal["keep", "overwrite"]
"""What to do where the work would remove something of the user's that no commit of the worktree holds."""


class RevertError(HubError):
    """A choice of `Mine` is the way on."""

    def __init__(self, worktree: Worktree, files: list[str]) -> None:
        accept = f"aahub tasks accept {worktree.id}"
        super().__init__(
            f"Nothing was applied, because it would remove or revert work of yours in: {_listed(files)}.",
            recovery=f"`{accept} --keep-mine` keeps yours and applies the rest; `--overwrite` applies all.",
            error_class="conflict",
        )


def prepare_accept(
    worktree: Worktree, work: str, mine: Mine | None, *, markers: bool
) -> tuple[list[str], set[str]]:
    """Fill the swap that merges the tree `work` into the user's files.

    Returns what to tell them, and the files where the task's changes gave way to theirs.
    """
    root, base = Path(worktree.repository), worktree.base
    present = tree_on_disk(root)
    # From each by itself, or committed lines that stay could outweigh uncommitted ones that go.
    head, *earlier = starting_points(worktree)
    verdicts = [uncommitted := taken_back(root, head, base, work)]
    verdicts += [taken_back(root, at, base, work, partial(was_merged_whole, worktree, at)) for at in earlier]
    lost = {name: entry for verdict in verdicts for name, entry in verdict.lost.items()}
    edited = {name for verdict in verdicts for name in verdict.edited} - lost.keys()
    dropped: list[str] = []
    if mine == "keep":
        base, work, dropped = _sparing(root, base, present, work, lost)
    merged, conflicts, _ = merge = merge_trees(root, base, present, work)
    if conflicts:
        merged, unmarked = labelled(root, merge, (USERS, TASKS))
        if not markers:
            problem = "it conflicts with your own changes"
            raise ConflictError(worktree, problem, conflicts, can_mark=not unmarked)
        if unmarked:
            problem = "markers cannot show its conflicts in files that are deleted, moved or binary"
            raise ConflictError(worktree, problem, unmarked, can_mark=False)
    changes = [each for each in tree_changes(root, present, merged, renames=True) if not each.is_submodule]
    swap = _stage(worktree, merged, work, changes)
    respelled = {new for _, new in swap.respellings()}
    added = (stored_name(root, each.name) for each in changes if each.is_new and each.name not in respelled)
    overwritten = [
        name for name in added if is_file_or_link(root, name) and not have_same(root, swap.new, name)
    ]
    if blocked := swap.blocked():
        raise HubError(
            "Nothing was applied, because something of yours is in the way, or a folder is read-only: "
            f"{_listed(blocked)}.",
            recovery=f"Settle those paths in your folder or in {worktree.path}, then accept again.",
            error_class="conflict",
        )
    renamed = {each.name: each.source for each in tree_changes(root, base, present, renames=True)}
    at_start = {each.source: renamed.get(each.source, each.source) for each in changes}
    built_on = {name for name, then in at_start.items() if then in edited and name not in conflicts}
    unsaved = {name for name in built_on if at_start[name] in uncommitted.edited}
    notes = _naming("The task edited lines that you had not committed, in", [*unsaved])
    notes += _naming("The task edited lines of your commits, in", [*built_on - unsaved])
    notes += _naming("Resolve the conflict markers in", conflicts)
    if mine == "keep":
        for name in overwritten:
            (swap.old / name).unlink()
            (swap.new / name).unlink()
        return [
            *notes,
            *_naming("Kept your own changes to", [*lost, *overwritten]),
            *_naming("Left out the task's changes to", [*dropped, *overwritten]),
        ], {*dropped, *overwritten}
    at_risk = [name for name, then in at_start.items() if then in lost] + overwritten
    if at_risk and mine is None:
        raise RevertError(worktree, at_risk)
    return notes + _naming("Overwrote your own changes to", at_risk), set()


def prepare_undo(worktree: Worktree) -> None:
    """Fill the swap that takes an accept back, around what the user has changed since."""
    root, kept = Path(worktree.repository), Kept(worktree)
    accepted, swap = Swap(root, kept.accepted), Swap(root, kept.undone)
    remove_tree(kept.undone)
    swap.plan_respellings([(new, old) for old, new in accepted.respellings()])
    conflicts = []
    for name in accepted.names():
        if have_same(root, accepted.old, name):
            continue
        copy_file(root, swap.old, name)
        copy_file(accepted.old, swap.new, name)
        if not (have_same(swap.old, accepted.new, name) or _keep_later_edits(accepted, swap, name)):
            conflicts.append(name)
    if conflicts := conflicts or swap.blocked():
        raise HubError(
            f"Nothing was undone, because you have since changed the same places in: {_listed(conflicts)}.",
            recovery=f"Take those edits back first, or copy your files as they were from {accepted.old}.",
            error_class="conflict",
        )


def _keep_later_edits(accepted: Swap, swap: Swap, name: str) -> bool:
    folders = (swap.old, accepted.new, accepted.old)
    now, after, before = paths = [folder / name for folder in folders]
    if any(path.is_symlink() for path in paths) or not all(is_file_or_link(each, name) for each in folders):
        return False
    undone = swap.new / name
    if not have_same_bytes(now, after):
        done = run_git(swap.root, "merge-file", "--stdout", "--quiet", *map(str, paths))
        if done.returncode:
            return False
        undone.chmod(0o600)
        undone.write_bytes(done.stdout)
    undone.chmod(mode_of(before if mode_of(now) == mode_of(after) else now))
    return True


def _sparing(
    root: Path, base: str, present: str, work: str, lost: dict[str, Entry | None]
) -> tuple[str, str, list[str]]:
    """A base and a work under which the `lost` changes count as the user's own, and win a conflict."""
    base = with_entries(root, base, lost)
    dropped = [name for name in merge_trees(root, base, present, work).conflicts if name in lost]
    return base, with_entries(root, work, {name: lost[name] for name in dropped}), dropped


def _stage(worktree: Worktree, merged: str, work: str, changes: list[Change]) -> Swap:
    root, checkout, folder = Path(worktree.repository), Path(worktree.path), Kept(worktree).accepted
    remove_tree(folder)
    swap = Swap(root, folder)
    # The task's own bytes wherever they can be: through git's filters, a file may come out as an LFS pointer.
    names = {each.name for each in changes if each.new}
    mixed = {each.name for each in tree_changes(root, work, merged)}
    copied = {name for name in names - mixed if is_file_or_link(checkout, name)}
    written = folder / "written"
    write_files(root, merged, sorted(names - copied), written)
    stored = {name: stored_name(root, name) for each in changes for name in (each.source, each.name)}
    for name in names:
        (target := swap.new / stored[name]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy((checkout if name in copied else written) / name, target, follow_symlinks=False)
    remove_tree(written)
    for name in set(stored.values()):
        copy_file(root, swap.old, name)
    for change in changes:
        if change.new and not (swap.new / stored[change.name]).is_symlink():
            _set_mode(swap, change, checkout, swap.new / stored[change.name])
    gone = {fold(name): name for name in stored.keys() - names}
    pairs = ((gone[fold(name)], name) for name in sorted(names) if fold(name) in gone)
    swap.plan_respellings([(old, new) for old, new in pairs if stored[old] == stored[new]])
    return swap


def _set_mode(swap: Swap, change: Change, checkout: Path, staged: Path) -> None:
    """git knows only whether a file runs. The rest of its mode is the user's, or a new file's own."""
    for folder, name in ((swap.old, change.source), (checkout, change.name)):
        if is_file_or_link(folder, name) and not (folder / name).is_symlink():
            mode = mode_of(folder / name)
            if change.old and change.new and change.old.mode != change.new.mode:
                mode = mode | (mode & 0o444) >> 2 if change.new.mode == "100755" else mode & ~0o111
            staged.chmod(mode)
            return


def _listed(names: list[str]) -> str:
    return some_of(sorted(set(names)), 50)


def _naming(text: str, names: list[str]) -> list[str]:
    return [f"{text}: {_listed(names)}."] if names else []
