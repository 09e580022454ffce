"""`aahub why`: the sessions that changed a file, with what was asked and the commit that took the change."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from adapters.host.folders import repository_top
from hub.config.secrets import mask_environment_secrets
from hub.git import git, try_git
from hub.sessions.index.bundles import unpack
from hub.sessions.index.files import real_path, uses_of
from hub.sessions.index.updating import Progress, Scope, with_fresh_index
from hub.sessions.listing import Warn, began_as_task, log_warning
from hub.sessions.projects import Project
from schemas.errors import HubError, usage_error
from schemas.search import ChangingSession, FileChange, FileHistory
from schemas.transcript import SessionSummary

_GIT_SECONDS = 10


def file_history(
    file: str, cwd: Path, *, warn: Warn = log_warning, progress: Progress | None = None
) -> FileHistory:
    """Sessions of every project count, since one can edit a file outside its own. The newest change first."""
    target = real_path(file, cwd)
    if target.is_dir():
        raise usage_error(f"{target} is a folder.", "Name a file in it.")

    def changes_by_session(scope: Scope) -> list[tuple[SessionSummary, list[dict[str, Any]]]]:
        changes = defaultdict[int, list[dict[str, Any]]](list)
        for session, packed in uses_of(scope, target):
            if packed:
                changes[session] += unpack(packed)
        return [(scope.sessions[session], each) for session, each in changes.items()]

    found = with_fresh_index(changes_by_session, Project(cwd), lambda _: True, warn, progress)
    printed = {commit for _, changes in found for change in changes for commit, _, _ in change["commits"]}
    log = _Log(target, printed)
    sessions = [
        ChangingSession(
            agent=session.agent,
            id=session.id,
            title=session.title and mask_environment_secrets(session.title),
            cwd=session.cwd,
            updated_at=session.updated_at,
            is_subagent=session.is_subagent,
            is_task=began_as_task(session),
            is_kept=session.is_kept,
            changes=sorted((_change(each, log) for each in changes), key=lambda change: -change.turn),
        )
        for session, changes in found
    ]
    sessions.sort(key=lambda session: session.changes[0].at or session.updated_at, reverse=True)
    return FileHistory(str(target), sessions)


class _Log:
    """What git knows of the file. `printed` are the hashes that the sessions show."""

    def __init__(self, file: Path, printed: set[str | None]) -> None:
        self._touching: list[list[str]] = []
        self._known = set[str]()
        if printed and (top := repository_top(file)):
            arguments = ("--all", "--format=%H %at %s", "--", f":(literal){file.relative_to(top).as_posix()}")
            lines = (try_git(top, "log", *arguments, timeout=_GIT_SECONDS) or "").split("\n")
            self._touching = [line.split(" ", 2) for line in reversed(lines) if line]
            self._known = _existing(top, sorted(filter(None, printed)))

    def commit_of(self, commits: list[list[Any]], at: datetime | None) -> tuple[str | None, str | None]:
        """The first that git says touched the file, or, where git cannot say, that the session staged it for.

        One that was rebased since, or made quietly, is known by its subject.
        """
        for printed, subject, is_staged in commits:
            if printed and any(commit.startswith(printed) for commit, _, _ in self._touching):
                return printed, subject
            for commit, time, its_subject in self._touching:
                if its_subject == subject and (at is None or int(time) >= int(at.timestamp())):
                    return commit[:7], subject
            if printed and is_staged and printed not in self._known:
                return printed, subject
        return None, None


def _existing(top: Path, commits: list[str]) -> set[str]:
    try:
        answers = git(top, "cat-file", "--batch-check", stdin="\n".join([*commits, ""]).encode()).split("\n")
    except HubError:
        return set()
    return {commit for commit, answer in zip(commits, answers, strict=False) if " commit " in answer}


def _change(fields: dict[str, Any], log: _Log) -> FileChange:
    at = datetime.fromisoformat(written) if (written := fields.pop("at")) else None
    commit, subject = log.commit_of(fields.pop("commits"), at)
    return FileChange(**fields, at=at, commit=commit, commit_subject=subject)
