"""A task's session lies in the account that the task ran under, which need not be this shell's."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.registry import Adapter
from adapters.stored import SessionReader, StoredSession
from hub.config.accounts import account_key, cli_of, environment, places_in
from hub.config.settings import load_settings
from hub.store import tasks
from schemas.ids import KeptVariables


def stored_sessions(
    adapter: Adapter, reader: SessionReader, folders: Sequence[Path]
) -> Iterator[StoredSession]:
    """All those of the agent's account, and of any other account only those of its tasks."""
    if adapter.like and not load_settings().agent(adapter.id).home:
        return
    env = environment(adapter.id)
    yield from reader.find(env, folders)
    if load_settings().agent(adapter.id).home:
        return
    try:
        elsewhere = tasks.sessions_elsewhere(adapter.id, places_in(adapter.id, env))
    except (OSError, sqlite3.OperationalError):  # as in an agent's sandbox
        return
    for places, ids in elsewhere:
        starts = {session_id[:length] for session_id in ids for length in range(1, len(session_id) + 1)}
        found = reader.find(environment(adapter.id, {adapter.cli: {**places}}), folders)
        yield from (session for session in found if session.id in starts)


def variables_to_resume(
    agent: str, session_id: str, instead_of: KeptVariables | None = None
) -> KeptVariables:
    """Those of the session's last task, where the session would not be found without them."""
    task, cli = tasks.newest_in_session(agent, session_id), cli_of(agent)
    kept = tasks.spec_of(task.id).variables if task else {}
    if task is None or cli not in kept:
        return {}
    then, now = (account_key(agent, environment(agent, each)) for each in (kept, instead_of))
    return {} if then == now else {cli: kept[cli]}


def session_environment(agent: str, session_id: str) -> dict[str, str]:
    """The environment in which the agent finds this session."""
    return environment(agent, variables_to_resume(agent, session_id))
