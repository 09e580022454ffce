"""The running session's stored file, which has what the wire leaves out: arguments, exit codes, usage."""

import glob
from dataclasses import dataclass
from pathlib import Path

from adapters.driver.events import usage_in
from adapters.gemini.tools import command_output
from adapters.reading.session_files import first_records
from adapters.reading.tail import SessionTail
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.task import Usage


@dataclass
class StoredCall:
    name: str
    args: Json
    has_ended: bool
    exit_code: int | None
    output_length: int


class LiveSession:
    def __init__(self, folder: Path) -> None:
        self.calls: dict[str, StoredCall] = {}
        self.counted = set[str]()
        self.ends_with_reply = False
        """Whether the model's last message has no call, and so was the end of its own accord."""
        self._folder = folder
        self._session_id: str | None = None
        self._pattern: str | None = None
        self._files: dict[Path, SessionTail] = {}
        self._usage = Usage()

    def follow(self, session_id: str) -> None:
        """What is stored so far belongs to earlier turns."""
        self._session_id = session_id
        self._pattern = f"tmp/*/chats/session-*-{glob.escape(session_id[:8])}.jsonl"
        self._find(from_start=False)

    def read(self) -> None:
        if not self._files:
            self._find()
        for tail in self._files.values():
            for record in tail.new_records():
                self._add(record)

    def delete(self) -> None:
        """Gemini CLI cannot be told to store nothing. Its file's name has only the start of the id."""
        self._find()
        for path in self._files:
            if next(first_records(path), {}).get("sessionId") == self._session_id:
                path.unlink()

    def take_usage(self) -> Usage:
        """What was used since this was last asked."""
        usage, self._usage = self._usage, Usage()
        return usage

    def _add(self, record: Json) -> None:
        """A message is stored again, whole, each time that one of its calls changes."""
        if record.get("type") != "gemini":
            return
        self.ends_with_reply = not record.get("toolCalls")
        message_id, tokens = as_text(record.get("id")), as_dict(record.get("tokens"))
        if tokens and message_id not in self.counted:
            self.counted.add(message_id)
            self._usage += usage_in(tokens, input="input", output="output+thoughts", cache_read="cached")
        for call in dicts(record.get("toolCalls")):
            responses = [as_dict(part.get("functionResponse")) for part in dicts(call.get("result"))]
            output = "".join(as_text(as_dict(item.get("response")).get("output")) for item in responses)
            name, args = as_text(call.get("name")), as_dict(call.get("args"))
            code = command_output(output)[1] if name == "run_shell_command" else None
            self.calls[as_text(call.get("id"))] = StoredCall(name, args, bool(responses), code, len(output))

    def _find(self, *, from_start: bool = True) -> None:
        if self._pattern:
            paths = self._folder.glob(self._pattern)
            self._files = {path: SessionTail(path, from_start=from_start) for path in paths}
