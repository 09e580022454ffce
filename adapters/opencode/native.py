"""OpenCode's own terminal UI, and its traces in a shell."""

import re
from collections.abc import Mapping
from pathlib import Path

from adapters.host.running import was_started_on
from adapters.settings.files import json_object
from schemas.codec import to_json

MESSAGE_ON_RESUME = False  # the UI takes --prompt only on its start screen

_EXPORTED = frozenset({"AGENT", "OPENCODE", "OPENCODE_CLIENT", "OPENCODE_PID"})
_INTERPRETED = re.compile(r"\A\s*[/!]|\A\s*(?:exit|quit|:q)\s*\Z")


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    if resume:
        return [str(cwd), f"--session={resume}"]
    return [str(cwd), f"--prompt={message}"] if message else [str(cwd)]


def reading_environment(folders: list[Path], env: Mapping[str, str]) -> dict[str, str]:
    """The star makes a new key, which lands after the user's own and so does not replace their setting."""
    allowed = {"external_directory*": {str(folder / "*"): "allow" for folder in folders}}
    return {**env, "OPENCODE_PERMISSION": to_json(json_object(env.get("OPENCODE_PERMISSION", "")) | allowed)}


def takes_as_text(message: str) -> bool:
    return not _INTERPRETED.search(message)


def outer_session(env: Mapping[str, str]) -> str | None:
    """OpenCode does not name its session to commands."""
    return None


def without_outer_session(env: Mapping[str, str]) -> dict[str, str]:
    if "OPENCODE_PID" not in env:
        return dict(env)  # then AGENT is the user's own
    return {name: value for name, value in env.items() if name not in _EXPORTED}


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    return was_started_on("opencode", session_id)
