"""pi's own terminal UI, and the variables that it sets."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.driver.native_ui import Conventions

if TYPE_CHECKING:
    from adapters.protocol import Launch

MESSAGE_ON_RESUME = True

_UI = Conventions(
    not_text=r"\A\s*[/@!]",
    session_variables="PI_SESSION_ID",
    other_variables="PI_CODING_AGENT PI_SESSION_FILE PI_PROVIDER PI_MODEL PI_REASONING_LEVEL",
)
takes_as_text = _UI.takes_as_text
outer_session = _UI.outer_session
without_outer_session = _UI.without_outer_session


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    return [*(["--session", resume] if resume else []), *(["--", message] if message else [])]


def on_model(model: str, launch: "Launch") -> list[str] | None:
    return ["--model", model]  # it takes no `--option=value`


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    """pi hides its arguments and locks nothing. The sign is a UI that was in the folder at the last write."""
    from adapters.host.running import has_terminal_in
    from adapters.pi.sessions import stored

    session = stored(session_id, env, Path.cwd())
    return bool(session and session.cwd and has_terminal_in("pi", session.cwd, since=session.modified))
