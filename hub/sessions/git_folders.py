"""What a repository's own files tell, read without starting git."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from adapters.host.spelling import on_disk
from adapters.stored import Origin

# Many unrelated repositories have a branch of each of these names.
_COMMON_BRANCHES = re.compile(
    r"HEAD|main|master|trunk|default|dev(el(op(ment)?)?)?|next|stag(e|ing)|prod(uction)?|release|stable"
    r"|gh-pages|test(ing)?|te?mp|wip|work|fix|feature|docs"
)
_LOGGED_BRANCH = re.compile(r"\t(?:merge ([^\s:]+):|checkout: moving from (\S+) to )")
_COMMIT = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
_READ_OF_EACH = 4 * 2**20


def common_git_dir(folder: Path) -> Path | None:
    """The git folder that the checkout with this top shares with the other worktrees."""
    git = folder / ".git"
    with suppress(OSError):
        if git.is_dir():
            return on_disk(git)
    if (own := _path_in(git)) is None:
        return None
    is_pruned = own.parent.name == "worktrees" and not os.path.lexists(own)
    return own.parent.parent if is_pruned else _path_in(own / "commondir") or own


def linked_worktrees(git_dir: Path) -> list[Path]:
    """Also those whose folder is gone, until they are pruned."""
    return [git_file.parent for git_file in map(_path_in, git_dir.glob("worktrees/*/gitdir")) if git_file]


def birthmark(git_dir: Path) -> str | None:
    """Stays the same when the repository is moved, and differs in a copy. Git never rewrites this file."""
    with suppress(OSError):
        stat = (git_dir / "description").stat()
        return f"{stat.st_ino}:{stat.st_mtime_ns}"
    return None


class History:
    """The commits and the branches that a repository's references and their logs name."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir

    def knows(self, origin: Origin) -> bool:
        """A commit settles it. A branch's name is the evidence only where no commit was recorded."""
        if origin.commit:
            noted = _text_of(self._git_dir / origin.noted_in).strip() if origin.noted_in else ""
            return origin.commit == noted or origin.commit in self._commits
        branch = origin.branch
        return bool(branch and not _COMMON_BRANCHES.fullmatch(branch) and branch in self._branches)

    @cached_property
    def _commits(self) -> set[str]:
        files = (*self._git_dir.glob("logs/refs/**/*"), *self._loose)
        return set(_COMMIT.findall("\n".join([self._head_log, self._packed, *map(_text_of, files)])))

    @cached_property
    def _branches(self) -> set[str]:
        return {
            *(path.relative_to(self._git_dir / "refs/heads").as_posix() for path in self._loose),
            *re.findall(r" refs/heads/(\S+)", self._packed),
            *(merged or left for merged, left in _LOGGED_BRANCH.findall(self._head_log)),
        }

    @cached_property
    def _loose(self) -> list[Path]:
        return list(filter(os.path.isfile, self._git_dir.glob("refs/heads/**/*")))

    @cached_property
    def _packed(self) -> str:
        return _text_of(self._git_dir / "packed-refs")

    @cached_property
    def _head_log(self) -> str:
        return _text_of(self._git_dir / "logs/HEAD")


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(_READ_OF_EACH).decode(errors="replace")
    return ""


def _path_in(file: Path) -> Path | None:
    """The path that one of git's link files holds."""
    with suppress(OSError, ValueError):
        if file.is_file():
            target = os.fsdecode(file.read_bytes()).strip().removeprefix("gitdir: ")
            return on_disk(file.parent / target)
    return None
