"""What needs the user, in every project, each with the one command that deals with it."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from hub.agents.status import list_agents
from hub.config.files import write_atomically
from hub.config.paths import data_dir
from hub.config.secrets import without_secrets
from hub.sessions.handoff_ready import ready_handoffs
from hub.sessions.listing import title_of_session
from hub.sessions.task_sessions import project_of, schedule_of, title_of
from hub.sessions.waiting import STALE_SECONDS, current_waits
from hub.store import schedules
from hub.store import tasks as store
from hub.tasks.control import live_tasks
from hub.tasks.findings import findings_of
from hub.tasks.prompts import caller
from hub.work.quota import cut_off_since, is_dealt_with, with_room
from schemas.agents import AgentStatus
from schemas.codec import to_json
from schemas.task import Task, finding_lines
from schemas.text import one_line, visible

Kind = Literal["waiting", "cut_off", "failed", "succeeded", "worktree"]

_FIRST_LOOK = timedelta(days=1)
_LAST_LOOK = "inbox-seen"
_ENDS_READ = 500
_DETAIL = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """`name` is the id or REF of what it is `about`. `state` is a few words, and `detail` a line."""

    kind: Kind
    about: Literal["task", "session", "schedule"]
    name: str
    state: str
    detail: str = ""
    title: str
    folder: str
    at: datetime
    command: str


@dataclass(frozen=True, slots=True)
class Inbox:
    """`items` are the newest first. They tell of what has ended `since` that moment."""

    items: list[Item]
    running: int
    agents: list[AgentStatus]
    since: datetime
    read_at: datetime

    @property
    def faulty_agents(self) -> list[AgentStatus]:
        """One that the user never set up has no fault."""
        return [
            agent
            for agent in self.agents
            if agent.state == "degraded"
            or (agent.state == "blocked" and (agent.binary_path or agent.is_default))
        ]


def read_inbox(since: datetime | None = None) -> Inbox:
    """By default, since the user's last look."""
    agents, live, now = list_agents(shown=True), live_tasks(), datetime.now(UTC)
    since = since or _last_look(now)
    waiting = [task for task in live if task.pending]
    ended = _ended(since)
    told = {task.open_worktree.id for task, _ in ended if task.open_worktree}
    items = [
        *map(_request, waiting),
        *_sessions(agents, now),
        *(_ending(task, times) for task, times in ended),
        *_troubled_schedules(since),
        *_worktrees(besides=told | {task.worktree.id for task in live if task.worktree}),
    ]
    items.sort(key=lambda item: item.at, reverse=True)
    return Inbox(items, len(live) - len(waiting), agents, since, now)


def mark_seen(inbox: Inbox) -> None:
    """What has ended is told once. A look by an agent is not the user's."""
    if caller() == "human":
        with suppress(OSError):
            write_atomically(data_dir() / _LAST_LOOK, inbox.read_at.isoformat())


def _last_look(now: datetime) -> datetime:
    with suppress(OSError, ValueError, TypeError):
        if (looked := datetime.fromisoformat((data_dir() / _LAST_LOOK).read_text(encoding="utf-8"))) <= now:
            return looked
    return now - _FIRST_LOOK


def _line(text: str) -> str:
    return one_line(without_secrets(text[:5_000]), _DETAIL)


def _of_task(task: Task, kind: Kind, state: str, detail: str, verb: str) -> Item:
    schedule = schedule_of(task)
    return Item(
        kind=kind,
        about="task",
        name=task.id,
        state=f"{task.agent} {state}",
        detail=_line(detail),
        title=f"schedule: {_line(schedule)}" if schedule else title_of(task),
        folder=project_of(task),
        at=task.ended_at or task.created_at,
        command=f"aahub tasks {verb} {task.id}",
    )


def _request(task: Task) -> Item:
    """The line may be cut, so the command is the one that shows the whole request."""
    if question := task.pending[0].question:
        return _of_task(task, "waiting", "has a question", visible(question.with_options), "show")
    call = task.pending[0].tool_call
    return _of_task(
        task, "waiting", "asks", visible(call.command or f"{call.name} {' '.join(call.paths)}"), "show"
    )


