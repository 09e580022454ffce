"""The tags in which CLIs wrap what they add to a user's message."""

import re
from collections.abc import Collection

_OPENING = re.compile(r"\s*+<([A-Za-z][\w-]{0,60}+)(?: [^<>]{0,300}+)?>")


def opening_tag(text: str) -> str:
    found = _OPENING.match(text)
    return found[1] if found else ""


def inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def is_one_element(text: str) -> bool:
    """Whether the text is wrapped in a tag such as programs make up, with a hyphen or an underscore."""
    tag = opening_tag(text)
    return ("-" in tag or "_" in tag) and text.rstrip().endswith(f"</{tag}>")


def peel(text: str, tags: Collection[str]) -> tuple[str, list[str]]:
    """Split these elements off the start and end of the text. One in the middle is a quotation."""
    if "<" not in text:
        return text, []
    peeled = []
    start, end = 0, len(text.rstrip())
    while (found := _OPENING.match(text, start)) and found[1] in tags:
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
