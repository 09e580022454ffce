"""A task's own checkout: made from what the user sees, and later applied whole or thrown away.

The user's index, branch and stash are never touched. Until a worktree is closed, a ref keeps its base alive.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from hub.config.files import read_user_file
from hub.config.locks import changing
from hub.config.paths import private_dir
from hub.git import TIMEOUT_SECONDS, git, git_bytes, git_paths, head_commit, repository_root, run_git, try_git
from hub.policy.brought import essence, is_housekeeping
from hub.policy.places import WORKTREES_FOLDER, names_config
from hub.tasks.trees import (
    Diff,
    Environment,
    commit_tree,
    diff_trees,
    is_file_or_link,
    private_index,
    require_repository,
    update_index,
)
from schemas.errors import HubError
from schemas.task import Worktree
from schemas.text import some_of

INCLUDE_FILE = ".worktreeinclude"

_SUBMODULE_MODE = "160000"


def create_worktree(cwd: Path, task_id: str) -> Worktree:
    """The whole repository, with its uncommitted work. `workspace_in` gives the task's folder."""
    root = require_repository(cwd, "A worktree")
    path = private_dir(WORKTREES_FOLDER).resolve() / task_id
    if path.exists():
        raise HubError(f"The worktree {path} exists already.", recovery="Accept or discard it first.")
    worktree = Worktree(path=str(path), repository=str(root), base=_commit_files(root, head_commit(root)))
    try:
        with _lock():  # git cannot list worktrees while another is half made
            git(root, "update-ref", _ref(worktree), worktree.base)
            git(root, "worktree", "add", "--detach", "--no-checkout", str(path), worktree.base)
        git(path, "reset", "--hard", "--quiet")
        _copy_included(root, path)
        workspace_in(worktree, cwd).mkdir(parents=True, exist_ok=True)
    except BaseException:
        _remove(worktree)
        raise
    return worktree


def workspace_in(worktree: Worktree, cwd: Path) -> Path:
    """The worktree's counterpart of the user's folder `cwd`."""
    return Path(worktree.path) / Path(cwd).resolve().relative_to(worktree.repository)


def after_setup(worktree: Worktree) -> Worktree:
    """The worktree with its present files as the base, so that what setup made is not the task's work."""
    base = _commit_files(_checkout(worktree), worktree.base, with_nested=True)
    git(worktree.repository, "update-ref", _ref(worktree), base)
    return replace(worktree, base=base)


def worktree_diff(worktree: Worktree) -> Diff:
    """The task's work, committed or not. Paths are from the repository's top."""
    return diff_trees(_checkout(worktree), worktree.base, _work(worktree))


def has_unaccepted_work(worktree: Worktree) -> bool:
    """True also where git can no longer tell, so that nothing is dropped on a guess."""
    if worktree.state != "open" or not Path(worktree.path).exists():
        return False
    try:
        base = git(_checkout(worktree), "rev-parse", f"{worktree.base}^{{tree}}")
        return _work(worktree) != base or bool(_edited_submodules(worktree))
    except HubError:
        return True


def accept_worktree(worktree: Worktree) -> Worktree:
    """Merge the work into the user's files and remove the worktree. On a conflict nothing changes."""
    root = Path(worktree.repository)
    work = _work(worktree)
    if submodules := _edited_submodules(worktree):
        raise _refusal(worktree, "it has changes inside submodules", submodules)
    with _lock(), private_index(root) as env:
        present = git(root, "write-tree", env=env)
        merged = _merge(worktree, present, work)
        entries = git_paths(root, "diff-tree", "-r", "-z", "--name-status", present, merged)
        changes = dict(zip(entries[1::2], entries[::2], strict=True))
        if blocked := _in_the_way(root, changes):
            raise _refusal(worktree, "it would overwrite ignored files, or cannot write", blocked)
        git(root, "read-tree", "--dry-run", "-m", "-u", present, merged, env=env)
        modes = _modes(root / name for name, status in changes.items() if status == "M")
        try:
            git(root, "read-tree", "-m", "-u", present, merged, env=env)
        except BaseException:  # such as a full disk: put back what was already written
            run_git(root, "read-tree", "--reset", "-i", merged, env=env)
            run_git(root, "read-tree", "--reset", "-u", present, env=env)
            raise
        finally:
            _keep_private(modes)
    _remove(worktree)
    return replace(worktree, state="accepted")


def discard_worktree(worktree: Worktree) -> Worktree:
    if worktree.state != "open":
        return worktree
    _remove(worktree)
    return replace(worktree, state="discarded")


def _modes(paths: Iterable[Path]) -> dict[Path, int]:
    return {
        path: stat.S_IMODE(path.stat().st_mode) for path in paths if path.is_file() and not path.is_symlink()
    }


def _keep_private(before: dict[Path, int]) -> None:
    """git writes a file anew, which would open one that only its owner could read to everybody."""
    for path, mode in _modes(before).items():
        closed = ~before[path] & (0o066 if before[path] & 0o044 else 0o077)
        if mode & closed:
            path.chmod(mode & ~closed)


def _ref(worktree: Worktree) -> str:
    return f"refs/aahub/{Path(worktree.path).name}"


def _lock() -> AbstractContextManager[None]:
    return changing("worktrees", "a worktree", patience=TIMEOUT_SECONDS)


