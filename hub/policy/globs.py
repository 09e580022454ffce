"""The globs of rules and of searches, matched in linear time."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from hub.regex import compile_linear
from schemas.text import well_formed

# Other brackets are plain text, as in `app/[id]/page.tsx`.
_TOKEN = re.compile(r"\[[*?\[]\]|\*\*/|\*+|\?|[^*?\[]+|\[")
_ESCAPED = ("[*]", "[?]", "[[]")
_GLOB_PIECE = re.compile(r"\*\*/|\*\*|\[!?[^]/]+\]|\{[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@lru_cache(maxsize=1024)
def literal(pattern: str) -> str | None:
    """The one text that a pattern without wildcards matches."""
    tokens = _TOKEN.findall(pattern)
    if any(token[0] in "*?" for token in tokens):
        return None
    return "".join(token[1] if token in _ESCAPED else token for token in tokens)


def matches(pattern: str, text: str) -> bool:
    """`*` is any text, slashes too; `**/` is any folders or none; `?` is one character."""
    if (exact := literal(pattern)) is not None:
        return exact == text
    if pattern.startswith("**/") and _has_only_stars(rest := pattern[3:]):
        return _matches_stars(rest, text) or _matches_stars(f"*/{rest}", text)
    if _has_only_stars(pattern):
        return _matches_stars(pattern, text)
    return bool(_compiled(pattern).fullmatch(well_formed(text).encode()))


def _has_only_stars(pattern: str) -> bool:
    return "?" not in pattern and "[" not in pattern and "**/" not in pattern


def _matches_stars(pattern: str, text: str) -> bool:
    """Nearly every rule is of this kind, and a hook has no time to load RE2."""
    first, *pieces = pattern.split("*")
    if not pieces:
        return text == first
    last, at = pieces.pop(), len(first)
    for piece in pieces:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.startswith(first) and text.endswith(last, at)


@lru_cache(maxsize=256)
def file_glob(pattern: str, *, at_any_depth: bool) -> Callable[[str], bool]:
    """A search's glob, where `*` stops at a slash and braces give choices. Raises ValueError."""

    def literal(character: str) -> str:
        return character if character.isalnum() else f"\\x{{{ord(character):x}}}"

    def translate(piece: str) -> str:
        if len(piece) > 2 and piece[0] == "[":
            negated = piece[1] in "!^" and len(piece) > 3
            any_one = "[" + "^" * negated + re.sub(r"([\\[^])", r"\\\1", piece[1 + negated : -1]) + "]"
            return f"(?:{any_one}|{''.join(map(literal, piece))})"  # web frameworks name folders `[id]`
        if len(piece) > 1 and piece[0] == "{":
            return f"(?:{'|'.join(map(whole, piece[1:-1].split(',')))})"
        return _WILDCARDS.get(piece) or literal(piece)

    def whole(text: str) -> str:
        return "".join(map(translate, _GLOB_PIECE.findall(text)))

    anywhere = at_any_depth and "/" not in pattern
    compiled = compile_linear(
        "(?s)" + _WILDCARDS["**/"] * anywhere + whole(pattern.removeprefix("./") or "*")
    )
    return lambda name: bool(compiled.fullmatch(name.encode(errors="replace")))


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2

    def translate(token: str) -> bytes:
        if token[0] in "*?":
            return {"?": b".", "**/": b"(?:.*/)?"}.get(token, b".*")
        return bytes(re2.escape((token[1] if token in _ESCAPED else token).encode()))

    return re2.compile(b"(?s)" + b"".join(map(translate, _TOKEN.findall(well_formed(pattern)))))
