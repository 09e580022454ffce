"""The tags in which CLIs wrap what they add to a user's message."""

import re
from collections.abc import Collection

_OPENING = re.compile(r"\s*+<([A-Za-z][\w-]{0,60}+)(?: [^<>]{0,300}+)?>")


def leading_element(text: str) -> str:
    """The name of the element that starts the text. A tag that is merely mentioned starts none."""
    found = _OPENING.match(text)
    return found[1] if found and _opens_an_element(text, found) else ""


def _opens_an_element(text: str, tag: re.Match[str]) -> bool:
    return text.startswith(("\n", "\r", "<"), tag.end()) or text.find(f"</{tag[1]}>", tag.end()) >= 0


def inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def is_one_element(text: str) -> bool:
    """Whether the text is wrapped in a tag such as programs make up, with a hyphen or an underscore."""
    tag = leading_element(text)
    return ("-" in tag or "_" in tag) and text.rstrip().endswith(f"</{tag}>")


def peel(text: str, tags: Collection[str]) -> tuple[str, list[str]]:
    """Split these elements off the start and end of the text. One in the middle is a quotation."""
    if "<" not in text:
        return text, []
    peeled = []
    start, end = 0, len(text.rstrip())
    while (found := _OPENING.match(text, start)) and found[1] in tags and _opens_an_element(text, found):
        closing = text.find(f"</{found[1]}>", start)
        stop = end if closing < 0 else closing + len(found[1]) + 3
        peeled.append(text[start:stop])
        start = stop
    while tag := next((tag for tag in tags if text.endswith(f"</{tag}>", start, end)), None):
        opening = text.rfind(f"\n<{tag}>", start, end)
        if opening < 0:
            break
        peeled.append(text[opening:end])
        end = opening
        while end > start and text[end - 1].isspace():
            end -= 1
    return text[start:end], peeled
