"""Copilot CLI's own terminal UI, and the variables that it sets."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from adapters.driver.native_ui import Conventions
from adapters.host.folders import named_folder
from adapters.host.running import ran_at

MESSAGE_ON_RESUME = True

_UI = Conventions(
    not_text=r"\A\s*+[/!&$?]|(?<![A-Za-z0-9_])@\S",
    session_variables="COPILOT_AGENT_SESSION_ID",
    other_variables="COPILOT_CLI COPILOT_CLI_BINARY_VERSION COPILOT_CLI_RESOLVED_DIST_DIR COPILOT_LOADER_PID",
)
takes_as_text = _UI.takes_as_text
on_model = _UI.on_model
outer_session = _UI.outer_session
without_outer_session = _UI.without_outer_session


def home_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "COPILOT_HOME", ".copilot")


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    return [f"--resume={resume}"] * bool(resume) + [f"--interactive={message}"] * bool(message)


def may_read(folder: Path) -> list[str]:
    return [f"--add-dir={folder}"]


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    for lock in (home_folder(env) / "session-state" / session_id).glob("inuse.*.lock"):
        with suppress(OSError, ValueError):
            if ran_at(int(lock.name.split(".")[1]), lock.stat().st_mtime):
                return True
    return False
