"""Whatever an agent stored, with the true author of every entry."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from schemas.codec import Record, record
from schemas.tools import Todo, ToolCall, ToolResult

Author = Literal["human", "model", "tool", "harness", "delegator", "unknown", "reviewer"]

EntryKind = Literal[
    "message",  # prose; from the harness, injected context
    "command",  # a slash command as the human typed it: "/name arguments"
    "shell",  # a shell command that the human ran
    "answer",  # the human's answer to the agent's question, which is in `in_reply_to`
    "feedback",  # what the human typed on rejecting a call
    "plan",  # a plan that a model wrote
    "summary",  # a compaction summary that a model wrote
    "todos",
    "tool_call",
    "tool_result",
    "interrupt",  # the turn was stopped
    "error",  # the turn failed, with `error_class`
    "mode",  # the agent's mode changed; `text` is "plan" or another mode's name
]


@record
class Entry(Record):
    """`turn` counts the prompts (a human's or a delegator's) up to here; it is 0 before the first."""

    author: Author
    text: str = ""
    turn: int = 0
    kind: EntryKind = "message"
    tool_call: ToolCall | None = None
    tool_result: ToolResult | None = None
    todos: list[Todo] | None = None
    attachments: list[str] | None = None
    in_reply_to: str | None = None
    error_class: str | None = None
    at: datetime | None = None


def is_prompt(entry: Entry) -> bool:
    """Whether the entry starts a turn. A bare slash command, a shell command or a picked answer does not."""
    if entry.author != "human" and entry.author != "delegator":
        return False
    return entry.kind in ("message", "feedback") or (entry.kind == "command" and " " in entry.text)


def handoff_title(text: str) -> str | None:
    """What a session is called that opens with this text, if that is aahub's line before a brief."""
    found = re.match(r"(Handoff: .{1,200}?) \(via aahub\)", text)
    return found[1] if found else None


def number_turns(entries: list[Entry]) -> list[Entry]:
    turn = 0
    for entry in entries:
        turn += is_prompt(entry)
        entry.turn = turn
    return entries


@record
class Transcript(Record):
    """`finished` is the agent's own record of whether its last turn ended, where it keeps one.

    `is_kept`: its CLI no longer has it, and this is the redacted record that aahub kept.
    `parent_id`: for a subagent's, the session that started it, if its CLI records that.
    """

    agent: str
    id: str
    title: str | None = None
    cwd: str | None = None
    warnings: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    model: str | None = None
    version: str | None = None
    branch: str | None = None
    updated_at: datetime | None = None
    is_subagent: bool = False
    finished: bool | None = None
    unknown_records: dict[str, int] = field(default_factory=dict)
    is_kept: bool = False
    parent_id: str | None = None

    @property
    def ref(self) -> str:
        return f"{self.agent}:{self.id}"


@record
class SessionSummary(Record):
    """`is_task`: one of aahub's tasks began it, and the user has not gone on with it in a UI or a chat.

    `is_kept` and `parent_id` are as in a Transcript.
    """

    agent: str
    id: str
    title: str | None = None
    cwd: str | None = None
    updated_at: datetime
    is_subagent: bool = False
    is_task: bool = False
    is_kept: bool = False
    parent_id: str | None = None

    @property
    def ref(self) -> str:
        return f"{self.agent}:{self.id}"


@dataclass(slots=True)
class SessionList(Record):
    """`warnings` name what could not be read, so with any the list may be short of sessions."""

    sessions: list[SessionSummary]
    warnings: list[str] = field(default_factory=list)


@record
class ForgottenSession(Record):
    """`remaining` has a sentence for each copy that was not removed, such as the agent's own."""

    agent: str
    id: str
    removed_record: bool = False
    agent_has_it: bool = False
    remaining: list[str] = field(default_factory=list)


@record
class KeptReport(Record):
    """How many sessions' records were written, were up to date, could not be made, or were left for later."""

    written: int = 0
    unchanged: int = 0
    failed: int = 0
    left: int = 0
