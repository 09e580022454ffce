"""What the model knows of a file: a hash of its content, with `:N` if it sees only the first N lines."""

import hashlib


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def lines_seen_of(known: str | None, data: bytes) -> int | None:
    """How many lines the model has seen from the start of this content. None stands for all."""
    digest, _, lines = (known or "").partition(":")
    if digest != digest_of(data):
        return 0
    return int(lines) if lines else None


def known_as(data: bytes, lines_seen: int | None) -> str:
    return digest_of(data) + ("" if lines_seen is None else f":{lines_seen}")


def as_unread(known: str) -> str:
    return f"{known.partition(':')[0]}:0"
