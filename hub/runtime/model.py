"""A request to a model, its answer and its failures, in aahub's own types."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from briefs.tokens import estimate_tokens
from hub.config.runtime_settings import Sampling, Thinking
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.task import Usage
from schemas.thread import Part, Reply, Returned, Said

ModelMessage = Said | Reply | Returned
NO_REPLY = Reply(parts=[Part(kind="text", text="[A message came before I went on.]")])
"""Stands where a chat template wants the model to have spoken."""


def call_name(written: str) -> str:
    """As providers take it: they refuse a history with any other."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", written)[:64] or "_"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(f"{self.name} {self.description} {to_json(self.parameters)}")


@dataclass(kw_only=True)
class Prompt:
    system: str
    messages: Sequence[ModelMessage]
    tools: Sequence[ToolSpec] = ()
    thinking: Thinking = "auto"
    max_tokens: int | None = None
    sampling: Sampling | None = None
    cache: bool = True


@dataclass
class Answer:
    reply: Reply
    usage: Usage = field(default_factory=Usage)
    cut_off: bool = False


class Transient(HubError):
    """A failure after which the same request is worth sending again."""

    retry_after: float | None = None


class ThinkingRefused(HubError):
    """The server or the model does not know the level of thinking that was asked for."""


class Overflow(HubError):
    """`window` is the model's real window, where the provider said it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(
            message,
            recovery="Send less, use a larger model, or correct the provider's `context_window`.",
            error_class="context_overflow",
        )
        self.window = window
