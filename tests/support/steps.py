"""The steps of a script. Each answers one model request, whichever agent sent it."""

import math
import threading
import time
from dataclasses import dataclass, field


@dataclass
class Say:
    """Text, streamed in `pieces` deltas."""

    text: str
    pieces: int = 2

    def deltas(self):
        size = max(1, math.ceil(len(self.text) / self.pieces))
        return [self.text[start : start + size] for start in range(0, len(self.text), size)]


class Think(Say):
    """Reasoning text."""


@dataclass
class Call:
    """A call of a tool by its native name. `args` given as a string goes out as it is, valid or not."""

    name: str
    args: dict | str = field(default_factory=dict)
    id: str | None = None
    namespace: str | None = None  # Responses only: Codex groups its MCP and subagent tools
    free_text: bool = False  # Responses only: `args` is the input of a custom tool


@dataclass
class Shell:
    """A command. On Codex, `escalate` asks to leave the sandbox; by default it asks wherever it may."""

    command: str
    escalate: bool | None = None


@dataclass
class Write:
    path: object
    content: str


@dataclass
class Read:
    path: object


@dataclass
class Usage:
    """Token counts. `input` leaves out the cached tokens; each wire format adds them up in its own way."""

    input: int = 100
    output: int = 10
    cache_read: int = 0
    cache_write: int = 0

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write


class Reply:
    """Several parts in one answer. `truncated` ends it at the output limit, and `filtered` as a refusal."""

    def __init__(self, *parts, usage=None, truncated=False, filtered=False, headers=None):
        self.parts = [Say(part) if isinstance(part, str) else part for part in parts]
        self.usage = usage or Usage()
        self.truncated = truncated
        self.filtered = filtered
        self.headers = headers or {}

    def stop_reason(self, finished, truncated, filtered):
        return filtered if self.filtered else truncated if self.truncated else finished

    @property
    def calls(self):
        return [part for part in self.parts if isinstance(part, Call)]


@dataclass
class Fail:
    """An HTTP error, `times` times. By default a bad key stays bad and any other error passes."""

    status: int
    headers: dict = field(default_factory=dict)
    body: dict | str | None = None
    times: float | None = None
    message: str | None = None

    def __post_init__(self):
        if self.times is None:
            self.times = math.inf if self.status in (401, 403) else 1


@dataclass
class Quota:
    """The vendor's answer for a spent quota, from now on."""

    resets_at: int = field(default_factory=lambda: int(time.time()) + 7200)
    times: float = math.inf

    @classmethod
    def ending_soon(cls, _request):
        """A step, once. Claude Code leaves out a reset that has passed by the time it reads the answer."""
        return cls(resets_at=int(time.time()) + 8, times=1)

    @property
    def seconds_left(self):
        return max(1, round(self.resets_at - time.time()))


@dataclass
class Cut:
    """A stream that stops after `text`: with a broken connection, or with a clean end but no last event."""

    text: str = "This answer is cut"
    clean: bool = False
    times: float = 1


@dataclass
class Wait:
    """Hold the request until `event` is set, then answer it with the next step."""

    event: threading.Event = field(default_factory=threading.Event)
    reached: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.event.set()


@dataclass
class Hang:
    """Never answer, or never go on after streaming `text`."""

    text: str = ""
    reached: threading.Event = field(default_factory=threading.Event)
