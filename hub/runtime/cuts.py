"""Noticing, from the tokens that a server counted, that it dropped a part of a request without saying so."""

import re

from hub.runtime.model import ModelMessage, Prompt
from schemas.task import Usage
from schemas.thread import Reply, Said

SMALLEST_CUT = 1_000
"""No server leaves less of a request, so a lower count is one that means something else."""
TOLERANCE = 0.01
"""Of the request. Less is not worth a compaction, and may be the template's doing."""
_WORD = re.compile(r"[^\W_]+")


def counted(usage: Usage) -> int:
    """The input includes what came from the cache, unless that is plainly more."""
    return usage.input_tokens + (
        usage.cache_read_tokens if usage.cache_read_tokens > usage.input_tokens else 0
    )


class CutWatch:
    """A request that extends the last is longer by at least a token for each new word.

    That is a floor. An estimate would not do, since a ruled line or Chinese can take far less than it.
    """

    def __init__(self) -> None:
        self._last: Prompt | None = None
        self._least = 0
        self._most_counted = 0

    @property
    def likely_window(self) -> int:
        return max(2_048, -(-self._most_counted // 1_024) * 1_024)

    def falls_short(self, prompt: Prompt, count: int) -> bool:
        if self._last and _only_adds(self._last, prompt):
            least, added = self._least, prompt.messages[len(self._last.messages) :]
        else:
            least, added = _words(prompt.system), prompt.messages
        # Templates leave out the tools, or parts of a reply, as they please.
        least += sum(_words(message.text) for message in added if not isinstance(message, Reply))
        self._last, self._least = prompt, max(least, count)
        self._most_counted = max(self._most_counted, count)
        return SMALLEST_CUT <= count < least * (1 - TOLERANCE)


def _words(text: str) -> int:
    return len(_WORD.findall(text))


def _only_adds(last: Prompt, prompt: Prompt) -> bool:
    known = len(last.messages)
    if (last.system, last.tools, last.thinking) != (prompt.system, prompt.tools, prompt.thinking):
        return False
    starts_a_turn = any(isinstance(message, Said) for message in prompt.messages[known:])
    if starts_a_turn and any(map(_has_passing_parts, last.messages)):
        return False
    return last.messages == prompt.messages[:known]


def _has_passing_parts(message: ModelMessage) -> bool:
    """Templates drop the thinking of earlier turns, and some also the remarks before a call."""
    if not isinstance(message, Reply):
        return False
    return bool(message.calls and message.text) or any(part.kind == "thinking" for part in message.parts)
