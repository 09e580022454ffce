"""The lines of `chat --mode rpc`: commands in, and the replies that come out between the events."""

from dataclasses import field
from typing import Any, Literal

from schemas.codec import Record, record
from schemas.events import Event
from schemas.policy import DecisionKind
from schemas.thread import Compacted, ThreadInfo


@record
class StartSession(Record):
    """`resume` is a thread to go on in. With `questions` the agent can ask, and `session.answer` answers."""

    type: Literal["session.start"]
    prompt: str = ""
    resume: str | None = None
    questions: bool = False


@record
class SendText(Record):
    """A `continue` waits for the running turn to end; a `steer` joins it."""

    type: Literal["session.continue", "session.steer"]
    prompt: str


@record
class Decide(Record):
    """`id` is the interrupt's, and may be left out while only one waits."""

    type: Literal["session.decide"]
    decision: DecisionKind
    id: str | None = None
    edited_args: dict[str, Any] | None = None
    feedback: str | None = None
    always: bool = False
    for_project: bool = False


@record
class Answer(Record):
    """The user's answer to an interrupt with a `question`: their words, or an option's number."""

    type: Literal["session.answer"]
    text: str
    id: str | None = None


@record
class Compact(Record):
    type: Literal["session.compact"]
    instructions: str | None = None


@record
class PlainCommand(Record):
    type: Literal["session.abort", "session.list", "session.context"]


RpcCommand = StartSession | SendText | Decide | Answer | Compact | PlainCommand


@record
class ThreadsListed(Record):
    type: Literal["threads"] = "threads"
    threads: list[ThreadInfo]


@record
class ContextUse(Record):
    """Tokens. `turns_left` is until the next compaction, at the pace of the last turns."""

    type: Literal["context"] = "context"
    model: str
    window: int
    used: int
    compacts_at: int
    system: int
    tools: int
    messages: int
    turns_left: int | None
    compactions: list[Compacted] = field(default_factory=list)


RpcOutput = Event | ThreadsListed | ContextUse
