"""aahub's own folders, private to the user, and how files in them are written."""

import os
from pathlib import Path

from hub.config.folders import config_folder, data_folder


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` raises on an unknown user, as in `~projects/app`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def from_home(path: str) -> str:
    """For showing: with the home folder as `~`."""
    home = str(Path.home())
    return f"~{path[len(home) :]}" if path == home or path.startswith(home + os.sep) else path


def config_dir() -> Path:
    return Path(config_folder())


def data_dir() -> Path:
    return Path(data_folder())


def work_dir() -> Path:
    """For worktrees and scratch folders. The space in `Application Support` breaks many a build there."""
    data, plain = data_dir(), expanded("~/.local/share/aahub")
    return plain if not os.environ.get("AAHUB_HOME") and " " in str(data) and " " not in str(plain) else data


def own_dirs() -> set[Path]:
    return {config_dir(), data_dir(), work_dir()}


def config_file() -> Path:
    return config_dir() / "config.toml"


def private_dir(*names: str, under: Path | None = None) -> Path:
    """A folder in the data folder, or `under` another, made if it is missing."""
    folder = under or data_dir()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def task_lock(task_id: str) -> Path:
    """Held by the process that runs the task."""
    return private_dir("locks") / f"{task_id}.lock"


def closings_dir() -> Path:
    """Holds a file for each worktree that is being closed or reopened."""
    return data_dir() / "closings"
