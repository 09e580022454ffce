"""A task's events as a log that can be passed on: without secrets."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import groupby
from typing import Any

from hub.config.secrets import data_without_secrets, without_secrets
from schemas.events import Event, Token

_NAMES = frozenset({"type", "task", "id", "call_id", "session_id"})


def redacted(events: Iterable[Event]) -> Iterator[Event]:
    """A secret can span tokens, so a run of them is held back until it is whole."""
    for thinking, run in groupby(events, lambda event: event.thinking if isinstance(event, Token) else None):
        if thinking is None:
            yield from map(_masked, run)
        else:
            yield from _masked_tokens(list(run))


def _masked_tokens(tokens: list[Any]) -> list[Token]:
    text = "".join(token.text for token in tokens)
    if (masked := without_secrets(text)) == text:
        return tokens
    return [replace(token, text=masked if token is tokens[-1] else "") for token in tokens]


def _masked(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value) if field.name not in _NAMES)
        return replace(value, **{name: _masked(getattr(value, name)) for name in names})
    return list(map(_masked, value)) if isinstance(value, list) else data_without_secrets(value)
