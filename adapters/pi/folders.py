"""Where pi keeps its settings and its sessions."""

import re
from collections.abc import Mapping
from pathlib import Path

from adapters.host.folders import expanded
from adapters.settings.files import read_json
from adapters.shapes import Json, as_text


def agent_folder(env: Mapping[str, str]) -> Path:
    return expanded(env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent", env)


def user_settings(env: Mapping[str, str]) -> Json:
    return read_json(agent_folder(env) / "settings.json")


def project_settings(cwd: Path) -> Json:
    return read_json(cwd / ".pi/settings.json")


def session_folder(env: Mapping[str, str], cwd: Path, settings: Json) -> Path:
    """Where a session that starts in `cwd` goes."""
    if moved := env.get("PI_CODING_AGENT_SESSION_DIR") or as_text(settings.get("sessionDir")):
        return cwd / expanded(moved, env)
    return (
        agent_folder(env) / "sessions" / "--{}--".format(re.sub(r"[/\\:]", "-", str(cwd).removeprefix("/")))
    )
