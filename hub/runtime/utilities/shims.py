"""`pw` and `gen` as commands of their own, for an agent's shell."""

import os
from collections.abc import Mapping
from pathlib import Path

from adapters.host.system import write_launcher
from hub.internal import aahub_command


def with_shims(env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """They come last on the PATH, so that they hide no program of the user's."""
    folder = scratch / "bin"
    if not folder.exists():
        write_shims(folder)
    return {**env, "PATH": os.pathsep.join([env.get("PATH") or os.defpath, str(folder)])}


def write_shims(folder: Path) -> Path:
    """Fill `folder`, to be put on that shell's PATH."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("pw", "gen"):
        write_launcher(folder, name, aahub_command(name))
    return folder
