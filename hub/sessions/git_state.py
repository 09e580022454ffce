"""The state of a project's repository, as a brief reports it."""

import posixpath
from pathlib import Path

from adapters.host.folders import repository_top
from adapters.host.spelling import on_disk
from briefs.options import GitState
from hub.git import status_of
from schemas.errors import HubError

_TIMEOUT_SECONDS = 10


def git_state(folder: Path) -> GitState | None:
    """None outside a repository, or where git is missing or too slow."""
    folder = on_disk(folder)
    if (root := repository_top(folder)) is None:
        return None
    try:
        branch, head, dirty = status_of(folder, submodules="dirty", timeout=_TIMEOUT_SECONDS)
    except HubError:
        return None
    if folder != root:
        inside = folder.relative_to(root).as_posix()
        dirty = [posixpath.relpath(f"/{path}", f"/{inside}") for path in dirty]
    return GitState(branch=branch, head=head and head[:7], dirty=tuple(dirty))
