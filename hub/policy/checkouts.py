"""The checkouts of one repository. To a rule, a file is the same file in each of them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from adapters.host.folders import folders_to_top
from adapters.host.spelling import on_disk
from hub.config.paths import data_dir, work_dir

WORKTREES_FOLDER = "worktrees"

_HOME = r"(?:~|\$HOME|\$\{HOME\})"
_WORD_START = r"(?<![\w/.~}-])"


class Checkouts:
    """`own` holds the workspace, `origins` are what aahub made it from, and `others` are the rest."""

    def __init__(self, workspace: Path) -> None:
        top = folders_to_top(workspace)[-1]
        self.workspace = workspace
        self.top = workspace if top == on_disk(Path.home()) else top
        self.own = made_by_aahub(workspace) or self.top
        listed = _listed_by_git(self.own)
        self.origins = list(_origins(self.own)) or (listed[:1] if made_by_aahub(workspace) else [])
        self.others = [each for each in listed if each not in (self.own, *self.origins)]

    @cached_property
    def _tops(self) -> list[str]:
        """The longest first, since one checkout can lie inside another."""
        tops = {top.as_posix() for top in (self.own, *self.origins, *self.others)}
        return sorted(tops, key=len, reverse=True)

    def inner(self, path: str) -> str | None:
        """The rest of a path after its checkout's top, such as `/src/a.py`. None outside all checkouts."""
        return next((path[len(top) :] for top in self._tops if f"{path}/".startswith(f"{top}/")), None)

    def starts(self) -> list[Path]:
        """The workspace, and the folders that it stands for."""
        return [self.workspace, *(top / self.workspace.relative_to(self.own) for top in self.origins)]

    def rebased(self, text: str, folder: Path, to: str, *, only_own: bool = False) -> str:
        """The text with `to` for each full path of `folder`, which is in the own checkout, or of its like."""
        if "/" not in text or not folder.is_relative_to(self.own):
            return text
        tops = [self.own.as_posix()] if only_own else self._tops
        found = _spellings(tuple(Path(top, folder.relative_to(self.own)).as_posix() for top in tops))
        return found.sub(lambda match: (f"{to}/" if to else "") if match[1] else to or ".", text)

    def unlinked(self, pattern: str) -> str:
        """A command's pattern, with the links resolved by which its paths lead into a checkout."""

        def resolved(match: re.Match[str]) -> str:
            path = Path(re.sub(f"^{_HOME}", lambda _: str(Path.home()), match[0]))
            for folder in reversed([path, *path.parents]):
                if self.inner(real := on_disk(folder).as_posix()) is not None:
                    return Path(real, path.relative_to(folder)).as_posix() + "/" * match[0].endswith("/")
            return match[0]

        return re.sub(rf"""{_WORD_START}{_HOME}?/[^\s'";|&<>\0]+""", resolved, pattern)


checkouts_of = lru_cache(maxsize=64)(Checkouts)
"""Cleared before each call is judged, since worktrees and links come and go."""


@lru_cache(maxsize=64)
def _spellings(folders: tuple[str, ...]) -> re.Pattern[str]:
    home = re.escape(f"{on_disk(Path.home()).as_posix()}/")
    spelled = (re.escape(folder) for folder in folders)
    spelled = (
        f"(?:{home}|{_HOME}/){each[len(home) :]}" if each.startswith(home) else each for each in spelled
    )
    either = "|".join(spelled).replace("\\ ", r"\\?\ ")
    return re.compile(rf"{_WORD_START}(?:{either})(?:(/)(?=[^\s'\"])|/?(?![\w.+@-]))")


def main_checkout(top: Path) -> Path:
    """Of the worktree at `top`, if its repository really lists it. Else `top`."""
    entry = _linked(top / ".git")
    if not (entry and entry.parent.name == "worktrees" and _linked(entry / "gitdir") == top / ".git"):
        return top
    common = entry.parent.parent
    # A bare repository has no checkout, and a folder of that name must not borrow its parent's.
    return common.parent if common.name == ".git" else common


def made_by_aahub(folder: Path) -> Path | None:
    """The top of the task's worktree that `folder` is in. Those of 0.1.0 are all in the data folder."""
    worktrees = {on_disk(each) / WORKTREES_FOLDER for each in {work_dir(), data_dir()}}
    return next((each for each in (folder, *folder.parents) if each.parent in worktrees), None)


def _origins(top: Path) -> Iterator[Path]:
    """Where the repository is, and where it was when the task's rules were given."""
    if made_by_aahub(top) != top:
        return
    from hub.store import tasks as store

    if (task := store.get(top.name)) and task.worktree:
        asked_in = Path(store.spec_of(task.id).cwd)
        depth = len(Path(task.cwd).parts) - len(Path(task.worktree.path).parts)
        for origin in {Path(task.worktree.repository), *[asked_in, *asked_in.parents][depth : depth + 1]} - {
            top
        }:
            yield origin
            yield from _origins(origin)


def _listed_by_git(top: Path) -> list[Path]:
    """The main checkout first. Read from git's files, since this is asked for each call."""
    common = top / ".git"
    if (entry := _linked(common)) and entry.parent.name == "worktrees":
        common = entry.parent.parent
    found = [common.parent] if common.name == ".git" else []
    with suppress(OSError):
        links = (_linked(each / "gitdir") for each in (common / "worktrees").iterdir())
        found += [link.parent for link in links if link and link.name == ".git"]
    return found


def _linked(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as stream:
                return on_disk(
                    file.parent / os.fsdecode(stream.readline(8_192)).removeprefix("gitdir:").strip()
                )
    return None
