"""Which stored session or task a REF means."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from adapters.registry import Adapter
from hub.agents.catalog import all_adapters, find_adapter
from hub.sessions.authorship import relabel
from hub.sessions.found import Found
from hub.sessions.listing import find_sessions
from hub.sessions.projects import Project
from hub.sessions.task_refs import READ_WORK, find_tasks
from hub.sessions.task_sessions import find_task_transcript
from hub.store import tasks
from hub.store.tasks import is_tasks_session
from hub.task_marker import calling_tasks
from schemas.errors import HubError
from schemas.text import one_line, some_of
from schemas.transcript import Transcript

_CANDIDATES_SHOWN = 5
_TOO_LONG_TO_GUESS = 8


class Resolver:
    """After `read`, `reason` says why the session was taken if the REF left a choice."""

    def __init__(self, cwd: Path, *, whole: bool = False) -> None:
        self.reason = ""
        self._project = Project(cwd)
        self._whole = whole
        self._problems: list[str] = []

    def names_an_agent(self, ref: str) -> bool:
        return _adapter_named(ref) is not None

    def read(self, ref: str | None) -> Transcript:
        if ref is None:
            caller = self._calling_session()
            return self._open(caller) if caller else self._calling_task() or self._open(self._newest(None))
        if not ref:
            raise _unknown(
                "The session's name is empty.", "Give an id, or leave it out for the newest session."
            )
        name, _, session_id = ref.partition(":")
        if adapter := _adapter_named(name):
            return self._open(
                self._only(ref, self._find([adapter], session_id)) if session_id else self._newest(adapter)
            )
        sessions = self._find(all_adapters(), ref)
        task = None if _exact(ref, sessions) else find_task_transcript(ref)
        if task and sessions and task.id != ref:
            raise _ambiguous(ref, [f"task {task.id}", *(it.summary.ref for it in sessions)])
        return task or self._open(self._only(ref, sessions))

    def find_named(self, ref: str) -> Found:
        """Only by an id, its start, or its task's id: never by a choice of aahub's."""
        adapter, start = _agent_and_start(ref)
        if not start:
            raise _unknown(f"`{one_line(ref)}` names no one session.", "Give an id from `aahub sessions`.")
        if (task := tasks.get(ref)) and task.session_id:
            adapter, start = find_adapter(task.agent), task.session_id
        return self._only(ref, self._find([adapter] if adapter else all_adapters(), start))

    def confine(self, ref: str) -> str:
        """For an agent's REF. What it could guess, `last` or the short start of an id, is this project's."""
        adapter, start = _agent_and_start(ref)
        if not start or len(start) >= _TOO_LONG_TO_GUESS or ref == "example":
            return ref
        sessions = self._find([adapter] if adapter else all_adapters(), start)
        names = [it.summary.ref for it in _exact(start, sessions)] or [
            *(it.summary.ref for it in sessions if it.belongs_to(self._project)),
            *(it.id for it in find_tasks(ref, READ_WORK) if self._project.holds(it.project_folder)),
        ]
        if len(names) > 1:
            raise _ambiguous(ref, names)
        if not names:
            raise _unknown(f"This project has no session or task `{one_line(ref)}`.", "Give a whole id.")
        return names[0]

    def _find(self, adapters: list[Adapter], prefix: str) -> list[Found]:
        return list(self._newest_first(adapters, prefix))

    def _newest_first(self, adapters: list[Adapter], prefix: str = "") -> Iterator[Found]:
        return find_sessions(adapters, self._project.folders, prefix=prefix, warn=self._problems.append)

    def _calling_session(self) -> Found | None:
        """Where agents are nested, each has left its variable: the caller is the one that wrote last."""
        callers = []
        for adapter in (adapters := all_adapters()):
            if (
                not adapter.like
                and adapter.native
                and (session_id := adapter.native.outer_session(os.environ))
            ):
                accounts = [each for each in adapters if each.cli == adapter.id]
                found = _exact(session_id, self._find(accounts, session_id))
                callers += found
                if not found:
                    self._problems.append(f"The {adapter.label} session that called aahub is not stored.")
            elif _called_without_a_session(adapter):
                with suppress(HubError):
                    callers.append(self._newest(adapter))
        self.reason = "the session that called aahub"
        return max(callers, key=lambda found: found.summary.updated_at, default=None)

    def _calling_task(self) -> Transcript | None:
        """An agent that names no session to its commands is still known when aahub started it."""
        task_ids = calling_tasks()
        self.reason = "the task that called aahub"
        return find_task_transcript(task_ids[-1]) if task_ids else None

    def _newest(self, adapter: Adapter | None) -> Found:
        what = f"{adapter.label} session" if adapter else "session"
        self.reason = f"this project's newest {what}"
        found = of_a_task = None
        for found in self._newest_first([adapter] if adapter else all_adapters()):
            if found.summary.is_subagent or not found.belongs_to(self._project):
                continue
            if not is_tasks_session(found.summary.agent, found.summary.id):
                self.reason += " of your own (a task's is newer: see `aahub tasks`)" if of_a_task else ""
                return found
            of_a_task = of_a_task or found
        if of_a_task and adapter:
            return of_a_task
        if of_a_task:
            raise _unknown(
                "This project's only sessions are those of tasks.", "Name one: `aahub tasks` lists them."
            )
        recovery = (
            "`aahub sessions --all` lists those of other projects." if found else "Try `aahub brief example`."
        )
        what = f"readable {what}" if self._problems else what
        raise _unknown(" ".join([f"No {what} was found for this project.", *self._problems[:1]]), recovery)

    def _only(self, ref: str, sessions: list[Found]) -> Found:
        sessions = _exact(ref.rpartition(":")[2], sessions) or sessions
        if len(sessions) > 1:
            raise _ambiguous(ref, [found.summary.ref for found in sessions])
        if not sessions:
            raise _unknown(
                " ".join([f"There is no session, task or file `{one_line(ref, 200)}`.", *self._problems[:1]]),
                "`aahub sessions --all` lists the sessions, and `aahub tasks` the tasks.",
            )
        return sessions[0]

    def _open(self, found: Found) -> Transcript:
        try:
            transcript = found.reader.read(found.stored, whole=self._whole)
        except (OSError, ValueError) as error:
            raise HubError(
                f"Cannot read the session {found.summary.ref}: {getattr(error, 'strerror', None) or error}.",
                recovery="Try again, or pick another from `aahub sessions`.",
            ) from None
        transcript.agent, transcript.id = found.summary.agent, transcript.id or found.summary.id
        transcript.warnings += self._problems[:3] if self.reason else []
        return relabel(transcript)


def _called_without_a_session(adapter: Adapter) -> bool:
    """Its shell started aahub and names no session. That of a task is known by the task."""
    is_named = adapter.native and adapter.native.outer_session(os.environ)
    return bool(os.environ.get(adapter.shell_marker)) and not is_named and not calling_tasks()


def _agent_and_start(ref: str) -> tuple[Adapter | None, str]:
    """The agent that `ref` names, if any, and the start of the session's id."""
    name, _, session_id = ref.partition(":")
    adapter = _adapter_named(name) if name else None
    return adapter, session_id if adapter else ref


def _adapter_named(name: str) -> Adapter | None:
    try:
        return find_adapter(name)
    except HubError as error:
        if error.failure.class_ != "usage":
            raise
        return None


def _exact(session_id: str, sessions: list[Found]) -> list[Found]:
    return [found for found in sessions if found.summary.id == session_id]


def _ambiguous(ref: str, names: list[str]) -> HubError:
    shown = some_of(names, _CANDIDATES_SHOWN)
    return _unknown(
        f"`{one_line(ref)}` is ambiguous: it matches {shown}.", "Give more of the id, or AGENT:ID."
    )


def _unknown(message: str, recovery: str) -> HubError:
    return HubError(message, recovery=recovery, error_class="unknown_session")
