"""What aahub knows about an agent."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from schemas.codec import Record

State = Literal["selected", "available", "degraded", "blocked", "disabled"]
Login = Literal["present", "missing", "unknown"]
Billing = Literal["subscription", "api_key", "unknown"]


@dataclass(slots=True, kw_only=True)
class Capabilities(Record):
    task_brief: bool = True
    start_task: bool = False
    stream_progress: bool = False
    resume_session: bool = False
    cancel_task: bool = False
    open_native_ui: bool = False
    structured_result: bool = False
    permission_bridge: bool = False


@dataclass(slots=True, kw_only=True)
class Limits(Record):
    """The last reading of an agent's quota; `read_at` gives its age."""

    used_percent: float | None = None
    resets_at: datetime | None = None
    read_at: datetime
    spent: bool = False


@dataclass(slots=True, kw_only=True)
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


@dataclass(slots=True)
class AgentList(Record):
    agents: list[AgentStatus]
