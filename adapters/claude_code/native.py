"""Claude Code's own terminal UI, and the variables that it sets."""

import re
from collections.abc import Mapping
from pathlib import Path

from adapters.driver.native_ui import Conventions
from adapters.host.folders import named_folder
from adapters.host.running import ran_at
from schemas.codec import parse_json

MESSAGE_ON_RESUME = True
RESUMES_ANYWHERE = True

_UI = Conventions(
    not_text=r"\A\s*+(?:[/!]|\S*+\s*+\Z)|(?<![A-Za-z0-9_])@\S",  # one word could be taken for a subcommand
    session_variables="CLAUDE_CODE_SESSION_ID",
    # The other CLAUDE_CODE_* variables are the user's own, and some carry the login.
    other_variables="""AI_AGENT CLAUDECODE CLAUDE_EFFORT CLAUDE_PID CLAUDE_CODE_CHILD_NOTES_DIR
        CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_EXECPATH CLAUDE_CODE_MESSAGING_SOCKET
        CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_CODE_PERSONS_COREDUMP_FILTER CLAUDE_CODE_SESSION_ATTENDED
        CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS""",
)
takes_as_text = _UI.takes_as_text
on_model = _UI.on_model
outer_session = _UI.outer_session
without_outer_session = _UI.without_outer_session


def config_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "CLAUDE_CONFIG_DIR", ".claude")


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    # Left alone, a resumed session opens in `auto` mode, whatever it was allowed before.
    session = [f"--resume={resume}", "--permission-mode", "default"] if resume else []
    return [*session, "--", message] if message else session


def resume_as_left(*, cwd: Path, session_id: str) -> list[str]:
    return [f"--resume={session_id}"]


def may_read(folder: Path) -> list[str]:
    """`--add-dir` would ask for trust, and allow edits. A rule's path is a gitignore pattern: `//c/Users`."""
    path = re.sub(r"^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", folder.as_posix())
    return [f"--allowedTools=Read(/{re.sub(r'[][()]', '?', path)}/*)"]


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    for path in (config_folder(env) / "sessions").glob("*.json"):
        try:
            record, written = parse_json(path.read_bytes()), path.stat().st_mtime
        except (OSError, ValueError):
            continue
        match record:
            case {"sessionId": found, "pid": int(pid)} if found == session_id and ran_at(pid, written):
                return True
    return False