def _ended(since: datetime) -> list[tuple[Task, int]]:
    """A schedule's tasks that ended alike are one item, with their number. A continued task is no news."""
    tasks: dict[object, Task] = {}
    times = Counter[object]()
    for task in store.ended_since(since, _ENDS_READ):
        is_closed = task.worktree and task.worktree.state != "open"
        if task.status != "cancelled" and not is_closed and not store.continuations(task.id):
            key = (schedule_of(task) or task.id, task.project_folder, task.status)
            tasks.setdefault(key, task)
            times[key] += 1
    return [(task, times[key]) for key, task in tasks.items()]


def _ending(task: Task, times: int) -> Item:
    often = f" {times} times" if times > 1 else ""
    if task.error:
        return _of_task(task, "failed", f"failed{often} ({task.error.class_})", task.error.message, "show")
    result = (task.result or "") if task.structured is None else to_json(task.structured)
    if task.structured and store.kind_of(task.id) == "review":
        result = finding_lines(findings_of(task))
    if task.open_worktree:
        return _of_task(task, "succeeded", f"succeeded{often}, in a worktree", result, "diff")
    return _of_task(task, "succeeded", f"succeeded{often}", result, "show")


def _worktrees(besides: set[str]) -> Iterator[Item]:
    for task in store.with_open_worktree():
        if (worktree := task.open_worktree) and worktree.id not in besides:
            besides.add(worktree.id)
            yield _of_task(task, "worktree", "left work to accept or discard", "", "diff")


def _troubled_schedules(since: datetime) -> Iterator[Item]:
    """A check that failed, or a task that could not start, leaves no task to tell of it."""
    for schedule_id, at in schedules.failed_since(since):
        if (row := schedules.load(schedule_id)) and row.last_error:
            yield Item(
                kind="failed",
                about="schedule",
                name=row.id,
                state="failed",
                detail=_line(row.last_error),
                title=f"schedule: {_line(row.title)}",
                folder=row.spec.cwd if row.spec else "",
                at=at,
                command=f"aahub schedule show {row.id}",
            )


def _sessions(agents: list[AgentStatus], now: datetime) -> Iterable[Item]:
    """A session has one item: the last that is found here."""
    found = (*_told_by_hooks(agents), *_stored_cut_offs(agents, now), *_ready_to_hand_off())
    return {item.name: item for item in found}.values()


def _of_session(ref: str, kind: Kind, state: str, detail: str, cwd: str, at: datetime, *words: str) -> Item:
    return Item(
        kind=kind,
        about="session",
        name=ref,
        state=state,
        detail=detail,
        title=title_of_session(ref, Path(cwd)) or "",
        folder=cwd,
        at=at,
        command=shlex.join(["aahub", *words]),
    )


def _cut_off(ref: str, error: str, cwd: str, at: datetime, room: list[AgentStatus]) -> Item:
    to = ["--to", room[0].id] if room else []
    return _of_session(ref, "cut_off", "ran out of quota", _line(error), cwd, at, "handoff", ref, *to)


def _told_by_hooks(agents: list[AgentStatus]) -> Iterator[Item]:
    for wait in current_waits():
        ref, at = f"{wait['agent']}:{wait['id']}", datetime.fromtimestamp(wait["at"], UTC)
        if is_dealt_with(wait["agent"], wait["id"], at):
            continue
        if wait["reason"] == "quota":
            yield _cut_off(ref, wait["text"], wait["cwd"], at, with_room(agents, wait["agent"]))
        else:
            state = "asks in its own screen" if wait["reason"] == "asks" else "has answered in its own screen"
            yield _of_session(ref, "waiting", state, wait["text"], wait["cwd"], at, "sessions", "show", ref)


def _stored_cut_offs(agents: list[AgentStatus], now: datetime) -> Iterator[Item]:
    """These are known without hooks."""
    for agent in (each for each in agents if each.is_spent):
        room = with_room(agents, agent.id)
        for session, error in cut_off_since(agent.id, now - timedelta(seconds=STALE_SECONDS)):
            yield _cut_off(session.ref, error.text, session.cwd or "", error.at or now, room)


def _ready_to_hand_off() -> Iterator[Item]:
    for ready in ready_handoffs():
        ref = str(ready.ref)
        yield _of_session(ref, "waiting", "is ready to hand off", "", ready.cwd, ready.at, "handoff", ref)
