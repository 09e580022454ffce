"""The state of a project's repository, as a brief reports it."""

import posixpath
from pathlib import Path

from adapters.folders import repository_top
from briefs.options import GitState

_TIMEOUT_SECONDS = 10
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def git_state(folder: Path) -> GitState | None:
    """None outside a repository, or where git is missing or too slow."""
    folder = folder.resolve()
    if (root := repository_top(folder)) is None:
        return None
    from hub.git import try_git

    options = (
        "--porcelain=v2",
        "--branch",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=dirty",
    )
    if (status := try_git(folder, "status", *options, timeout=_TIMEOUT_SECONDS)) is None:
        return None
    headers, dirty = {}, []
    for line in status.split("\0"):
        if line.startswith("# "):
            name, _, headers[name] = line[2:].partition(" ")
        elif fields := _FIELDS_BEFORE_PATH.get(line[:1]):
            dirty.append(line.split(" ", fields)[-1])
    if folder != root:
        inside = folder.relative_to(root).as_posix()
        dirty = [posixpath.relpath(f"/{path}", f"/{inside}") for path in dirty]
    branch, head = headers.get("branch.head", "("), headers.get("branch.oid", "(")
    return GitState(
        branch=None if branch.startswith("(") else branch,
        head=None if head.startswith("(") else head[:7],
        dirty=tuple(dirty),
    )
