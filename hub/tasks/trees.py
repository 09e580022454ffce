"""A checkout's files as git trees, and diffs between them. The checkout's own index is never written."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hub.git import git, git_bytes, git_paths, repository_root, run_git
from schemas.errors import HubError
from schemas.task import FileStat

Environment = dict[str, str]

_SUBMODULE = "160000"
_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "aahub"), ("EMAIL", "aahub@localhost"))
}


class Entry(NamedTuple):
    mode: str
    id: str


class Change(NamedTuple):
    """`source` is the file's name before a rename. An entry is None where there is no file."""

    name: str
    source: str
    old: Entry | None
    new: Entry | None

    @property
    def is_new(self) -> bool:
        return self.old is None or self.name != self.source

    @property
    def is_submodule(self) -> bool:
        return any(entry and entry.mode == _SUBMODULE for entry in (self.old, self.new))


@dataclass(frozen=True, slots=True)
class Diff:
    """`patch` is what `git apply` takes; `text` is for reading, and only names binary files."""

    patch: bytes
    text: str
    files: list[str]
    stats: list[FileStat]


class Merge(NamedTuple):
    """`sides` are the commits that conflict markers name. With conflicts, git before 2.38 gives no `tree`."""

    tree: str
    conflicts: list[str]
    sides: list[str]


def require_repository(cwd: Path, purpose: str) -> Path:
    if root := repository_root(cwd):
        return root
    git(cwd, "version")  # says so if git is missing
    raise HubError(
        f"{purpose} needs a git repository, and {cwd} is not in one that git can read.",
        recovery="Run it in a repository, or make one with `git init`.",
    )


@contextmanager
def empty_index() -> Iterator[Environment]:
    with tempfile.TemporaryDirectory(prefix="aahub-index-") as folder:
        yield {"GIT_INDEX_FILE": str(Path(folder, "index"))}


@contextmanager
def copied_index(root: Path) -> Iterator[Environment]:
    with empty_index() as env:
        if (own := root / git(root, "rev-parse", "--git-path", "index")).exists():
            shutil.copy2(own, env["GIT_INDEX_FILE"])  # its times spare git from reading every file
        yield env


@contextmanager
def private_index(
    root: Path, *, with_nested: bool = False, with_hidden_edits: bool = True
) -> Iterator[Environment]:
    """The environment for a throwaway index that holds the files as they are on disk, less ignored ones.

    An untracked repository inside is left out, or `with_nested` taken as plain files. Hidden edits are
    those to files marked `assume-unchanged` or `skip-worktree`.
    """
    with copied_index(root) as env:
        if with_hidden_edits:
            overlooked = overlooked_files(root)
            for option in ("--no-assume-unchanged", "--no-skip-worktree"):
                update_index(root, env, overlooked, option)
        git(root, "add", "--update", env=env)
        update_index(root, env, _untracked(root, env, with_nested), "--add", "--replace")
        yield env


def tree_on_disk(root: Path, *, with_nested: bool = False, with_hidden_edits: bool = True) -> str:
    with private_index(root, with_nested=with_nested, with_hidden_edits=with_hidden_edits) as env:
        return git(root, "write-tree", env=env)


def update_index(root: Path, env: Environment, names: Iterable[str], *options: str) -> None:
    if listed := nul_separated(names):
        git(root, "update-index", *options, "-z", "--stdin", stdin=listed, env=env)


