"""Codex's own terminal UI, and its traces in a shell."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from adapters.host.folders import named_folder

MESSAGE_ON_RESUME = True

_EXPORTED = frozenset(
    {
        "CODEX_CI",
        "CODEX_INTERNAL_ORIGINATOR_OVERRIDE",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    }
)
# `$name` adds a skill of that name to the message.
_INTERPRETED = re.compile(r"\A\s*[/!]|\$[a-z]")


def home_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "CODEX_HOME", ".codex")


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    options = ["-C", str(cwd)]
    if resume:
        # Left alone, a resumed thread keeps its stored sandbox, full access included.
        options = ["resume", *options, "--sandbox", "read-only", "--ask-for-approval", "on-request"]
    words = [word for word in (resume, message) if word]
    return [*options, "--", *words] if words else options


def takes_as_text(message: str) -> bool:
    return not _INTERPRETED.search(message)


def outer_session(env: Mapping[str, str]) -> str | None:
    return env.get("CODEX_THREAD_ID") or env.get("CODEX_SESSION_ID") or None


def without_outer_session(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _EXPORTED}


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    """A thread's writer keeps a lock file open. Trying the lock could make Codex's own attempt fail."""
    lock = home_folder(env) / "thread-writer-locks" / f"{session_id}.lock"
    if not lock.exists():
        return False
    import psutil

    wanted = str(lock.resolve())
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if "codex" in process.name().lower() and any(f.path == wanted for f in process.open_files()):
                return True
    return False
