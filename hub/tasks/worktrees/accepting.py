"""Work out an accept in any of its forms, as a closing that `steps` then carries out."""

import os
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from adapters.host.spelling import on_disk
from hub.git import git
from hub.tasks.trees import Change, tree_changes, with_entries
from hub.tasks.worktrees import checkouts, commits, conflicts, merging
from hub.tasks.worktrees.kept import Kept, remove_tree
from hub.tasks.worktrees.steps import Closing
from hub.tasks.worktrees.work import Work, work_in
from schemas.errors import HubError, usage_error
from schemas.task import Worktree
from schemas.text import one_line


@dataclass(frozen=True, kw_only=True)
class Acceptance:
    """What to take and where to put it: by default all of it, into the user's files, uncommitted."""

    paths: tuple[str, ...] = ()
    branch: str | None = None
    commit: bool = False
    message: str | None = None
    mine: merging.Mine | None = None
    with_ignored: bool = False
    markers: bool = False

    def __post_init__(self) -> None:
        to_branch = self.branch is not None
        target = "--branch" if to_branch else "--commit" if self.commit else None
        clashing = {
            "--commit": to_branch and self.commit,
            "--markers": self.markers,
            "--ignored": self.with_ignored,
            "--keep-mine or --overwrite": to_branch and self.mine,
        }
        for flag in (flag for flag, is_given in clashing.items() if target and is_given):
            raise usage_error(f"{target} cannot go with {flag}.", "Give one of them.")
        if self.message is not None and not (target and self.message.strip()):
            raise usage_error(
                "--message is a commit's message.", "Give some words, and --branch or --commit."
            )


def plan(worktree: Worktree, how: Acceptance, title: str) -> tuple[Closing, Work | None]:
    """With the work, if the worktree closes and that must be frozen. `title` is what the task was for."""
    root = Path(worktree.repository)
    ref = None if how.branch is None else commits.new_branch_ref(root, how.branch)
    remove_tree(Kept(worktree).accepted)  # from an accept that was refused
    closing = Closing(action="accept", worktree=replace(worktree, state="accepted"), before=worktree)
    if worktree.empty:
        if how.paths:
            raise _not_changed(worktree, how.paths[0])
        return closing, None
    work = work_in(worktree, with_ignored=how.with_ignored)
    if work.left_out and not work.has_changes:
        raise _nothing_to_apply(worktree, work)
    taken = _part(worktree, work.tree, how.paths) if how.paths else work.tree
    closing.stays_open = bool(how.paths and (taken != work.tree or work.left_out))
    if not how.markers and (unresolved := conflicts.left_unresolved(worktree, taken)):
        raise conflicts.ConflictError(worktree, "its agent left conflict markers", unresolved, can_mark=True)
    if ref is None:
        closing.notes, spared = merging.prepare_accept(worktree, taken, how.mine, markers=how.markers)
        back = {
            each.name: each.old for each in tree_changes(root, worktree.base, taken) if each.name in spared
        }
        taken = with_entries(root, taken, back)
    if ref or how.commit:
        message = how.message or (None if closing.stays_open else _agents_message(worktree, work)) or title
        closing.move = (
            commits.onto_new_branch(worktree, taken, ref, message)
            if ref
            else commits.onto_head(worktree, taken, message)
        )
    if closing.move and (hooks := commits.hooks_passed_over(root)):
        closing.notes += [
            f"Your git hooks did not run for this commit: {', '.join(hooks)}. "
            "To have them run, undo this, accept it uncommitted, and use `git commit`."
        ]
    commit, branch = (closing.move.commit, closing.move.branch) if closing.move else (None, None)
    closing.worktree = replace(closing.worktree, commit=commit, branch=branch)
    if closing.stays_open:  # what is taken becomes part of the base, so that the rest is the work
        base = checkouts.base_commit(root, taken, worktree.base)
        Kept(worktree).store(base)
        closing.worktree = replace(closing.worktree, state="open", base=base, parts=worktree.parts + 1)
        closing.paths = list(how.paths)
        return closing, None
    closing.notes += [f"Left out {kind}." for kind in work.left_out]
    if work.ignored or work.submodules:
        closing.notes += [f"Until `aahub tasks prune`, those files are in {Kept(worktree).left_out}"]
    return closing, work


def _part(worktree: Worktree, work: str, paths: tuple[str, ...]) -> str:
    """The base with only the changes at these paths. Either name of a renamed file takes both."""
    root = Path(worktree.repository)
    changes = tree_changes(root, worktree.base, work, renames=True)
    chosen: list[Change] = []
    for path in paths:
        readings = ([each for each in changes if _is_at(each, place)] for place in _places(worktree, path))
        if not (found := next(filter(None, readings), None)):
            raise _not_changed(worktree, path)
        chosen += found
    return with_entries(
        root,
        worktree.base,
        dict.fromkeys(each.source for each in chosen) | {each.name: each.new for each in chosen},
    )


def _places(worktree: Worktree, path: str) -> list[str]:
    """From the current folder, as a shell completes it, or else from the top, as `diff` prints it."""
    if not path:
        return []
    whole = Path(os.path.normpath(Path.cwd() / path))
    whole = on_disk(whole.parent) / whole.name
    tops = [top for top in (worktree.path, worktree.repository) if whole.is_relative_to(top)]
    as_printed = [] if Path(path).name in ("", "..") and tops else [Path(path).as_posix()]
    return [*(whole.relative_to(top).as_posix() for top in tops[:1]), *as_printed]


def _is_at(change: Change, place: str) -> bool:
    return place == "." or any(
        name == place or name.startswith(f"{place}/") or ("*" in place and fnmatchcase(name, place))
        for name in (change.name, change.source)
    )


def _agents_message(worktree: Worktree, work: Work) -> str | None:
    """If its last commit is the only one, and holds all of the work."""
    start = checkouts.starting_points(worktree)[0]
    if not work.commits:
        return None
    commit, parents, tree, message = git(worktree.path, "log", "-1", "--format=%H%n%P%n%T%n%B").split("\n", 3)
    later = {each.name for each in tree_changes(Path(worktree.path), tree, work.tree)}
    own = {each.name for each in tree_changes(Path(worktree.path), worktree.base, work.tree)}
    return message.strip() if commit in work.commits and parents == start and not later & own else None


def _not_changed(worktree: Worktree, path: str) -> HubError:
    return HubError(
        f"Nothing was applied, because the task has no change left at `{one_line(path, 200)}`.",
        recovery=f"`aahub tasks diff {worktree.id} --stat` lists its files.",
    )


def _nothing_to_apply(worktree: Worktree, work: Work) -> HubError:
    take = f"`aahub tasks accept {worktree.id} --ignored` takes ignored files. " if work.ignored else ""
    return HubError(
        f"Nothing was applied, because the only work is in {'; '.join(work.left_out)}.",
        recovery=f"{take}The work is still in {worktree.path}: take what you need, then discard it.",
        error_class="conflict",
    )
