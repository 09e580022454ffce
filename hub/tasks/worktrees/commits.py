"""A task's work as one commit, on a new branch or on the user's own.

It holds only what the task changed, so neither the user's uncommitted or staged work, nor the agent's own
commits, which may have swept that up.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hub.git import git, git_paths, head_commit, run_git, try_git
from hub.tasks.trees import copied_index, merge_trees, nul_separated, tree_changes, update_index
from hub.tasks.worktrees.checkouts import starting_points
from hub.tasks.worktrees.kept import Kept
from schemas.errors import HubError, usage_error
from schemas.task import Worktree
from schemas.text import one_line, some_of

_HEADS = "refs/heads/"
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


@dataclass(kw_only=True)
class RefMove:
    """Puts `commit` on `ref`, which is at `before`, or `is_undo` takes it off. It can be run again.

    For the branch that is checked out, `index` is the staged tree without the commit and with it.
    """

    ref: str
    commit: str
    before: str | None
    is_undo: bool = False
    index: list[str] = field(default_factory=list)
    assumed_unchanged: list[str] = field(default_factory=list)

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix(_HEADS) if self.ref.startswith(_HEADS) else None

    def is_made(self, root: Path) -> bool:
        """Also when the user has committed on top since."""
        return has_commit(root, self.ref, self.commit) != self.is_undo

    def apply(self, root: Path) -> None:
        """The ref moves last, so it tells whether all is done."""
        old, new = (self.commit, self.before) if self.is_undo else (self.before, self.commit)
        if _commit_at(root, self.ref) != old or (self.index and _checked_out(root) != self.ref):
            raise HubError(
                f"Nothing was changed, because {self.branch or 'HEAD'} was moved or left meanwhile.",
                recovery="Try again.",
                error_class="conflict",
            )
        self._move_index(root)
        why = f"aahub: {'undo' if self.is_undo else 'accept'}"
        git(root, "update-ref", "-m", why, *((self.ref, new) if new else ("-d", self.ref)), old or "")

    def reverse(self, root: Path) -> None:
        back = replace(self, is_undo=not self.is_undo)
        if self.index and _checked_out(root) != self.ref:
            return
        now = _commit_at(root, self.ref)
        if now == (self.before if self.is_undo else self.commit):
            back.apply(root)
        elif self.index and now == (self.commit if self.is_undo else self.before):
            with suppress(HubError):  # as when the index is locked, and so was not changed either
                back._move_index(root)

    def _move_index(self, root: Path) -> None:
        """With two trees, git keeps whatever else is staged, and refuses where that is in the way."""
        if self.index:
            git(root, "read-tree", "-i", "-m", *(reversed(self.index) if self.is_undo else self.index))
            update_index(root, {}, self.assumed_unchanged, "--assume-unchanged")
            try_git(root, "update-index", "-q", "--refresh")


def has_commit(root: Path, ref: str, commit: str) -> bool:
    return try_git(root, "merge-base", "--is-ancestor", commit, ref) is not None


def new_branch_ref(root: Path, name: str) -> str:
    if name.startswith("-") or try_git(root, "check-ref-format", "--branch", name) != name:
        raise usage_error(f"git allows no branch `{one_line(name)}`.", "Give a name such as fix/export.")
    ref = _HEADS + name
    # Without case, since on a Mac two spellings are one file.
    taken = [*git(root, "for-each-ref", "--format=%(refname)", _HEADS).splitlines(), _checked_out(root)]
    for other in taken:
        ours, theirs = f"{ref}/".casefold(), f"{other}/".casefold()
        if ours.startswith(theirs) or theirs.startswith(ours):
            raise HubError(
                f"Nothing was committed, because there is already a branch {other.removeprefix(_HEADS)}.",
                recovery="Name a new one, or switch to that one and use --commit.",
            )
    for other, kind in ((f"refs/tags/{name}", "tag"), (f"refs/remotes/{name}", "remote's branch")):
        if _commit_at(root, other):
            raise HubError(
                f"Nothing was committed, because git would confuse a branch {name} with that {kind}.",
                recovery="Give another name.",
            )
    return ref


def hooks_passed_over(root: Path) -> list[str]:
    """Those that `git commit` would have run."""
    # The last value is the one with which aahub switches them off.
    *own, _ = git(root, "config", "--type=path", "-z", "--get-all", "core.hooksPath").split("\0")[:-1]
    folder = root / own[-1] if own else root / git(root, "rev-parse", "--git-common-dir") / "hooks"
    return [name for name in _HOOKS if os.access(folder / name, os.X_OK)]


def onto_new_branch(worktree: Worktree, work: str, ref: str, message: str) -> RefMove | None:
    """From where the task began. From HEAD if that has been rewritten, or only HEAD has what it built on."""
    root, start = Path(worktree.repository), starting_points(worktree)[0]
    head = head_commit(root)
    is_on_a_branch = try_git(root, "for-each-ref", "--count=1", "--contains", start, _HEADS)
    parents = [start, head] if is_on_a_branch or has_commit(root, "HEAD", start) else [head]
    for parent in dict.fromkeys(parents):
        tree, entangled = _work_alone(worktree, work, parent)
        if not entangled:
            commit = _commit(root, tree, parent, message)
            return RefMove(ref=ref, commit=commit, before=None) if commit else None
    raise _entangled(worktree, entangled)


def onto_head(worktree: Worktree, work: str, message: str) -> RefMove | None:
    root = Path(worktree.repository)
    _require_settled(root, "committed")
    head = head_commit(root)
    tree, entangled = _work_alone(worktree, work, head)
    if entangled:
        raise _entangled(worktree, entangled)
    if not (commit := _commit(root, tree, head, message)):
        return None
    return _with_index(root, RefMove(ref=_checked_out(root), commit=commit, before=head))


def taking_back(root: Path, made: RefMove) -> RefMove | None:
    """None if the user has taken the commit off already."""
    now, name = _commit_at(root, made.ref), made.branch or "HEAD"
    if now == made.before:
        return None
    if made.index and _checked_out(root) != made.ref:
        raise _not_undone(f"you have left {name}", "Switch back to it first.")
    revert = f"Use `git revert {made.commit[:10]}` there."
    if now != made.commit:
        raise _not_undone(f"{name} has changed since", revert)
    move = RefMove(ref=made.ref, commit=made.commit, before=made.before, is_undo=True)
    if made.index:
        if git(root, "for-each-ref", "--count=1", "--contains", made.commit, "refs/remotes/"):
            raise _not_undone(f"its commit on {name} has been pushed", revert)
        _require_settled(root, "undone")
        return _with_index(root, move)
    if where := git(root, "for-each-ref", "--format=%(worktreepath)", made.ref):
        raise _not_undone(f"{name} is checked out in {where}", "Switch to another branch there first.")
    return move


def _work_alone(worktree: Worktree, work: str, parent: str | None) -> tuple[str, list[str]]:
    """The parent's tree with the task's changes, and the files where those cannot be told from the user's."""
    root, base = Path(worktree.repository), worktree.base
    onto = _tree_of(root, parent)
    merged = merge_trees(root, base, onto, work)
    if merged.conflicts:
        return "", merged.conflicts
    changed = {each.name for each in tree_changes(root, base, work)}
    uncommitted = {each.name for each in tree_changes(root, starting_points(worktree)[0], base)}
    shared = [each.name for each in tree_changes(root, onto, base) if each.name in changed & uncommitted]
    # A driver such as `union` settles a conflict by keeping both sides, and with them the user's lines.
    listed = nul_separated(shared)
    drivers = git(root, "check-attr", "-z", "--stdin", "merge", stdin=listed).split("\0")[2::3]
    mixed = [name for name, how in zip(shared, drivers, strict=True) if how not in ("unspecified", "text")]
    # Such as .env, which `.worktreeinclude` brought and the agent then added.
    brought = Kept(worktree).ignored_at_start()
    added = (each.name for each in tree_changes(root, onto, merged.tree) if each.is_new)
    return merged.tree, mixed + [name for name in added if name in brought and (root / name).exists()]


