"""The built-in agent's conversation: a list of steps that only ever grows."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from schemas.codec import Record, parse_json, record
from schemas.errors import Failure
from schemas.tools import Todo, ToolOutcome
from schemas.transcript import Author

STEP_FORMAT = 1
"""Raised when an older aahub could no longer read a step rightly. A new field with a default needs none."""


@record
class BaseStep(Record):
    type: str
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


@record
class Image(Record):
    media_type: str
    base64: str


@record
class Said(BaseStep):
    """Anything that is put to the model but a tool's result. An aside starts no turn."""

    type: Literal["said"] = "said"
    author: Author
    text: str
    images: list[Image] = field(default_factory=list)
    is_aside: bool = False


@record
class Part(Record):
    """A call's `text` is its arguments as the model wrote them. The last four go back to the provider."""

    kind: Literal["text", "thinking", "call"]
    text: str
    call_id: str = ""
    name: str = ""
    id: str | None = None
    signature: str | None = None
    provider: str | None = None
    details: dict[str, Any] | None = None

    def arguments(self) -> dict[str, Any] | None:
        """None if they are no JSON object."""
        try:
            parsed = parse_json(self.text.strip() or "{}")
        except ValueError:
            return None
        return parsed if isinstance(parsed, dict) else None


@record
class Reply(BaseStep):
    """`details` are the provider's own, and go back to it."""

    type: Literal["reply"] = "reply"
    parts: list[Part]
    model: str | None = None
    provider: str | None = None
    details: dict[str, Any] | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.kind == "text")

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.parts if part.kind == "call"]


@record
class Began(BaseStep):
    """Stored just before a call runs: without a result after it, the call may have run."""

    type: Literal["began"] = "began"
    call_id: str


@record
class Returned(BaseStep):
    """`command` and `paths` are those of the call as it ran. `digest` is of the file as the model now
    knows it. `feedback` is what the user typed on deciding, or their answer to `question`.
    `children` has the task of each handle.
    """

    type: Literal["returned"] = "returned"
    text: str
    call_id: str = ""
    name: str = ""
    outcome: ToolOutcome = "ok"
    exit_code: int | None = None
    truncated: bool = False
    command: str | None = None
    paths: list[str] = field(default_factory=list)
    digest: str | None = None
    feedback: str | None = None
    question: str | None = None
    image: Image | None = None
    todos: list[Todo] | None = None
    children: dict[str, str] | None = None


CompactionTrigger = Literal["manual", "threshold", "overflow"]


@record
class Compacted(BaseStep):
    """From here on the model gets `preamble` in place of the steps before the index `kept_from`,
    and no tool output from before `pruned_before`.
    """

    type: Literal["compacted"] = "compacted"
    trigger: CompactionTrigger = "threshold"
    kept_from: int = 0
    pruned_before: int = 0
    summary: str = ""
    preamble: str = ""
    tokens_before: int = 0
    tokens_after: int = 0


@record
class Stopped(BaseStep):
    """The turn failed with `error`, or else was interrupted."""

    type: Literal["stopped"] = "stopped"
    error: Failure | None = None


@record
class Framed(BaseStep):
    """The system prompt's sections by topic, and whether the tools for TODO.md are offered, from here on."""

    type: Literal["framed"] = "framed"
    sections: dict[str, str]
    has_todo_file: bool = False


@record
class Told(BaseStep):
    """`text` tells the model that these `sections` have changed. A compaction drops it."""

    type: Literal["told"] = "told"
    text: str
    sections: dict[str, str]


@record
class Unanswered(BaseStep):
    """The steps before it were sent and got no reply, so the next message must not be joined to them."""

    type: Literal["unanswered"] = "unanswered"


Step = Said | Reply | Began | Returned | Compacted | Stopped | Framed | Told | Unanswered
STEP_TYPES: dict[str, type[Step]] = {
    kind.__dataclass_fields__["type"].default: kind for kind in Step.__args__
}


@record
class ThreadInfo(Record):
    """`origin` is the session, as AGENT:ID, that it was forked from or briefed on."""

    id: str
    title: str | None = None
    cwd: str
    created_at: datetime
    updated_at: datetime
    origin: str | None = None
    is_subagent: bool = False
    compaction_instructions: str | None = None
    role: str | None = None


@dataclass(slots=True)
class ThreadList(Record):
    threads: list[ThreadInfo]
