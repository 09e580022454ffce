"""Which of the paths that sessions used mean a file of this project, from another worktree too."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from adapters.host.folders import repository_top
from adapters.host.spelling import on_disk
from hub.config.paths import expanded
from hub.sessions.index.updating import Scope
from hub.sessions.projects import Project
from schemas.text import printable


def real_path(file: str, cwd: Path) -> Path:
    return on_disk(cwd / expanded(printable(file)))


def uses_of(scope: Scope, target: Path) -> Iterator[tuple[int, bytes | None]]:
    """The session and the packed changes, for each use of the file, or of a file in the folder."""
    top = repository_top(target)
    inside = target.relative_to(top) if top else None
    project = Project(top) if top else None

    @cache
    def names_in(cwd: str | None) -> list[Path]:
        if not (cwd and inside and project and project.holds(cwd)):
            return [target]
        folder = on_disk(cwd)
        removed = [each for each in (folder, *folder.parents) if not os.path.exists(each)]  # noqa: PTH110
        own_top = repository_top(folder)
        return [target, *(each / inside for each in ([own_top] if own_top else removed))]

    real = cache(on_disk)
    query = "SELECT session, path, changes FROM files WHERE instr(path, ?)"
    for session, path, changes in scope.index.execute(
        query, ["" if target == top else target.name]
    ).fetchall():
        summary = scope.sessions.get(session)
        if summary and os.path.isabs(path) and any(map(real(path).is_relative_to, names_in(summary.cwd))):  # noqa: PTH117
            yield session, changes
