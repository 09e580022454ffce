"""A reply with `</think>` and no opening tag, which the chat template had put at the end of the prompt."""

import re
from dataclasses import replace

from adapters.protocol import Emit
from schemas.events import Notice, Token
from schemas.thread import Part

TAG = "</think>"
_UNQUOTED_TAG = re.compile(rf"""(?<![ `'"]){TAG}|{TAG}(?=[\r\n]|\Z)""")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)


def split_thought(text: str) -> tuple[str, str] | None:
    """The thought and the answer. None if the text has no such tag, or only speaks of it."""
    for tag in _UNQUOTED_TAG.finditer(text):
        before = text[: tag.start()]
        if "<think>" in before:
            return None
        is_code = (
            len(_FENCE.findall(before)) % 2 or before.rpartition("\n")[2].replace("```", "").count("`") % 2
        )
        if not is_code and before.count("<tool_call>") <= before.count("</tool_call>"):
            return before, text[tag.end() :].lstrip()
    return None


def with_thought_apart(parts: list[Part]) -> list[Part]:
    if not parts or parts[0].kind != "text" or not (split := split_thought(parts[0].text)):
        return parts
    thought = Part(kind="thinking", text=split[0].strip())
    return [part for part in (thought, replace(parts[0], text=split[1])) if part.text] + parts[1:]


class ThoughtStream:
    """Passes a reply's tokens on without the tag.

    Only the tag shows that what came before it was thinking. So the first such reply is taken back, as on
    a retry, and with `is_expected` the next one starts as thinking.
    """

    def __init__(self, emit: Emit, *, is_expected: bool) -> None:
        self._emit, self._is_expected = emit, is_expected
        self._text = ""
        self._shown = 0
        self._is_settled = self._trims = False
        self.was_split = False

    def take(self, token: Token) -> None:
        if token.thinking and not self._text:
            self._is_settled = True  # the server has set the thinking apart
        if self._is_settled or token.thinking:
            if text := token.text.lstrip() if self._trims else token.text:
                self._trims = False
                self._emit(Token(text=text, thinking=token.thinking))
            return
        self._text += token.text
        # What may be the tag waits, and so does the tag itself until the next character.
        held = next((size for size in range(len(TAG), 0, -1) if self._text.endswith(TAG[:size])), 0)
        ready = len(self._text) - held
        if TAG not in self._text[self._shown : ready] or not self._split(self._text[: ready + 1]):
            self._show(ready)

    def end(self) -> None:
        if self._is_settled or self._split(self._text):
            return
        if self._is_expected:
            self._is_expected, self._shown = False, 0  # it was the answer after all
        self._show(len(self._text))

    def _show(self, upto: int) -> None:
        if upto > self._shown:
            self._emit(Token(text=self._text[self._shown : upto], thinking=self._is_expected))
            self._shown = upto

    def _split(self, known: str) -> bool:
        if not (split := split_thought(known)):
            return False
        thought = split[0]
        if not self._is_expected and self._text[: self._shown].strip():
            self._emit(Notice(level="retry", text="That was the model's thinking. Its answer follows."))
            self._shown = 0
        self._is_expected = True
        self._show(len(thought))
        self._is_settled = self._trims = self.was_split = True
        self.take(Token(text=self._text[len(thought) + len(TAG) :]))
        return True
