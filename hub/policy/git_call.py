"""One git command of a line, and the questions that the policy puts to git about it. They only read."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from adapters.host.folders import repository_top
from hub.git import run_git
from hub.policy import operands
from hub.policy.checkouts import checkouts_of
from hub.policy.expansion import Site, Touched
from hub.policy.places import Place
from hub.policy.read_only import GIT_READERS, has_option
from hub.policy.searches import LOOK_SECONDS
from schemas.errors import HubError

SHOW_HISTORY = {"archive", "bundle", "format-patch", "range-diff", "fast-export", "difftool", "merge-tree"}
SHOW_PATCHES = {"log", "whatchanged", "reflog", "stash", "diff-tree", "diff-index", "diff-files"}
CHANGE_FILES = {
    *("rm", "mv", "restore", "checkout", "switch", "reset", "clean", "stash", "apply", "am", "merge"),
    *("rebase", "cherry-pick", "revert", "bisect", "pull", "submodule", "worktree", "lfs"),
}
KNOWN = {
    *(*GIT_READERS, *SHOW_HISTORY, *SHOW_PATCHES, *CHANGE_FILES),
    *("", "add", "commit", "push", "fetch", "branch", "tag", "remote", "config", "init", "clone", "help"),
    *("version", "annotate", "ls-remote", "for-each-ref", "symbolic-ref", "name-rev", "cherry", "notes"),
    *("update-ref", "update-index", "count-objects", "fsck", "gc", "hash-object", "check-attr"),
    *("show-branch", "verify-commit", "verify-tag", "check-ref-format", "var", "prune", "repack"),
}
"""Any other subcommand may be an alias for anything."""
UNTRACKED = ("--others", "--exclude-standard")

_NO_SUCH_NAME = re.compile(
    rb"unknown revision|bad (revision|object)|no such path|any commits|unable to resolve"
)
_ELSEWHERE = ("--git-dir", "--work-tree", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class CannotTell(Exception):
    pass


class _NoSuchName(CannotTell):
    pass


@dataclass(frozen=True, slots=True)
class Repository:
    """As seen from `folder`. Names that it returns are from `top`."""

    folder: Path
    top: Path
    workspace: Path

    def ask(self, *words: str, stdin: bytes = b"") -> list[str]:
        done = run_git(self.folder, *words, stdin=stdin, timeout=LOOK_SECONDS)
        if done.returncode and done.stderr:
            raise _NoSuchName if _NO_SUCH_NAME.search(done.stderr) else CannotTell
        entries = done.stdout.split(b"\0" if "-z" in words else b"\n")
        return [os.fsdecode(entry) for entry in entries if entry]

    def resolved(self, revision: str) -> str | None:
        return next(iter(self.ask("rev-parse", "--verify", "--quiet", revision)), None)

    def files(self, *words: str) -> list[str]:
        return self.ask("ls-files", "-z", "--full-name", *words)

    def differing(self, *words: str) -> list[str]:
        """`--name-only` would also list a file that was only touched."""
        entries = self.ask("diff", "-z", "--numstat", "--no-renames", "--no-relative", *words)
        return [entry.split("\t", 2)[-1] for entry in entries]

    def uncommitted(self, *paths: str) -> list[str]:
        return self.differing("--", *paths) + self.differing("--cached", "--", *paths)

    def committed(self, subcommand: str, *words: str) -> list[str]:
        """The files in the commits that `log` or `show` would print. The layout goes last, to win."""
        layout = ("-z", "--name-only", "--format=", "--no-renames", "--no-relative", "--no-notes")
        is_path = (word == "--" or os.path.lexists(self.folder / word) for word in words)
        end = next((index for index, found in enumerate(is_path) if found), len(words))
        entries = self.ask(subcommand, *words[:end], *layout, *words[end:])
        return [entry.rpartition("\n")[2] for entry in entries]  # a tag's message may come first

    def stashed(self, *which: str) -> list[str]:
        if not self.resolved("refs/stash"):
            return []
        return self.ask("stash", "show", "-z", "--name-only", "--no-renames", "--include-untracked", *which)

    def any_file(self) -> Touched:
        """Each that git has, had or would add. So not an ignored file that was never committed."""
        yield from self.places(self.files("--cached", *UNTRACKED, ":/"), doubtful=True)
        yield from self.places(self.committed("log", "--all", "--reflog"), doubtful=True)

    def places(self, names: Iterable[str], *, doubtful: bool = False) -> Iterator[Place]:
        for name in dict.fromkeys(names):
            yield Place(path := self.top / name, path, self.workspace, doubtful)


class GitCall:
    """`earlier` are the subcommands before it in the line, after which git may answer otherwise.

    `paths` are the operands after `--`. `revisions` are those before it, which may be paths too.
    """

    def __init__(self, arguments: list[str], site: Site, earlier: set[str]) -> None:
        options, self.subcommand, self.rest = operands.split_git(arguments)
        self.found = operands.split(f"git {self.subcommand}", self.rest)
        self.paths = self.rest[self.rest.index("--") + 1 :] if "--" in self.rest else []
        self.revisions = self.found.operands[: len(self.found.operands) - len(self.paths)]
        for option, folder in pairwise(options):
            site = site.entering(folder, surely=True) if option == "-C" else site
        self.site = site
        self.earlier = earlier - GIT_READERS
        self._is_elsewhere = any(each.startswith(_ELSEWHERE) for each in (*options, *site.variables))

    @property
    def tops(self) -> tuple[Path, ...]:
        return tuple(filter(None, map(repository_top, self.site.folders)))

    def has(self, short: str, long: str = "") -> bool:
        return has_option(self.found.unknown, short, long)

    def look(self, at: Callable[["GitCall", Repository], Touched]) -> Touched:
        """What `at` finds from each folder that the command may run in."""
        if self._is_elsewhere or self.site.lost or self.subcommand not in KNOWN:
            yield None
            return
        for folder in dict.fromkeys(place.real for place in self.site.places(["."])):
            if not (top := repository_top(folder)):
                continue
            if checkouts_of(self.site.workspace).inner(folder.as_posix()) is None:
                yield None  # another repository's settings could make git run a program
                continue
            repository = Repository(folder, top, self.site.workspace)
            try:
                try:
                    yield from at(self, repository)
                except _NoSuchName:
                    # The command fails too, unless the name is an option's value or is yet to be made.
                    yield from repository.any_file() if self.found.unknown or self.earlier else ()
            except (CannotTell, HubError, ValueError, OSError):
                yield None
