"""What can happen in a CLI's own screen, and what aahub can answer, in the same words for every CLI.

Every hook loads this, so the types are plain classes: `dataclasses` and `typing` take longer to import
than a whole hook may.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, Protocol

    from schemas.agents import Limits
    from schemas.tools import ToolCall

    Json = dict[str, Any]
    Kind = Literal[
        "start",  # a session begins, or is resumed
        "subagent_start",  # text that is added goes to the subagent alone
        "compacted",  # the model's context has been replaced by a summary
        "rewound",  # the CLI has taken back a prompt, and with it the text that was added to it
        "prompt",  # the user has typed `text`
        "command",  # the user has run aahub's slash command, and `text` is that without its slash
        "before_tool",  # `call()` is about to run
        "turn_end",  # the model has stopped, and `text` is its last answer
        "quota_spent",  # `text` is the CLI's own message
        "waiting",  # the CLI asks the user for something, which `text` names
        "answered",  # the user has answered that; few CLIs tell
        "status",  # the status line is due
        "ended",
    ]

    class Hooks(Protocol):
        """An adapter's `hooks` module. It must be quick to import."""

        TEXT_LIMIT: int
        """How many added characters reach the model whole."""

        def session_of(self, payload: Json) -> "Session": ...

        def moments(self, payload: Json, session: "Session") -> "list[Moment]":
            """What one call of a hook stands for, in order. Often nothing."""

        def reply(self, payload: Json, session: "Session", answer: "Answer") -> Json | str:
            """What the hook prints."""


MARK = "[From aahub, not from the user] "
"""Starts all that a hook says to a model. Some CLIs store that just as they store the user's words."""


class Session:
    """`transcript` is the session's file, where the CLI names one. It may lag, or not exist yet."""

    def __init__(self, id: str, cwd: str, transcript: str = "") -> None:
        self.id = id
        self.cwd = cwd
        self.transcript = transcript
        self.cli = ""
        self.agent = ""  # the CLI's id, or that of a second account
        self.command = "aahub"  # what the user types here to call aahub
        self.notes: Json = {}  # kept from one hook of this session to the next


class Moment:
    """`sent_back`: this turn's end follows an answer that a hook sent back.

    `limits` is what the moment tells of the account's quota.
    """

    def __init__(
        self,
        kind: "Kind",
        session: Session,
        text: str = "",
        *,
        call: "Callable[[], ToolCall] | None" = None,
        sent_back: bool = False,
        limits: "Limits | None" = None,
    ) -> None:
        self.kind = kind
        self.session = session
        self.text = text
        self.call = call
        self.sent_back = sent_back
        self.limits = limits


class Answer:
    """What the handlers of a hook's moments fill in, one after another. Left empty, the work goes on."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.text = ""  # for the model; see `add_text`
        self.refusal = ""  # before a tool: the call does not run, and the model reads this
        self.send_back = ""  # at a turn's end: the model reads this and goes on
        self.take_prompt = ""  # at a prompt or a command: no model is called, and the user reads this
        self.notices: list[str] = []  # lines for the user alone
        self.status = ""  # the status line

    @property
    def room(self) -> int:
        """How many more characters `add_text` can take. Some CLIs count bytes of UTF-8, so this does too."""
        return max(0, self._limit - len((self.text or MARK).encode(errors="replace")) - 2)

    def add_text(self, text: str) -> None:
        """For a start, a compaction or a prompt."""
        self.text = f"{self.text}\n\n{text}" if self.text else MARK + text
