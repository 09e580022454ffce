"""A checkout's files as git trees, and diffs between them. The checkout's own index is never written."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hub.git import git, git_bytes, git_paths, head_commit, repository_root, try_git
from schemas.errors import HubError

Environment = dict[str, str]

_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "aahub"), ("EMAIL", "aahub@localhost"))
}


@dataclass(frozen=True, slots=True)
class Diff:
    """`patch` is what `git apply` takes; `text` is for reading, and only names binary files."""

    patch: bytes
    text: str
    files: list[str]
    insertions: int
    deletions: int


def require_repository(cwd: Path, purpose: str) -> Path:
    if root := repository_root(cwd):
        return root
    git(cwd, "version")  # says so if git is missing
    raise HubError(
        f"{purpose} needs a git repository, and {cwd} is not in one that git can read.",
        recovery="Run it in a repository, or make one with `git init`.",
    )


@contextmanager
def private_index(
    root: Path, *, with_nested: bool = False, with_hidden_edits: bool = True
) -> Iterator[Environment]:
    """The environment for a throwaway index that holds the files as they are on disk, less ignored ones.

    An untracked repository inside is left out, or `with_nested` taken as plain files. Hidden edits are
    those to files marked `assume-unchanged` or `skip-worktree`.
    """
    with tempfile.TemporaryDirectory(prefix="aahub-index-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        own = root / git(root, "rev-parse", "--git-path", "index")
        if own.exists():  # its times spare git from reading every file
            shutil.copy2(own, env["GIT_INDEX_FILE"])
        if with_hidden_edits:
            _unmark(root, env)
        git(root, "add", "--update", env=env)
        update_index(root, env, _untracked(root, env, with_nested), "--add", "--replace")
        yield env


def update_index(root: Path, env: Environment, names: Iterable[str], *options: str) -> None:
    if listed := b"".join(os.fsencode(name) + b"\0" for name in names):
        git(root, "update-index", *options, "-z", "--stdin", stdin=listed, env=env)


def is_file_or_link(path: Path) -> bool:
    return path.is_file() or path.is_symlink()


def _unmark(root: Path, env: Environment) -> None:
    """A file that a sparse checkout leaves out keeps its mark, or it would count as deleted."""
    marked = [each for each in git_paths(root, "ls-files", "-v", "-z", env=env) if each[0] in "hsS"]
    present = [each[2:] for each in marked if each[0] == "h" or os.path.lexists(root / each[2:])]
    for option in ("--no-assume-unchanged", "--no-skip-worktree"):
        update_index(root, env, present, option)


def _untracked(root: Path, env: Environment, with_nested: bool, *options: str) -> Iterator[str]:
    for name in git_paths(root, "ls-files", "-z", "--others", "--exclude-standard", *options, env=env):
        if name.endswith("/") and with_nested:
            yield from (name + inner for inner in _untracked(root / name, {}, True, "--cached"))
        elif is_file_or_link(root / name):
            yield name


def commit_tree(root: Path, tree: str, parent: str | None, message: str) -> str:
    """A commit on no branch."""
    parents = ("-p", parent) if parent else ()
    return git(root, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=_IDENTITY)


def diff_trees(root: Path, old: str, new: str, env: Environment | None = None) -> Diff:
    def compare(*options: str) -> bytes:
        return git_bytes(root, "diff-tree", "-r", *options, old, new, env=env)

    counts = [line.split(b"\t") for line in compare("-M", "--numstat").splitlines()]
    text = compare("-M", "-p")
    names = compare("--name-only", "-z").decode("utf-8", "replace")
    return Diff(
        patch=compare("-M", "-p", "--binary") if any(count[0] == b"-" for count in counts) else text,
        text=text.decode("utf-8", "replace"),
        files=[name for name in names.split("\0") if name],
        insertions=sum(int(count[0]) for count in counts if count[0] != b"-"),
        deletions=sum(int(count[1]) for count in counts if count[1] != b"-"),
    )


def uncommitted_diff(
    cwd: Path, base: str | None = None, *, shows: Callable[[Path], bool] = lambda path: True
) -> Diff:
    """All that is on disk, untracked files too, against HEAD or against where HEAD left `base`.

    Paths are from the repository's top. A file that `shows` refuses counts as unchanged.
    """
    root = require_repository(cwd, "A review")
    start = head_commit(root)
    if base is not None:
        commit = try_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")
        if not commit:
            raise HubError(
                f"{base!r} is not a commit in {root}.", recovery="Name a branch, a tag or a commit."
            )
        start = try_git(root, "merge-base", commit, "HEAD") or commit
    with private_index(root, with_hidden_edits=False) as env:  # those are often local secrets
        start = start or git(root, "mktree")
        changed = git_paths(root, "diff-index", "--cached", "--name-only", "-z", start, env=env)
        if hidden := [name for name in changed if not shows(root / name)]:
            listed = b"\0".join(os.fsencode(name) for name in hidden)
            options = (
                "--literal-pathspecs",
                "reset",
                "-q",
                start,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            )
            git(root, *options, stdin=listed, env=env)
        return diff_trees(root, start, git(root, "write-tree", env=env))
