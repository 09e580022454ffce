"""A task that starts at set times, or when something changed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from schemas.codec import Record, record
from schemas.ids import KeptVariables
from schemas.policy import Access, Rule
from schemas.task import Status

TimingKind = Literal["at", "every", "daily", "weekly", "cron"]
WatchKind = Literal["http", "file", "command", "agent"]
Compare = Literal["hash", "status", "jsonpath", "regex"]
Method = Literal["GET", "HEAD"]
Missed = Literal["once", "skip"]
HistoryKind = Literal["baseline", "changed", "fired", "missed", "skipped", "held", "failed", "edited"]


@dataclass(slots=True)
class Timing(Record):
    """`value` is what the flag named by `kind` takes, in one spelling: `10m`, `mon,thu@09:00`."""

    kind: TimingKind
    value: str


@record
class WatchConfig(Record):
    """`target` is the URL, path, command or question. `agent` answers it in place of the schedule's own."""

    kind: WatchKind
    target: str
    compare: Compare = "hash"
    select: str | None = None
    method: Method = "GET"
    timeout: float | None = None
    agent: str | None = None


@record
class WatchState(Record):
    """What a check saw. `status` is an HTTP status or an exit code; `summary` is short and redacted."""

    fingerprint: str
    status: int | None = None
    summary: str | None = None


@record
class HistoryEntry(Record):
    at: datetime
    kind: HistoryKind
    detail: str = ""
    task_id: str | None = None


@record
class Schedule(Record):
    """`agent` null means the default one. `timing` and `access` are null only in a damaged row.

    `change_pending`: a change was seen and its task has not started yet. `history` is newest first.
    `sandbox` names what keeps a watched command from writing on this machine, if anything does.
    `variables` are each CLI's account, provider and model variables as it keeps them; a secret is null.
    """

    id: str
    title: str
    prompt: str
    agent: str | None
    cwd: str
    timing: Timing | None
    zone: str
    enabled: bool
    next_run_at: datetime | None = None
    last_run_at: datetime | None = None
    last_task_id: str | None = None
    last_error: str | None = None
    watch_config: WatchConfig | None = None
    last_state: WatchState | None = None
    last_checked_at: datetime | None = None
    consecutive_unchanged: int = 0
    access: Access | None = None
    model: str | None = None
    rules: list[Rule] = field(default_factory=list)
    check: str | None = None
    worktree: bool = False
    fallback: list[str] = field(default_factory=list)
    timeout: float | None = None
    approval_timeout: float | None = None
    missed: Missed = "once"
    max_per_day: int | None = None
    change_pending: bool = False
    last_task_status: Status | None = None
    sandbox: str | None = None
    history: list[HistoryEntry] = field(default_factory=list)
    variables: KeptVariables = field(default_factory=dict)


@dataclass(slots=True)
class ScheduleList(Record):
    schedules: list[Schedule]


@record
class ServiceFile(Record):
    path: str
    content: str


@record
class Service(Record):
    """What `schedule install` writes and runs. `applied` is false when it was only shown."""

    manager: Literal["systemd", "launchd", "schtasks"]
    files: list[ServiceFile]
    commands: list[list[str]]
    warnings: list[str] = field(default_factory=list)
    applied: bool = False
