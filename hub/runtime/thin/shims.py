"""`pw` and `gen` as commands of their own, for an agent's shell."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path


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
        if sys.platform == "win32":
            (folder / f"{name}.cmd").write_text(
                f'@"{sys.executable}" -I -m aahub {name} %*\n', encoding="utf-8"
            )
        else:
            script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -m aahub {name} "$@"\n'
            (folder / name).write_text(script, encoding="utf-8")
            (folder / name).chmod(0o700)
    return folder
