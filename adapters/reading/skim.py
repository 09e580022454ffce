"""How much is kept from the early part of a very large session, so that any size fits in memory."""

import re
from collections import deque
from collections.abc import Callable

from adapters.tool_calls import cut
from schemas.tools import EDIT_TOOLS, ToolCall
from schemas.transcript import Entry

MOST_REPLIES = 1_000
MOST_EDITS = 4_000
MOST_COMMITS = 2_000
MOST_PROMPTS = 20_000
MOST_PROMPT_TEXT = 4_000_000
ROOM_FOR_NEW_WORDS = 4

_COMMIT_LINE = re.compile(r"^\[[^\n]{1,200} [0-9a-f]{7,40}\] .*", re.MULTILINE)


class Skim:
    """Past a limit on prompts, only those in new words are kept, up to a few times that limit."""

    def __init__(self) -> None:
        self.replies: deque[tuple[Entry, Callable[[], str]]] = deque()
        self.edited: set[str] = set()
        self.lost_prompts = 0
        self._edits = self._commits = self._prompts = self._prompt_text = 0
        self._wordings: set[int] = set()

    @property
    def wants_commits(self) -> bool:
        return self._commits < MOST_COMMITS

    def wants_edit(self, path: str) -> bool:
        return path not in self.edited and self._edits < MOST_EDITS

    def wants_call(self, call: ToolCall) -> bool:
        if call.name in EDIT_TOOLS:
            return any(map(self.wants_edit, call.paths))
        return self.wants_commits and " commit" in (call.command or "").partition("git")[2]

    def count_call(self, call: ToolCall) -> None:
        if call.name in EDIT_TOOLS:
            self._edits += 1
            self.edited.update(call.paths)
        else:
            self._commits += 1

    def admits_prompt(self, text: str) -> bool:
        wording = hash(text.encode(errors="replace").translate(None, b"0123456789"))
        room = 1 if wording in self._wordings else ROOM_FOR_NEW_WORDS
        if self._prompts >= MOST_PROMPTS * room or self._prompt_text >= MOST_PROMPT_TEXT * room:
            self.lost_prompts += 1
            return False
        self._prompts += 1
        self._prompt_text += len(text)
        self._wordings.add(wording)
        return True

    def warning(self) -> str:
        prompts = f"{self.lost_prompts:,} prompts are left out, and" if self.lost_prompts else "it lacks"
        return (
            f"The session is very large, so its early part was skimmed: {prompts} most replies and tool "
            "calls. `aahub sessions show` reads all of it."
        )


def commit_line(output: str) -> str:
    """What git said of a commit, which its hooks' output may precede."""
    found = _COMMIT_LINE.search(output)
    return cut(found[0] if found else output, 300)
