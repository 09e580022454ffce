"""Text from outside, made safe to store and to show."""

import codecs
import re
from collections.abc import Sequence

_SURROGATE = re.compile("[\ud800-\udfff]")
_TERMINAL_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"  # one set scans fastest
    r"(?:(?<=\x1b)(?:\[[0-?]*+[ -/]*+[@-~]"  # CSI
    r"|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)"  # OSC and other strings
    r"|[ -/]++[0-~]))?"
)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no encoder accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Drop terminal escapes, control characters and bidi controls. Newlines and tabs stay."""
    return _TERMINAL_CONTROL.sub("", well_formed(text))


def visible(text: str) -> str:
    """Spell out what `printable` would drop, for text that the user is asked to approve."""
    return _TERMINAL_CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), well_formed(text))


def visible_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def encoding_of(head: bytes) -> str:
    """The encoding of a file that starts with these bytes: UTF-8, or UTF-16 as PowerShell writes it."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(head) >= 4 and head[0] and head[2] and not (head[1] or head[3]):
        return "utf-16-le"
    if len(head) >= 4 and head[1] and head[3] and not (head[0] or head[2]):
        return "utf-16-be"
    return "utf-8-sig"


def decode(data: bytes) -> str:
    """A file as people save it, with or without a BOM. Line endings are kept."""
    return data.decode(encoding_of(data[:4]), "replace")


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(printable(text.lstrip()[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head_and_tail(text: str, limit: int) -> str:
    """At most about `limit` characters: output says what ran at its start and how it went at its end."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[… {len(text) - limit} characters cut …]\n{text[head - limit :]}"


def some_of(names: Sequence[str], limit: int) -> str:
    """Such as "a, b and 3 more"."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def fenced(text: str, language: str = "") -> str:
    """A Markdown block of code that nothing in the text can end."""
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"
