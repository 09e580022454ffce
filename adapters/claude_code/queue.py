"""Messages typed while Claude Code was busy. Versions that store no attachments keep them only here.

Its queue also holds notes of background jobs, some of which never leave it, and an operation seldom says
which entry it is about. So nothing here goes by position.
"""

import re
from collections import deque

from adapters.claude_code.user_text import UserText
from adapters.reading.builder import TranscriptBuilder
from adapters.shapes import Json, text_of
from schemas.transcript import Entry

_SLASH_COMMAND = re.compile(r"/[\w:.-]+(?:\s|$)")


class QueuedMessages:
    def __init__(self, builder: TranscriptBuilder, user_text: UserText) -> None:
        self.stores_attachments = False
        self._builder = builder
        self._user_text = user_text
        self._waiting: deque[str] = deque(maxlen=100)
        self._taken: dict[str, list[Entry]] = {}
        self._was_dequeued = False

    def follow(self, record: Json) -> None:
        operation, text = record.get("operation"), text_of(record.get("content")).strip()
        if operation == "enqueue":
            self._taken.pop(text, None)
            if text and not _SLASH_COMMAND.match(text):  # a command runs after the turn, and is stored then
                self._waiting.append(text)
        elif operation == "popAll":
            self._waiting.clear()
        elif operation == "dequeue":
            self._was_dequeued = True
        elif operation == "remove" and not self.stores_attachments:  # the running turn takes all that waits
            for each in [text] if text else list(self._waiting):
                self._take(each)

    def _take(self, text: str) -> None:
        if text in self._waiting:
            self._waiting.remove(text)
        position = len(self._builder.entries)
        self._user_text.add({}, text)
        self._taken[text] = self._builder.entries[position:]

    def was_taken(self, text: str) -> bool:
        """Whether an attachment only repeats what the queue has given."""
        return self._taken.pop(text.strip(), None) is not None

    def note_turn(self, text: str) -> None:
        """A turn began with this text, so it is stored and the queue must not give it too."""
        if self._was_dequeued:
            for entry in self._taken.get(text.strip(), ()):
                self._builder.withdraw(entry)
        left = [each for each in self._waiting if f"\n{each}\n" not in f"\n{text.strip()}\n"]
        self._waiting.clear()
        self._waiting.extend(left if self._was_dequeued else ())  # or else the queue was lost in a restart
        self._taken.clear()
        self._was_dequeued = False
