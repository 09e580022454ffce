"""Whatever is running yields these, whichever agent it is."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from schemas.codec import Record, record
from schemas.errors import Failure
from schemas.policy import Decider, DecisionKind, Question
from schemas.task import Status, Usage, Worktree
from schemas.tools import Todo, ToolCall, ToolResult

_UNSTAMPED = datetime.fromtimestamp(0, UTC)


@record
class BaseEvent(Record):
    """An agent leaves these fields alone: they are stamped when the event is recorded."""

    type: str
    task: str = ""
    seq: int = 0
    at: datetime = _UNSTAMPED


@record
class Started(BaseEvent):
    """The agent's session is open."""

    type: Literal["started"] = "started"
    agent: str = ""
    session_id: str | None = None
    model: str | None = None


@record
class Token(BaseEvent):
    """A piece of a message that is being written. The whole of it follows as a `message`."""

    type: Literal["token"] = "token"
    text: str
    thinking: bool = False


@record
class Message(BaseEvent):
    type: Literal["message"] = "message"
    text: str


@record
class ToolCalled(BaseEvent):
    type: Literal["tool_call"] = "tool_call"
    tool_call: ToolCall


@record
class ToolFinished(BaseEvent):
    type: Literal["tool_result"] = "tool_result"
    tool_result: ToolResult


@record
class Interrupt(BaseEvent):
    """A call waits for the user. `name` is the subagent that made it. A `question` wants an answer."""

    type: Literal["interrupt"] = "interrupt"
    id: str
    tool_call: ToolCall
    allowed_decisions: list[DecisionKind]
    name: str | None = None
    question: Question | None = None


@record
class Decided(BaseEvent):
    """The answer to an `interrupt`, or a refusal by the policy, which has none before it."""

    type: Literal["decision"] = "decision"
    id: str
    call_id: str
    decision: DecisionKind
    by: Decider
    edited_args: dict[str, Any] | None = None
    feedback: str | None = None
    answer: str | None = None


@record
class Todos(BaseEvent):
    type: Literal["todos"] = "todos"
    todos: list[Todo]


@record
class WorkspaceChanged(BaseEvent):
    type: Literal["workspace"] = "workspace"
    cwd: str
    worktree: Worktree | None = None
    changed_files: list[str] = field(default_factory=list)


@record
class Subagent(Record):
    handle: str
    task: str | None
    agent: str
    status: Status
    description: str = ""
    activity: str = ""
    context_tokens: int | None = None


@record
class Subagents(BaseEvent):
    type: Literal["subagents"] = "subagents"
    subagents: list[Subagent]


@record
class TokenUsage(BaseEvent):
    """`usage` is what was used since the last such event; a task's usage is their sum."""

    type: Literal["token_usage"] = "token_usage"
    usage: Usage
    context_tokens: int | None = None
    context_window: int | None = None


@record
class Compaction(BaseEvent):
    type: Literal["compaction"] = "compaction"
    tokens_before: int | None = None
    tokens_after: int | None = None
    summary: str | None = None


@record
class Notice(BaseEvent):
    """A `warning` is also kept in the task's `warnings`."""

    type: Literal["notice"] = "notice"
    text: str
    level: Literal["info", "retry", "warning"] = "info"


@record
class TurnEnded(BaseEvent):
    """A chat is one task of many turns; this ends one of them."""

    type: Literal["turn_end"] = "turn_end"
    result: str | None = None
    error: Failure | None = None


@record
class Done(BaseEvent):
    type: Literal["done"] = "done"
    result: str | None = None
    structured: Any = None


@record
class Failed(BaseEvent):
    """The task failed or was cancelled."""

    type: Literal["error"] = "error"
    error: Failure


Event = (
    Started
    | Token
    | Message
    | ToolCalled
    | ToolFinished
    | Interrupt
    | Decided
    | Todos
    | WorkspaceChanged
    | Subagents
    | TokenUsage
    | Compaction
    | Notice
    | TurnEnded
    | Done
    | Failed
)


@dataclass(slots=True)
class EventList(Record):
    events: list[Event]


EVENT_TYPES: dict[str, type[Event]] = {
    kind.__dataclass_fields__["type"].default: kind for kind in Event.__args__
}
