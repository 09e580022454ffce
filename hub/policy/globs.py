"""The globs of rules, matched in linear time."""

import re
from functools import lru_cache
from typing import Any

from schemas.text import well_formed

# Other brackets are plain text, as in `app/[id]/page.tsx`.
_TOKEN = re.compile(r"\[[*?\[]\]|\*\*/|\*+|\?|[^*?\[]+|\[")
_ESCAPED = ("[*]", "[?]", "[[]")


def escape(text: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", text)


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
    return pattern == "*" or bool(_compiled(pattern).fullmatch(well_formed(text).encode()))


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2

    def translate(token: str) -> bytes:
        if token[0] in "*?":
            return {"?": b".", "**/": b"(?:.*/)?"}.get(token, b".*")
        return bytes(re2.escape((token[1] if token in _ESCAPED else token).encode()))

    return re2.compile(b"(?s)" + b"".join(map(translate, _TOKEN.findall(well_formed(pattern)))))
