"""Parses JSON without importing `json`, whose regular expressions cost as much as a whole hook may."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Options:
    strict = False
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(data: bytes) -> "Any":
    """Raises ValueError."""
    text = data.decode(errors="replace").removeprefix("\ufeff").strip()
    try:
        from _json import make_scanner  # what `json` itself parses with

        value, end = make_scanner(_Options)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except Exception:  # bad text, or a Python that does this another way
        pass
    import json

    return json.loads(text)