def _commit(root: Path, tree: str, parent: str | None, message: str) -> str | None:
    """Under the user's name, and signed if theirs are."""
    if tree == _tree_of(root, parent):
        return None
    if not all(try_git(root, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER")):
        raise HubError(
            "Nothing was committed, because git does not know your name and address.",
            recovery="Set them with `git config --global user.name NAME` and `user.email ADDRESS`.",
            error_class="git",
        )
    signs = try_git(root, "config", "--type=bool", "commit.gpgSign") == "true"
    options = [*(("-p", parent) if parent else ()), *(["-S"] if signs else [])]
    text = f"{message.strip()}\n".encode("utf-8", "replace")
    return git(root, "commit-tree", *options, tree, stdin=text)


def _with_index(root: Path, move: RefMove) -> RefMove:
    staged, ends = _staged_tree(root), [_tree_of(root, each) for each in (move.before, move.commit)]
    old, new = reversed(ends) if move.is_undo else ends
    merged = merge_trees(root, old, staged, new) if staged else None
    if not staged or not merged or merged.conflicts:
        where = f" in: {some_of(merged.conflicts, 50)}" if merged else ""
        raise HubError(
            f"Nothing was changed, because what you have staged is in the way{where}.",
            recovery="Commit it, or unstage it with `git restore --staged`.",
            error_class="conflict",
        )
    move.index = [merged.tree, staged] if move.is_undo else [staged, merged.tree]
    # git drops that mark from an entry that it replaces, and `git commit -a` would take the file.
    replaced = {each.name for each in tree_changes(root, staged, merged.tree) if each.old and each.new}
    marked = (each[2:] for each in git_paths(root, "ls-files", "-v", "-z") if each[0].islower())
    move.assumed_unchanged = [name for name in marked if name in replaced]
    return move


def _staged_tree(root: Path) -> str | None:
    """None while a conflict is unresolved. From a copy, since `write-tree` writes the index too."""
    with copied_index(root) as env:
        return run_git(root, "write-tree", env=env).stdout.decode().strip() or None


def _require_settled(root: Path, verb: str) -> None:
    own = Path(git(root, "rev-parse", "--absolute-git-dir"))
    for what in (what for name, what in _UNDER_WAY.items() if (own / name).exists()):
        raise HubError(
            f"Nothing was {verb}, because a {what} is under way in {root}.",
            recovery=f"Finish it, or run `git {what} --abort`.",
            error_class="conflict",
        )


def _tree_of(root: Path, commit: str | None) -> str:
    return git(root, "rev-parse", f"{commit}^{{tree}}") if commit else git(root, "mktree")


def _commit_at(root: Path, ref: str) -> str | None:
    return try_git(root, "rev-parse", "--verify", "--quiet", ref)


def _checked_out(root: Path) -> str:
    return try_git(root, "symbolic-ref", "--quiet", "HEAD") or "HEAD"


def _entangled(worktree: Worktree, names: list[str]) -> HubError:
    return HubError(
        "Nothing was committed, because the task's changes cannot be kept apart from work of yours that is "
        f"not committed, in: {some_of(sorted(set(names)), 50)}.",
        recovery="Commit yours first, name only the other paths, or take it uncommitted: "
        f"aahub tasks accept {worktree.id}",
        error_class="conflict",
    )


def _not_undone(reason: str, recovery: str) -> HubError:
    return HubError(f"Nothing was undone, because {reason}.", recovery=recovery, error_class="conflict")
