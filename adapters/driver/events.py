"""What the translators share to turn a CLI's output into events."""

from adapters.endings import outdates_answer
from adapters.shapes import Json, as_int
from schemas.events import Event, Message, Token, ToolCalled
from schemas.task import Status, Usage
from schemas.tools import ToolCall

SUBAGENT_ENDS: dict[str, Status] = {"completed": "succeeded", "failed": "failed"}


class StreamedAnswer:
    """For a CLI that sends text only in pieces. `text` is the model's last message since its last call."""

    def __init__(self) -> None:
        self.text = ""
        self.pieces: list[str] = []

    def add(self, piece: str) -> list[Event]:
        self.pieces.append(piece)
        return [Token(text=piece)]

    def end_message(self) -> list[Event]:
        text, self.pieces = "".join(self.pieces), []
        if not text.strip():
            return []
        self.text = text
        return [Message(text=text)]

    def announce(self, call: ToolCall) -> list[Event]:
        said = self.end_message()
        self.text = "" if outdates_answer(call) else self.text
        return [*said, ToolCalled(tool_call=call)]


def usage_in(counts: Json, *, input: str, output: str, cache_read: str, cache_write: str = "") -> Usage:
    """Each argument is a key of `counts`, or a sum such as `output+thoughts`. `input` includes the cache."""

    def total(keys: str) -> int:
        return sum(as_int(counts.get(key)) or 0 for key in keys.split("+"))

    return Usage(
        input_tokens=total(input),
        output_tokens=total(output),
        cache_read_tokens=total(cache_read),
        cache_write_tokens=total(cache_write),
    )
