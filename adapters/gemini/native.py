"""Gemini CLI's own terminal UI, and the variables that it sets."""

from collections.abc import Mapping
from pathlib import Path

from adapters.driver.native_ui import Conventions
from adapters.host.folders import named_folder
from adapters.host.running import runs_with_session

# A message together with --resume splits the session in two files, and the next start deletes both.
MESSAGE_ON_RESUME = False

_UI = Conventions(
    not_text=r"\A\s*[/!]|@",
    session_variables="GEMINI_SESSION_ID",  # set for hooks, but not for commands
    other_variables="""GEMINI_CLI GEMINI_CLI_IN_SHELL GEMINI_CLI_NESTED_SESSION GEMINI_CLI_NO_RELAUNCH
        GEMINI_CLI_TRUST_WORKSPACE""",
)
takes_as_text = _UI.takes_as_text
on_model = _UI.on_model
outer_session = _UI.outer_session
without_outer_session = _UI.without_outer_session


def home_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "GEMINI_CLI_HOME", "") / ".gemini"


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    if resume:
        return [f"--resume={resume}"]
    return [f"--prompt-interactive={message}"] if message else []


def may_read(folder: Path) -> list[str]:
    return [f"--include-directories={folder}"]


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    return runs_with_session("gemini", session_id)
