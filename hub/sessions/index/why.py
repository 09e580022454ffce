"""`aahub why`: the sessions that changed a file, with what was asked and the commit that took the change."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

from hub.sessions.index.bundles import unpack
from hub.sessions.index.commits import Commits, earlier_names
from hub.sessions.index.files import real_path, uses_of
from hub.sessions.index.search import session_fields
from hub.sessions.index.updating import Progress, Scope, with_fresh_index
from hub.sessions.listing import Warn, log_warning
from hub.sessions.projects import Project
from schemas.errors import HubError, usage_error
from schemas.search import ChangingSession, FileChange, FileHistory
from schemas.transcript import Entry, SessionSummary, is_prompt


def file_history(
    file: str, cwd: Path, *, warn: Warn = log_warning, progress: Progress | None = None
) -> FileHistory:
    """Sessions of every project count, since one can edit a file outside its own. The newest change first."""
    target = real_path(file, cwd)
    if target.is_dir():
        raise usage_error(f"{target} is a folder.", "Name a file in it.")

    names = [(target, inf), *earlier_names(target)]
    prompts_of = cache(lambda ref: _prompts_of(ref, cwd))

    def changes_by_session(scope: Scope) -> list[tuple[SessionSummary, list[FileChange]]]:
        changes = defaultdict[int, list[FileChange]](list)
        for name, until in names:
            rows = [(it, row) for it, packed in uses_of(scope, name) if packed for row in unpack(packed)]
            commits = Commits(name, {commit[0] for _, row in rows for commit in row["commits"] if commit[0]})
            for session, row in rows:
                asked_at, summary = row.pop("asked_at", None), scope.sessions[session]
                change = _change(row, commits, None if name == target else str(name))
                if summary.parent_id and asked_at:
                    prompts = prompts_of(f"{summary.agent}:{summary.parent_id}")
                    change.users_request = _request_at(datetime.fromisoformat(asked_at), prompts)
                is_in_time = (change.at or summary.updated_at).timestamp() < until + 1
                if is_in_time and change not in changes[session]:
                    changes[session].append(change)
        return [(scope.sessions[session], each) for session, each in changes.items()]

    found = with_fresh_index(changes_by_session, Project(cwd), warn, progress, everywhere=True)
    sessions = [
        ChangingSession(
            **session_fields(session),
            changes=sorted(changes, key=lambda change: -change.turn),
        )
        for session, changes in found
    ]
    sessions.sort(key=lambda session: session.changes[0].at or session.updated_at, reverse=True)
    return FileHistory(str(target), sessions)


def _change(fields: dict[str, Any], commits: Commits, earlier_name: str | None) -> FileChange:
    at = datetime.fromisoformat(written) if (written := fields.pop("at")) else None
    commit, subject = commits.of(fields.pop("commits"))
    return FileChange(**fields, at=at, commit=commit, commit_subject=subject, earlier_name=earlier_name)


def _prompts_of(ref: str, cwd: Path) -> list[Entry]:
    from hub.sessions.refs import Resolver

    with suppress(HubError):
        return list(filter(is_prompt, Resolver(cwd).read(ref).entries))
    return []


def _request_at(moment: datetime, prompts: list[Entry]) -> str | None:
    """What the user had last asked a subagent's parent when that gave it its prompt."""
    from hub.sessions.index.edits import requests_of

    turn = max((prompt.turn for prompt in prompts if prompt.at and prompt.at <= moment), default=0)
    request = requests_of(prompts, {turn}).get(turn, {})
    return request["request"] if request.get("request_author") == "human" else None
