"""Which of the paths that sessions used mean a file of this project, from another worktree too."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from adapters.host.folders import repository_top
from adapters.host.spelling import on_disk
from hub.config.paths import expanded
from hub.sessions.git_folders import common_git_dir
from hub.sessions.index.updating import Scope
from hub.sessions.projects import Project
from schemas.text import printable


def real_path(file: str, cwd: Path) -> Path:
    return on_disk(cwd / expanded(printable(file)))


def uses_of(scope: Scope, target: Path) -> Iterator[tuple[int, bytes | None]]:
    """The session and the packed changes, for each use of the file, or of a file in the folder."""
    top = repository_top(target)
    project = top and Project(top)

    @cache
    def is_meant(written: str, cwd: str | None) -> bool:
        path = on_disk(written)
        if path.is_relative_to(target) or not (top and project):
            return path.is_relative_to(target)
        checkout = _checkout_of(path, cwd, top, project)
        return checkout is not None and path.is_relative_to(checkout / target.relative_to(top))

    query = "SELECT session, path, changes FROM files WHERE instr(path, ?)"
    name = "" if target == top else target.name
    for session, path, changes in scope.index.execute(query, [name]).fetchall():
        summary = scope.sessions.get(session)
        if summary and os.path.isabs(path) and is_meant(path, summary.cwd):  # noqa: PTH117
            yield session, changes


def _checkout_of(path: Path, cwd: str | None, top: Path, project: Project) -> Path | None:
    """The top of the project's worktree that holds `path`, or held it for a session in `cwd`."""
    removed = [each for each in reversed(path.parents) if not os.path.exists(each)]  # noqa: PTH110
    if (around := repository_top(path)) and common_git_dir(around) == common_git_dir(top):
        # Such as Claude Code's, in `.claude/worktrees`. Any other was only a subfolder.
        return next((each for each in removed if each.parent.name.endswith("worktrees")), around)
    folder = on_disk(cwd) if cwd and project.holds(cwd) else None
    for each in removed:
        if folder and folder.is_relative_to(each) and os.path.isdir(top / folder.relative_to(each)):  # noqa: PTH112
            return each
    return None