def _checkout(worktree: Worktree) -> Path:
    path = Path(worktree.path)
    if worktree.state != "open":
        raise HubError(
            f"This worktree was already {worktree.state}.", recovery="There is nothing left to do."
        )
    if not path.exists():
        raise HubError(f"The worktree {path} is gone.", recovery="Close it with `aahub tasks discard`.")
    if repository_root(path) != path:
        raise HubError(
            f"The worktree {path} has lost its repository, {worktree.repository}.",
            recovery="Move the repository back, or copy the files that you need by hand.",
        )
    return path


def _commit_files(root: Path, parent: str | None, *, with_nested: bool = False) -> str:
    with private_index(root, with_nested=with_nested) as env:
        tree = git(root, "write-tree", env=env)
    if parent and tree == git(root, "rev-parse", f"{parent}^{{tree}}"):
        return parent
    return commit_tree(root, tree, parent, "Uncommitted work from before the task")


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


def _work(worktree: Worktree) -> str:
    """The tree of the worktree's files, less what the CLIs wrote for themselves."""
    path = _checkout(worktree)
    with private_index(path, with_nested=True) as env:
        # A file that the task untracked and had ignored is not deleted, and the user's copy must stay.
        gone = git_paths(
            path, "diff-index", "--cached", "--name-only", "--diff-filter=D", "-z", worktree.base, env=env
        )
        kept = (
            name
            for name in gone
            if is_file_or_link(path / name) and (path / name).parent.resolve() == (path / name).parent
        )
        update_index(path, env, kept, "--add", "--replace")
        entries = git_paths(
            path, "diff-index", "--cached", "--raw", "--no-abbrev", "-z", worktree.base, env=env
        )
        undone = []
        for details, name in zip(entries[::2], entries[1::2], strict=True):
            old_mode, _, old, new, status = details.removeprefix(":").split()
            if is_housekeeping(name) or (status == "M" and _only_touched_up(path, name, old, new)):
                undone.append(os.fsencode(f"{old_mode} {old}\t{name}\0"))
        if undone:
            git(path, "update-index", "-z", "--index-info", stdin=b"".join(undone), env=env)
        return git(path, "write-tree", env=env)


def _only_touched_up(root: Path, name: str, old: str, new: str) -> bool:
    if old == new or not name.endswith((".json", ".jsonc")) or not names_config(name):
        return False
    before, after = (essence(name, git_bytes(root, "cat-file", "blob", blob)) for blob in (old, new))
    return before == after


def _edited_submodules(worktree: Worktree) -> list[str]:
    """No tree of this repository can carry such work, and removing the worktree would lose it."""
    path = Path(worktree.path)
    edited = []
    for entry in git_paths(path, "ls-tree", "-r", "-d", "-z", worktree.base):
        details, _, name = entry.partition("\t")
        folder = path / name
        if details.startswith(_SUBMODULE_MODE) and folder.is_dir() and any(folder.iterdir()):
            at_base = repository_root(folder) == folder and head_commit(folder) == details.split()[2]
            if not at_base or git(folder, "status", "--porcelain"):
                edited.append(name)
    return edited


def _merge(worktree: Worktree, present: str, work: str) -> str:
    """The tree with both the user's changes since the base and the task's."""
    root = Path(worktree.repository)
    sides = [commit_tree(root, tree, worktree.base, "Merge side") for tree in (present, work)]
    done = run_git(root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
    tree, *conflicts = [os.fsdecode(entry) for entry in done.stdout.split(b"\0") if entry] or [""]
    if done.returncode == 0:
        return tree
    if done.returncode != 1:  # before git 2.38, only changes to different files can be merged
        with tempfile.TemporaryDirectory(prefix="aahub-index-") as folder:
            env: Environment = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            git(root, "read-tree", "-i", "-m", "--aggressive", worktree.base, present, work, env=env)
            conflicts = [each.partition("\t")[2] for each in git_paths(root, "ls-files", "-u", "-z", env=env)]
            if not conflicts:
                return git(root, "write-tree", env=env)
    raise _refusal(worktree, "it conflicts with your own changes", conflicts)


def _in_the_way(root: Path, changes: dict[str, str]) -> list[str]:
    """git overwrites ignored files without a word, and stops halfway at a folder that it cannot write."""
    deleted = {root / name for name, status in changes.items() if status == "D"}
    blocked = []
    for name, status in changes.items():
        path = root / name
        parent = next(each for each in path.parents if os.path.lexists(each))
        if parent not in deleted and (
            parent.is_symlink() or not parent.is_dir() or not os.access(parent, os.W_OK)
        ):
            blocked.append(name)
        elif status == "A" and os.path.lexists(path):
            inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
            if any(each not in deleted and (each.is_symlink() or not each.is_dir()) for each in inside):
                blocked.append(name)
    return blocked


def _refusal(worktree: Worktree, reason: str, paths: list[str]) -> HubError:
    listed = some_of(list(dict.fromkeys(paths)), 10)
    return HubError(
        f"Nothing was applied, because {reason}: {listed}.",
        recovery=f"Settle those paths in your folder or in {worktree.path}, then accept again.",
        error_class="conflict",
    )


def _remove(worktree: Worktree) -> None:
    """Only this worktree's entry goes: `git worktree prune` would drop the user's unmounted ones too."""
    with _lock():
        remove = ("worktree", "remove", "--force", "--force", worktree.path)
        if try_git(worktree.repository, *remove) is None:
            shutil.rmtree(worktree.path, ignore_errors=True)
            try_git(worktree.repository, *remove)
        try_git(worktree.repository, "update-ref", "-d", _ref(worktree))
