"""Sizes in tokens, estimated without a tokenizer and on the high side."""

import math

_LETTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ "
_ASCII = bytes(range(128))
_CONTINUATION = bytes(range(0x80, 0xC0))
_TWO_BYTE_LEAD = bytes(range(0xC0, 0xE0))
_THREE_BYTE_LEAD = bytes(range(0xE0, 0xF0))


def weigh(text: str) -> float:
    """Tokens as a fraction, so that the weights of the pieces add up to the weight of the whole.

    An ASCII letter or space is 1/4, other ASCII 1/2, Greek or Cyrillic 5/8, Chinese 3/2 and an emoji 3.
    """
    data = text.encode("utf-8", "replace")
    rest = data.translate(None, _LETTERS)
    wide = rest.translate(None, _ASCII)
    weight = (len(data) - len(rest)) / 4 + (len(rest) - len(wide)) / 2
    if wide:
        leads = wide.translate(None, _CONTINUATION)
        long = leads.translate(None, _TWO_BYTE_LEAD)
        longest = len(long.translate(None, _THREE_BYTE_LEAD))
        weight += (len(leads) - len(long)) * 0.625 + (len(long) - longest) * 1.5 + longest * 3
    return weight


def estimate_tokens(text: str) -> int:
    return math.ceil(weigh(text))


def clip(text: str, tokens: float) -> str:
    """The start of `text` within `tokens`, ended at a line, sentence or word where one is near."""
    if weigh(text[: int(tokens * 4) + 4]) <= tokens:
        return text
    low, high = 0, min(len(text), int(tokens * 4))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if weigh(text[:middle]) <= tokens - 3 else (low, middle - 1)
    for boundary in ("\n", "。", ". ", " "):
        if (at := text.rfind(boundary, 0, low)) > low * 0.7:
            low = at + len(boundary)
            break
    return f"{text[:low].rstrip()} […]".lstrip()


def abridged(text: str, length: int) -> str:
    """On one line, less whole words of its middle: a command or a line of a log often ends in its point."""
    line = " ".join(text.split())
    if len(line) <= length:
        return line
    start, end = line[: length * 2 // 3], line[-length // 3 :]
    return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2]}".rstrip()
