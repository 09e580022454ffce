"""Mini's sessions: a JSON file each, which the hub lists and reads through the last three functions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from adapters import plain
from adapters.stored import StoredSession
from schemas.errors import HubError
from schemas.transcript import SessionSummary, Transcript


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home(), ".mini", "sessions")


def save(env: Mapping[str, str], session_id: str, cwd: Path, messages: list[dict[str, Any]]) -> None:
    _folder(env).mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = _folder(env) / f"{session_id}.tmp"
    draft.write_text(json.dumps({"cwd": str(cwd), "messages": messages}), encoding="utf-8")
    draft.replace(draft.with_suffix(".json"))  # the hub may read it at any moment


def load(env: Mapping[str, str], session_id: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads((_folder(env) / f"{session_id}.json").read_bytes())["messages"])
    except FileNotFoundError:
        raise HubError(
            f"Mini has no session {session_id}.", recovery="Start a new task.", error_class="unknown_session"
        ) from None


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    for path in _folder(env).glob("*.json"):
        modified = path.stat().st_mtime
        yield StoredSession(id=path.stem, place=str(path), stamp=str(modified), modified=modified)


def summarise(session: StoredSession) -> SessionSummary:
    transcript = read(session)
    updated_at = datetime.fromtimestamp(session.modified, UTC)
    return SessionSummary(
        agent="mini", id=session.id, title=transcript.title, cwd=transcript.cwd, updated_at=updated_at
    )


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    path = Path(session.place)
    cwd = json.loads(path.read_bytes()).get("cwd")
    return replace(plain.read_file(path, is_document=True), agent="mini", cwd=cwd)
