"""A session that a spent quota has cut off, and who has room to go on with it."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hub.agents.limits import record_limits
from hub.agents.status import list_agents
from hub.config.accounts import account_key, environment
from hub.sessions.handoff_records import last_handed_off
from hub.sessions.listing import list_sessions
from hub.sessions.projects import Project
from hub.sessions.reading import read_session
from hub.sessions.waiting import current_waits
from hub.store.tasks import newest_in_session
from schemas.agents import AgentStatus, Limits
from schemas.errors import HubError
from schemas.transcript import Entry, Transcript, is_prompt

_SESSIONS_READ = 3


def with_room(agents: list[AgentStatus], besides: str, *, for_task: bool = False) -> list[AgentStatus]:
    """Those whose own UI, or a task, can take work on. The default is first, and a faulty one last."""
    others = [
        agent
        for agent in agents
        if agent.id != besides
        and agent.is_usable
        and (agent.capabilities.start_task if for_task else agent.capabilities.open_native_ui)
        and not agent.is_spent
    ]
    return sorted(others, key=lambda agent: (not agent.is_default, agent.state == "degraded"))


def others_with_room(besides: str, *, for_task: bool = False) -> list[AgentStatus]:
    """The caller must show them: they are marked as shown, so one may later be picked unasked."""
    return with_room(list_agents(shown=True), besides, for_task=for_task)


def record_reading(agent: str, limits: Limits | None) -> None:
    """From the agent's own screen. None says that it has just worked."""
    record_limits(account_key(agent, environment(agent)), limits or Limits(read_at=datetime.now(UTC)))


def quota_error(session: Transcript) -> Entry | None:
    """The error that ended its last turn, if that was for a quota."""
    for entry in reversed(session.entries):
        if entry.kind == "error":
            return entry if entry.error_class == "quota" else None
        if entry.author == "model" or (is_prompt(entry) and entry.kind != "command"):
            return None
    return None


def is_dealt_with(agent: str, session_id: str, cut_off_at: datetime) -> bool:
    """Whether the work was handed on since, or the turn was a task's, which reports its own end."""
    task = newest_in_session(agent, session_id)
    if task and (task.ended_at is None or task.ended_at >= cut_off_at):
        return True
    handed_off = last_handed_off(agent, session_id)
    return handed_off is not None and handed_off >= cut_off_at


def cut_off_since(agent: str, since: datetime, project: Path | None = None) -> list[tuple[Transcript, Entry]]:
    """Of the few sessions that the user last had in this agent, those cut off since then, with the error."""
    found = []
    here = project or Path.home()
    for summary in list_sessions(here, everywhere=project is None, agent=agent, limit=_SESSIONS_READ):
        if summary.updated_at < since:
            break
        with suppress(HubError):
            session = read_session(f"{agent}:{summary.id}", here)
            if error := quota_error(session):
                error.at = error.at or summary.updated_at
                if error.at >= since and not is_dealt_with(agent, session.id, error.at):
                    found.append((session, error))
    return found


def last_cut_off(agent: str, since: datetime, cwd: Path) -> Transcript | None:
    """A CLI that was still retrying has stored no error, and then only its hooks have told."""
    for wait in current_waits():
        at = datetime.fromtimestamp(wait["at"], UTC)
        is_it = (wait["agent"], wait["reason"]) == (agent, "quota") and Project(cwd).holds(wait["cwd"])
        if is_it and at >= since and not is_dealt_with(agent, wait["id"], at):
            with suppress(HubError):
                return read_session(f"{agent}:{wait['id']}", cwd)
    return next((session for session, _ in cut_off_since(agent, since, cwd)), None)
