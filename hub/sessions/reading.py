"""From a REF to its Transcript."""

import os
from collections.abc import Callable
from pathlib import Path

from hub.config.paths import expanded
from hub.sessions.files import read_session_file
from hub.sessions.redaction import safe_titles
from schemas.transcript import Transcript

EXAMPLE = Path(__file__).with_name("example.jsonl")


def read_session(
    ref: str | None, cwd: Path, *, whole: bool = False, on_choice: Callable[[str], None] | None = None
) -> Transcript:
    """Read `example`, a file, a task or a stored session. Its title is redacted, and its entries are not.

    `on_choice` is told which session was taken, and why, where `ref` does not name one. Unless `whole`,
    the early part of a very large session is skimmed.
    """
    ref = None if ref is None else ref.strip()
    if ref == "example":
        transcript = read_session_file(EXAMPLE)
    elif ref and _looks_like_a_path(ref) and (path := _existing(ref, cwd)):
        transcript = _relabelled(read_session_file(path, whole=whole))
    else:
        transcript = _read_named(ref, cwd, whole, on_choice)
    transcript.title = safe_titles([transcript.title])[0]
    return transcript


def is_file_ref(ref: str | None, cwd: Path) -> bool:
    """Whether it may name a session that no agent stores."""
    path = _existing(ref.strip(), cwd) if ref else None
    return (ref or "").strip() == "example" or bool(path and not path.is_dir())


def _read_named(
    ref: str | None, cwd: Path, whole: bool, on_choice: Callable[[str], None] | None
) -> Transcript:
    from hub.sessions.refs import Resolver

    resolver = Resolver(cwd, whole=whole)
    path = _existing(ref, cwd) if ref else None
    if path and not path.is_dir() and not resolver.names_an_agent(ref or ""):
        return _relabelled(read_session_file(path, whole=whole))
    transcript = resolver.read(ref)
    if on_choice and resolver.reason:
        title = safe_titles([transcript.title])[0]
        on_choice(f"Using {transcript.ref}, {resolver.reason}" + (f": {title}" if title else "."))
    return transcript


def _relabelled(transcript: Transcript) -> Transcript:
    from hub.sessions.authorship import relabel

    return relabel(transcript)


def _looks_like_a_path(ref: str) -> bool:
    return any(character in ref for character in "./\\")


def _existing(ref: str, cwd: Path) -> Path | None:
    path = cwd / expanded(ref)
    return path if os.path.exists(path) else None  # noqa: PTH110 (and on a name that is too long)
