"""One prompt, run to one end, on any agent."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from schemas.codec import Record, record
from schemas.errors import Failure
from schemas.ids import KeptVariables
from schemas.policy import Access, Approval, Rule
from schemas.tools import ToolCall
from schemas.transcript import Author

Status = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
Kind = Literal["run", "chat", "review", "check"]
"""A `chat` is a whole conversation with the built-in agent. A `check` answers a watch's question."""
Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
NO_FINDINGS = "No findings."
LIVE_STATUSES = ("queued", "running", "waiting")


@dataclass(slots=True)
class PromptPart(Record):
    """A brief is a `harness` part: its items carry their own labels. Piped data is a `tool` part."""

    author: Author
    text: str


def own_request(parts: list[PromptPart]) -> list[PromptPart]:
    """What the user or the delegating agent asked, without briefs, data or findings."""
    return [part for part in parts if part.author in ("human", "delegator")]


def prompt_text(parts: list[PromptPart]) -> str:
    return "\n\n".join(part.text for part in parts)


@record
class Usage(Record):
    """`input_tokens` includes the cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cost_usd=sum(costs) if costs else None,
        )


@record
class TaskSpec(Record):
    """What to run. `agent` and `access` left out mean the defaults; `resume` is the agent's session id.

    A task with `previous` starts when that one has ended, in its workspace. A `reply` goes on in its session,
    and after an accept in the project.
    The new worktree of one that `copies` a task starts with that task's work.
    One that `takes_over` a task goes on in its folder, and its reviewer also reads what has not passed there.
    `reviewer` is the AGENT[:MODEL] that reviews its work. A review fails on a finding of at least `fail_on`.
    `rivals` are the tasks of its comparison.
    A task with `after` only queues behind that one. With `user_approves`, no agent's shell may approve.
    `record` is the file of an earlier session that it may read. With `no_record`, a failover writes none.
    `variables` are those that it was made under; left out, those of the process that admits it.
    `agent` and each `fallback` may be AGENT:MODEL. `images` are files, which are copied when it is admitted.
    """

    prompt: list[PromptPart]
    cwd: str
    kind: Kind = "run"
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    images: list[str] = field(default_factory=list)
    access: Access | None = None
    rules: list[Rule] = field(default_factory=list)
    approval_timeout: float | None = None
    timeout: float | None = None
    worktree: bool = False
    check: str | None = None
    reviewer: str | None = None
    fail_on: Severity | None = None
    retries: int = 0
    schema: dict[str, Any] | None = None
    fallback: list[str] = field(default_factory=list)
    resume: str | None = None
    role: str | None = None
    name: str | None = None
    parent: str | None = None
    previous: str | None = None
    copies: str | None = None
    takes_over: str | None = None
    rivals: list[str] = field(default_factory=list)
    reply: bool = False
    user_approves: bool = False
    keep_session: bool = True
    after: str | None = None
    not_before: datetime | None = None
    record: str | None = None
    no_record: bool = False
    variables: KeptVariables = field(default_factory=dict)


@record
class CheckResult(Record):
    command: str
    exit_code: int | None
    output: str


@record
class Finding(Record):
    file: str
    line: int | None
    severity: Severity
    text: str

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def __str__(self) -> str:
        return f"{self.place}: {self.severity}: {self.text.strip()}".replace("\n", "\n    ")


def finding_lines(findings: list[Finding]) -> str:
    return "\n".join(map(str, findings)) or NO_FINDINGS


@record
class ReviewResult(Record):
    """What a task's reviewer found last, in the changes `since` a git tree. `task` is that review.

    It has `passed` only if a review ended with no serious finding.
    """

    agent: str
    since: str
    passed: bool = False
    rounds: int = 0
    task: str | None = None
    findings: list[Finding] = field(default_factory=list)


@record
class Worktree(Record):
    """A task's own checkout at `path`. The commit `base` records what the user saw in `repository`.

    An `empty` one holds no work, and has no folder until a reply needs one. `parts` counts the accepts that
    took only some paths and left it open. If the last accept made a `commit`, that is on `branch`.
    """

    path: str
    repository: str
    base: str
    state: Literal["open", "accepted", "discarded"] = "open"
    empty: bool = False
    parts: int = 0
    commit: str | None = None
    branch: str | None = None

    @property
    def id(self) -> str:
        """That of the task which it was made for."""
        return os.path.basename(self.path)  # noqa: PTH119


@record
class Task(Record):
    """`previous` is the task that this one continues; `next` is the one that took over by failover."""

    id: str
    agent: str
    status: Status = "queued"
    prompt: str
    access: Access
    cwd: str
    created_at: datetime
    ended_at: datetime | None = None
    result: str | None = None
    structured: Any = None
    error: Failure | None = None
    session_id: str | None = None
    pending: list[Approval] = field(default_factory=list)
    denied: list[ToolCall] = field(default_factory=list)
    changed_files: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    parent: str | None = None
    previous: str | None = None
    worker_pid: int | None = None
    started_at: datetime | None = None
    next: str | None = None
    name: str | None = None
    model: str | None = None
    context_tokens: int | None = None
    check: CheckResult | None = None
    worktree: Worktree | None = None
    review: ReviewResult | None = None

    @property
    def is_live(self) -> bool:
        return self.status in LIVE_STATUSES

    @property
    def closed_worktree(self) -> Worktree | None:
        """Its worktree if that was accepted, discarded or empty, which removed the task's folder."""
        return None if self.open_worktree else self.worktree

    @property
    def is_accepted(self) -> bool:
        return self.worktree is not None and self.worktree.state == "accepted"

    @property
    def project_folder(self) -> str:
        """`cwd`, or for a task in a worktree, the user's folder that it stands for."""
        worktree = self.worktree
        return worktree.repository + self.cwd.removeprefix(worktree.path) if worktree else self.cwd

    @property
    def open_worktree(self) -> Worktree | None:
        """Its worktree, while that has a folder."""
        worktree = self.worktree
        return worktree if worktree and worktree.state == "open" and not worktree.empty else None

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else 0

    @property
    def seconds_run(self) -> float:
        """Without its time in a queue."""
        end = self.ended_at or datetime.now(UTC)
        return (end - (self.started_at or end)).total_seconds()


@dataclass(slots=True)
class TaskList(Record):
    tasks: list[Task]


@record
class Review(Task):
    """The reviewing task. `author` is the agent whose work it read, where that is known."""

    author: str | None = None
    findings: list[Finding] = field(default_factory=list)


@record
class FileStat(Record):
    """A binary file has no counts."""

    path: str
    added_lines: int | None
    removed_lines: int | None
    renamed_from: str | None = None

    @property
    def label(self) -> str:
        return f"{self.renamed_from} → {self.path}" if self.renamed_from else self.path


@record
class TaskDiff(Record):
    """`left_out` says what work the patch cannot hold."""

    task: str
    files: list[str]
    added_lines: int
    removed_lines: int
    patch: str
    left_out: list[str] = field(default_factory=list)
    stats: list[FileStat] = field(default_factory=list)
