"""Codex's own terminal UI, and the variables that it sets."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from adapters.driver.native_ui import Conventions
from adapters.host.folders import named_folder

MESSAGE_ON_RESUME = True
RESUMES_ANYWHERE = True

_UI = Conventions(
    not_text=r"\A\s*[/!]|\$[a-z]",  # `$name` adds a skill of that name to the message
    session_variables="CODEX_THREAD_ID CODEX_SESSION_ID",
    other_variables="CODEX_CI CODEX_INTERNAL_ORIGINATOR_OVERRIDE CODEX_TOOL_CALL_ID CODEX_VERSION",
)
takes_as_text = _UI.takes_as_text
on_model = _UI.on_model
outer_session = _UI.outer_session
without_outer_session = _UI.without_outer_session


def home_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "CODEX_HOME", ".codex")


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    options = ["-C", str(cwd)]
    if resume:
        # Left alone, a resumed thread keeps its stored sandbox, full access included.
        options = ["resume", *options, "--sandbox", "read-only", "--ask-for-approval", "on-request"]
    words = [word for word in (resume, message) if word]
    return [*options, "--", *words] if words else options


def resume_as_left(*, cwd: Path, session_id: str) -> list[str]:
    return ["resume", "-C", str(cwd), "--", session_id]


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
