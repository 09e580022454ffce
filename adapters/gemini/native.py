"""Gemini CLI's own terminal UI, and its traces in a shell."""

import re
from collections.abc import Mapping
from pathlib import Path

from adapters.host.folders import named_folder
from adapters.host.running import was_started_on

# A message together with --resume splits the session in two files, and the next start deletes both.
MESSAGE_ON_RESUME = False

_EXPORTED = frozenset(
    {
        "GEMINI_CLI",
        "GEMINI_CLI_IN_SHELL",
        "GEMINI_CLI_NESTED_SESSION",
        "GEMINI_CLI_NO_RELAUNCH",
        "GEMINI_CLI_TRUST_WORKSPACE",
        "GEMINI_SESSION_ID",
    }
)
_INTERPRETED = re.compile(r"\A\s*[/!]|@")


def home_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "GEMINI_CLI_HOME", "") / ".gemini"


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    if resume:
        return [f"--resume={resume}"]
    return [f"--prompt-interactive={message}"] if message else []


def may_read(folder: Path) -> list[str]:
    return [f"--include-directories={folder}"]


def takes_as_text(message: str) -> bool:
    return not _INTERPRETED.search(message)


def outer_session(env: Mapping[str, str]) -> str | None:
    """Gemini CLI names its session to hooks, but not to commands."""
    return env.get("GEMINI_SESSION_ID") or None


def without_outer_session(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _EXPORTED}


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    return was_started_on("gemini", session_id)
