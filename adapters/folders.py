"""Where the CLIs look for a project's files."""

from pathlib import Path


def folders_to_top(cwd: Path) -> list[Path]:
    """`cwd` and its parents up to the top of its repository; outside one, `cwd` alone."""
    folders = [cwd, *cwd.parents]
    top = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: top + 1]
