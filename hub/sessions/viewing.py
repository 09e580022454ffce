"""A session, or one turn of it, for someone to read."""

from collections.abc import Callable
from pathlib import Path

from hub.sessions.reading import read_session
from hub.sessions.redaction import redact_entries
from schemas.errors import HubError
from schemas.transcript import Transcript


def view_session(
    ref: str | None,
    cwd: Path,
    *,
    turn: int | None = None,
    keep_secrets: bool = False,
    on_choice: Callable[[str], None] | None = None,
) -> Transcript:
    """Secrets are redacted by default: a brief sends the next agent here for the turns it left out."""
    transcript = read_session(ref, cwd, whole=True, on_choice=on_choice)
    if turn is not None:
        last = max((entry.turn for entry in transcript.entries), default=0)
        transcript.entries = [entry for entry in transcript.entries if entry.turn == turn]
        if not transcript.entries:
            raise HubError(
                f"The session has no turn {turn}.",
                recovery=f"Its turns are 1 to {last}." if last else "It has no prompt, so leave out --turn.",
            )
    if not keep_secrets:
        redact_entries(transcript.entries)
    return transcript
