"""Forget one session for good, and tell what is still there that aahub does not remove."""

from itertools import product
from pathlib import Path

from hub.agents.catalog import find_adapter
from hub.config.accounts import accounts_like
from hub.sessions import kept
from hub.sessions.cache import forget_summary
from hub.sessions.found import Found
from hub.sessions.index.updating import forget_sessions
from hub.sessions.listing import find_sessions
from hub.sessions.projects import Project
from hub.sessions.record_files import records_holding
from hub.sessions.refs import Resolver
from hub.store import db, tasks, threads
from hub.task_marker import refuse_inside_a_task
from schemas.ids import BUILT_IN
from schemas.text import some_of
from schemas.transcript import ForgottenSession, SessionSummary


def session_to_forget(ref: str, here: Path) -> Found:
    """It is not read, so a damaged one can be forgotten too."""
    refuse_inside_a_task("forget a session")
    return Resolver(here).find_named(ref.strip())


def forget(found: Found, here: Path) -> ForgottenSession:
    adapter, session_id = find_adapter(found.summary.agent), found.summary.id
    accounts = accounts_like(adapter.id)
    result = ForgottenSession(agent=adapter.id, id=session_id)
    adapters, folders = [find_adapter(account) for account in accounts], Project(here).folders
    family = _with_subagents(session_id, [it.summary for it in find_sessions(adapters, folders)])
    forget_sessions(list(product(accounts, family)))  # first, since the index may be busy
    if adapter.id == BUILT_IN:
        threads.delete_thread(threads.find_thread(session_id))
        result.removed_record = True
    else:
        for each in reversed(family):
            kept.mark_forgotten(adapter.cli, each)
    for account, each in product(accounts, reversed(family)):
        result.removed_record |= kept.remove_record(account, each)
        forget_summary(account, each)
    db.erase_deleted()
    doubts: list[str] = []
    for stored in find_sessions(adapters, folders, prefix=session_id, warn=doubts.append):
        if stored.summary.id == session_id:
            place = f", in {stored.stored.file}" if stored.stored.file else ""
            result.agent_has_it = True
            result.remaining.append(
                f"{adapter.label} still has its own copy{place}. aahub never changes an agent's files."
            )
    if doubts and not result.agent_has_it:
        result.remaining.append(f"{adapter.label} may still have its own copy. {doubts[0]}")
    if task := tasks.newest_in_session(adapter.id, session_id):
        result.remaining.append(f"The log of the task {task.id} stays until `aahub tasks prune`.")
    names = [f"{adapter.id}:{each}" for each in (session_id, task and task.id) if each]
    if records := records_holding(names):
        result.remaining.append(f"A handoff's record holds it too: {some_of([*map(str, records)], 5)}.")
    return result


def _with_subagents(session_id: str, sessions: list[SessionSummary]) -> list[str]:
    family = [session_id]
    for parent in family:  # it grows
        family += [it.id for it in sessions if it.parent_id == parent and it.id not in family]
    return family