def nul_separated(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def is_file_or_link(root: Path, name: str) -> bool:
    """As git sees it: what lies behind a linked folder is not in `root`."""
    path = str(root)  # as text, since pathlib was half the time of a large accept
    try:
        for folder in name.split("/")[:-1]:
            if not stat.S_ISDIR(os.lstat(path := f"{path}/{folder}").st_mode):
                return False
        return stat.S_IFMT(os.lstat(f"{root}/{name}").st_mode) in (stat.S_IFREG, stat.S_IFLNK)
    except (FileNotFoundError, NotADirectoryError):
        return False


def overlooked_files(root: Path) -> list[str]:
    """Those marked `assume-unchanged` or `skip-worktree`, less those that a sparse checkout lacks."""
    marked = [each for each in git_paths(root, "ls-files", "-v", "-z") if each[0] in "hsS"]
    return [each[2:] for each in marked if each[0] == "h" or os.path.lexists(root / each[2:])]


def submodules_of(root: Path, tree: str) -> dict[str, str]:
    """Each one's commit, by its folder."""
    entries = (entry.partition("\t") for entry in git_paths(root, "ls-tree", "-r", "-d", "-z", tree))
    return {name: details.split()[2] for details, _, name in entries if details.startswith(_SUBMODULE)}


def repositories_inside(root: Path) -> list[str]:
    """The submodules that are checked out, and the untracked repositories."""
    names = []
    for entry in git_paths(root, "ls-files", "-z", "--stage", "--others", "--exclude-standard"):
        if entry.startswith(f"{_SUBMODULE} "):
            names.append(entry.partition("\t")[2])
        elif entry.endswith("/"):
            names.append(entry.removesuffix("/"))
    return sorted({name for name in names if (root / name / ".git").exists()})


def _untracked(root: Path, env: Environment, with_nested: bool, *options: str) -> Iterator[str]:
    for name in git_paths(root, "ls-files", "-z", "--others", "--exclude-standard", *options, env=env):
        if name.endswith("/") and with_nested:
            yield from (name + inner for inner in _untracked(root / name, {}, True, "--cached"))
        elif is_file_or_link(root, name):
            yield name


def commit_tree(root: Path, tree: str, parent: str | None, message: str) -> str:
    """A commit on no branch."""
    parents = ("-p", parent) if parent else ()
    return git(root, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=_IDENTITY)


def diff_trees(root: Path, old: str, new: str, folder: str = "") -> Diff:
    """`folder`, with its slash, goes before each name."""

    def compare(*options: str) -> bytes:
        prefixes = (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
        return git_bytes(root, "diff-tree", "-r", *prefixes, *options, old, new)

    stats = list(_stats(compare("-M", "--numstat", "-z").decode("utf-8", "replace"), folder))
    text = compare("-M", "-p")
    names = compare("--name-only", "-z").decode("utf-8", "replace")
    return Diff(
        patch=compare("-M", "-p", "--binary") if any(each.added_lines is None for each in stats) else text,
        text=text.decode("utf-8", "replace"),
        files=[folder + name for name in names.split("\0") if name],
        stats=stats,
    )


def _stats(numstat: str, folder: str) -> Iterator[FileStat]:
    fields = filter(None, numstat.split("\0"))
    for field in fields:
        added, removed, name = field.split("\t", 2)
        source = None if name else folder + next(fields)
        yield FileStat(
            path=folder + (name or next(fields)),
            added_lines=None if added == "-" else int(added),
            removed_lines=None if removed == "-" else int(removed),
            renamed_from=source,
        )


def merge_trees(root: Path, base: str, first: str, second: str) -> Merge:
    """The changes of both since the base."""
    parent = commit_tree(root, f"{base}^{{tree}}", None, "Merge base")
    sides = [commit_tree(root, tree, parent, "Merge side") for tree in (first, second)]
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    done = run_git(root, "merge-tree", *options, *sides)
    if done.returncode in (0, 1):
        tree, *conflicts = [each.decode("utf-8", "surrogateescape") for each in done.stdout.split(b"\0")]
        return Merge(
            tree, [name for name in conflicts if name] or ["a renamed folder"] * done.returncode, sides
        )
    with empty_index() as env:  # before git 2.38, only changes to different files can be merged
        git(root, "read-tree", "-i", "-m", "--aggressive", base, first, second, env=env)
        conflicts = [each.partition("\t")[2] for each in git_paths(root, "ls-files", "-u", "-z", env=env)]
        return Merge("" if conflicts else git(root, "write-tree", env=env), conflicts, sides)


def tree_changes(root: Path, old: str, new: str, *, renames: bool = False) -> list[Change]:
    options = ("-r", "-z", "--no-abbrev", "--ignore-submodules=none", "-M" if renames else "--no-renames")
    fields = iter(git_paths(root, "diff-tree", *options, old, new))
    changes = []
    for details in fields:
        old_mode, new_mode, old_id, new_id, status = details.removeprefix(":").split()
        source = next(fields)
        before, after = Entry(old_mode, old_id), Entry(new_mode, new_id)
        name = next(fields) if status.startswith("R") else source
        changes.append(
            Change(name, source, None if status == "A" else before, None if status == "D" else after)
        )
    return changes


def with_entries(root: Path, tree: str, entries: Mapping[str, Entry | None]) -> str:
    """The tree with these files replaced, or for None removed."""
    if not entries:
        return tree
    removed = Entry("0", "0" * len(tree))
    lines = (f"{' '.join(entry or removed)}\t{name}" for name, entry in entries.items())
    with empty_index() as env:
        git(root, "read-tree", tree, env=env)
        git(root, "update-index", "-z", "--index-info", stdin=nul_separated(lines), env=env)
        return git(root, "write-tree", env=env)


def write_files(root: Path, tree: str, names: list[str], target: Path) -> None:
    """Write some of a tree's files into `target` as a checkout would, with the repository's filters."""
    if names:
        target.mkdir(parents=True, exist_ok=True)
        prefix = () if target == root else (f"--prefix={target}/",)
        with empty_index() as env:
            git(root, "read-tree", tree, env=env)
            listed = nul_separated(names)
            git(root, "checkout-index", "--force", *prefix, "-z", "--stdin", stdin=listed, env=env)
