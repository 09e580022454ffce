"""Where the CLIs look for their own files, and for a project's."""

import os
from collections.abc import Mapping
from pathlib import Path

from adapters.host.system import user_home


def named_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that a variable names, else `default` in the home folder. Most CLIs expand no `~` there."""
    return Path(env.get(variable) or user_home(env) / default)


def expanded(path: str, env: Mapping[str, str]) -> Path:
    """For the CLIs that do expand a `~`."""
    given = Path(path.replace("\0", ""))
    return user_home(env).joinpath(*given.parts[1:]) if given.parts[:1] == ("~",) else given


def is_repository_top(folder: Path) -> bool:
    """Git passes over an empty `.git` folder, such as a sandbox leaves behind."""
    return any(map(os.path.isfile, (folder / ".git/HEAD", folder / ".git")))


def repository_top(cwd: Path) -> Path | None:
    return next(filter(is_repository_top, (cwd, *cwd.parents)), None)


def folders_to_top(cwd: Path) -> list[Path]:
    """`cwd` and its parents up to the top of its repository; outside one, `cwd` alone."""
    folders = [cwd, *cwd.parents]
    return folders[: folders.index(repository_top(cwd) or cwd) + 1]
