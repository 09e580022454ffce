"""`aahub search`: the sessions of every agent in which some words were said."""

from datetime import datetime
from pathlib import Path
from typing import Any

from hub.config.secrets import mask_environment_secrets
from hub.sessions.index.database import SHELVES
from hub.sessions.index.ranking import Match, Ranking
from hub.sessions.index.snippets import snippet_of
from hub.sessions.index.updating import Progress, Scope, with_fresh_index
from hub.sessions.index.words import terms_of
from hub.sessions.listing import Warn, began_as_task, log_warning
from hub.sessions.projects import Project
from schemas.errors import usage_error
from schemas.search import SearchHit
from schemas.transcript import Author, SessionSummary

DEFAULT_LIMIT = 10


def search_sessions(
    words: str,
    cwd: Path,
    *,
    everywhere: bool = False,
    agent: str | None = None,
    since: datetime | None = None,
    author: Author | None = None,
    file: str | None = None,
    limit: int = DEFAULT_LIMIT,
    warn: Warn = log_warning,
    progress: Progress | None = None,
) -> list[SearchHit]:
    """One redacted hit for each session that holds all the words, the best first.

    `since` is compared with a session's last activity. `file` is one that the session read or changed.
    """
    if not words.strip():
        raise usage_error("There are no words to search for.", "Give a few: `aahub search signer retry`.")
    if agent:
        from hub.agents.catalog import find_adapter

        agent = find_adapter(agent).id

    def is_wanted(session: SessionSummary) -> bool:
        return (since is None or session.updated_at >= since) and (not agent or agent == session.agent)

    def search(scope: Scope) -> list[SearchHit]:
        def occurs(expression: str) -> bool:
            queries = (f"SELECT 1 FROM {shelf}(?) LIMIT 1" for shelf in SHELVES)
            return any(scope.index.execute(query, [expression]).fetchall() for query in queries)

        if file:
            from hub.sessions.index.files import real_path, uses_of

            scope.sessions = {it: scope.sessions[it] for it, _ in uses_of(scope, real_path(file, cwd))}
        # The longest pieces of a text without spaces may each stand in another session.
        for in_pairs in (False,) if words.isascii() else (False, True):
            terms = terms_of(words, occurs, in_pairs=in_pairs)
            if terms and (matches := Ranking(scope, terms, author).best(limit)):
                return [_hit(match, scope.sessions[match.session]) for match in matches]
        return []

    return with_fresh_index(search, Project(cwd), warn, progress, everywhere=everywhere, wanted=is_wanted)


def session_fields(session: SessionSummary) -> dict[str, Any]:
    """What `search` and `why` both tell of a session."""
    return {
        "agent": session.agent,
        "id": session.id,
        "title": session.title and mask_environment_secrets(session.title),
        "cwd": session.cwd,
        "updated_at": session.updated_at,
        "is_subagent": session.is_subagent,
        "is_task": began_as_task(session),
        "is_kept": session.is_kept,
    }


def _hit(match: Match, session: SessionSummary) -> SearchHit:
    snippet, marks = snippet_of(match.passage.text, match.places)
    return SearchHit(
        **session_fields(session),
        turn=match.passage.turn,
        author=match.passage.author,
        kind=match.passage.kind,
        snippet=snippet,
        marks=marks,
    )
