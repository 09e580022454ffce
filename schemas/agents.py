"""What aahub knows about an agent."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from schemas.codec import Record, record

State = Literal["selected", "available", "degraded", "blocked", "disabled"]
Login = Literal["present", "missing", "unknown"]
Billing = Literal["subscription", "api_key", "unknown"]
HookState = Literal["running", "not_seen", "needs_consent", "off", "outdated", "broken"]


@record
class Capabilities(Record):
    task_brief: bool = True
    start_task: bool = False
    stream_progress: bool = False
    resume_session: bool = False
    cancel_task: bool = False
    open_native_ui: bool = False
    structured_result: bool = False
    permission_bridge: bool = False


@record
class Limits(Record):
    """The last reading of an agent's quota; `read_at` gives its age."""

    used_percent: float | None = None
    resets_at: datetime | None = None
    read_at: datetime
    spent: bool = False


@record
class HookStatus(Record):
    """The hooks of `aahub setup`. `last_run_at` is the start of the last session in which they ran."""

    state: HookState
    last_run_at: datetime | None = None
    advice: str | None = None


@record
class AgentStatus(Record):
    id: str
    label: str
    enabled: bool = True
    is_default: bool = False
    state: State
    version: str | None = None
    binary_path: str | None = None
    login: Login = "unknown"
    billing: Billing = "unknown"
    limits: Limits | None = None
    connection_modes: list[str] = field(default_factory=list)
    capabilities: Capabilities = field(default_factory=Capabilities)
    last_checked_at: datetime
    reason: str | None = None
    impact: str | None = None
    recovery: str | None = None
    login_source: str | None = None
    shadowed_paths: list[str] = field(default_factory=list)
    hooks: HookStatus | None = None

    @property
    def is_usable(self) -> bool:
        return self.state not in ("blocked", "disabled")

    @property
    def is_spent(self) -> bool:
        return bool(self.limits and self.limits.spent)


@dataclass(slots=True)
class AgentList(Record):
    agents: list[AgentStatus]


@record
class AgentReport(Record):
    """`binary` is a base name, unless the user asked to share paths."""

    id: str
    state: State
    version: str | None
    binary: str | None
    connection_modes: list[str]
    capabilities: Capabilities
    last_error_class: str | None
    hooks: HookState | None = None
    unreadable_sessions: bool = False
    """Some that it stored cannot be read, or have a format that aahub does not recognise."""


@record
class TaskReport(Record):
    """`events` are types in their order, with a count after one that repeats."""

    agent: str
    status: str
    access: str
    error_class: str | None
    events: list[str]
    stderr: str | None


@record
class SessionReport(Record):
    agent: str
    version: str | None
    entries: int
    warnings: int
    unknown_records: dict[str, int]


@record
class Diagnostics(Record):
    """A bug report: its fields are the allow-list. `error_class` says why the agents could not be listed."""

    aahub_version: str
    os: str
    python: str
    error_class: str | None = None
    agents: list[AgentReport]
    task: TaskReport | None = None
    session: SessionReport | None = None
    markdown: str = ""


@record
class ConfigReport(Record):
    path: str
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class BillingQuestion:
    """`subscription` and `api_key` say where each was found; `would_use` is one of them."""

    label: str
    subscription: str
    api_key: str
    would_use: str
