"""What `search` and `why` found, on a terminal. A session's text is always indented under a label of ours."""

import sys
import time

from hub.cli.output import note
from hub.cli.session_views import short_ids, styled
from hub.config.paths import from_home
from hub.wording.sessions import session_mark
from hub.wording.times import relative_time
from schemas.search import ChangingSession, FileHistory, SearchHit
from schemas.text import one_line

_QUIET_SECONDS = 0.7
_CHANGES_SHOWN = 3


class IndexProgress:
    """Silent about a short update. Without a terminal it says one line."""

    def __init__(self) -> None:
        self._next: float | None = None
        self._has_shown = False

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        self._next = self._next or now + _QUIET_SECONDS
        if done == total:
            if self._has_shown and sys.stderr.isatty():
                print(f"\r{'':60}\r", end="", file=sys.stderr, flush=True)
        elif now >= self._next or (total >= 50 and not self._has_shown):
            if sys.stderr.isatty():
                print(f"Indexing sessions: {done:,} of {total:,}", end="\r", file=sys.stderr, flush=True)
            elif not self._has_shown:
                note(f"Indexing {total:,} sessions. Later searches read only what has changed.")
            self._next, self._has_shown = now + 0.1, True


def print_hits(hits: list[SearchHit], *, with_folders: bool) -> None:
    ids = short_ids([one_line(hit.id) for hit in hits])
    for hit, short_id in zip(hits, ids, strict=True):
        print(_heading(hit, short_id, with_folder=with_folders))
        snippet = hit.snippet
        for start, end in reversed(hit.marks):
            snippet = snippet[:start] + styled(snippet[start:end], "1;33") + snippet[end:]
        kind = "" if hit.kind in ("message", "tool_result") else f" ({hit.kind.replace('_', ' ')})"
        print(f"    {styled(f'turn {hit.turn}, {hit.author}{kind}:', '2')} {snippet}")
    if sys.stdout.isatty():
        note(f"\nRead the first: aahub sessions show {one_line(hits[0].id, 200)} --turn {hits[0].turn}")


def print_file_history(history: FileHistory) -> None:
    ids = short_ids([one_line(session.id) for session in history.sessions])
    for session, short_id in zip(history.sessions, ids, strict=True):
        print(_heading(session, short_id))
        for change in session.changes[:_CHANGES_SHOWN]:
            label = styled(f"turn {change.turn}, {change.request_author or 'request'}:", "2")
            print(f"    {label} {one_line(change.request or 'unknown', 300)}")
            if change.users_request:
                print(f"        for your request: {one_line(change.users_request, 300)}")
            if change.earlier_name:
                print(f"        then named: {one_line(from_home(change.earlier_name), 300)}")
            if change.command:
                print(f"        change: unknown; it ran `{change.command}`")
            elif change.evidence == "unknown":
                print("        change: unknown; the edit has no recorded result")
            print(f"        commit: {change.commit or 'unknown'} {change.commit_subject or ''}".rstrip())
        if earlier := session.changes[_CHANGES_SHOWN:]:
            print(f"    Also in turns: {', '.join(str(change.turn) for change in earlier)}")


def _heading(session: SearchHit | ChangingSession, short_id: str, *, with_folder: bool = False) -> str:
    facts = [styled(short_id, "1"), session.agent, relative_time(session.updated_at)]
    facts += [one_line(from_home(session.cwd), 60)] if with_folder and session.cwd else []
    return "  ".join([*facts, session_mark(session) + one_line(session.title or "")]).rstrip()
