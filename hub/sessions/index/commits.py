"""What git knows of a file: its earlier names, and which of a session's commits took a change of it."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from adapters.host.folders import repository_top
from hub.git import git, try_git
from schemas.errors import HubError

_GIT_SECONDS = 10
_MOST_NAMES = 10
_SECONDS_TO_COMMIT = 15 * 60  # an approval and the hooks come between the command and its commit


def earlier_names(file: Path) -> list[tuple[Path, int]]:
    """Each with the time of the commit that renamed it, after which the name may be another file's."""
    if not (top := repository_top(file)):
        return []
    names = []
    for commit in _log(top, file, "--follow", "--name-status", "-z", "--format=%x01%ct").split("\x01"):
        time, status, old, *_ = [*commit.split("\0"), "", ""]
        if status.strip().startswith(("A", "C")):  # git would go on with the file that it was copied from
            break
        if status.strip().startswith("R"):
            names.append((top / old, int(time)))
    return names[:_MOST_NAMES]


class Commits:
    """`printed` are the hashes that the sessions show."""

    def __init__(self, file: Path, printed: set[str]) -> None:
        self._file, self._top, self._printed = file, repository_top(file), sorted(printed)

    def of(self, commits: list[list[Any]]) -> tuple[str | None, str | None]:
        """The first that git says touched the file, or, where git cannot say, that the session staged it for.

        One that was rebased since, or made quietly, is known by its subject and its time.
        """
        for printed, subject, is_staged, at in commits:
            if printed and any(commit.startswith(printed) for commit, _, _ in self._touching):
                return printed, subject
            for commit, time, its_subject in self._touching if at else ():
                delay = int(time) - int(datetime.fromisoformat(at).timestamp())
                if its_subject == subject and 0 <= delay <= _SECONDS_TO_COMMIT:
                    return commit[:7], subject
            # `git add -A` passes over a file that is ignored, or in no repository.
            may_be_tracked = self._touching if self._top else not self._file.parent.exists()
            if printed and is_staged and may_be_tracked and printed not in self._existing:
                return printed, subject
        return None, None

    @cached_property
    def _touching(self) -> list[list[str]]:
        log = _log(self._top, self._file, "--all", "--format=%H %at %s") if self._top else ""
        return [line.split(" ", 2) for line in reversed(log.split("\n")) if line]

    @cached_property
    def _existing(self) -> set[str]:
        asked = "\n".join([*self._printed, ""]).encode()
        try:
            answers = git(self._top, "cat-file", "--batch-check", stdin=asked) if self._top else ""
        except HubError:
            return set()
        pairs = zip(self._printed, answers.split("\n"), strict=False)
        return {commit for commit, answer in pairs if " commit " in answer}


def _log(top: Path, file: Path, *options: str) -> str:
    path = f":(literal){file.relative_to(top).as_posix()}"
    return try_git(top, "log", *options, "--", path, timeout=_GIT_SECONDS) or ""
