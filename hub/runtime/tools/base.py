"""What a tool is. It first says what it would do, and does it only once that is allowed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from inspect import cleandoc
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from briefs.tokens import weigh
from hub.runtime.model import ToolSpec
from schemas.text import head_and_tail
from schemas.thread import Returned

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}
_REMARKS = ("description", "explanation", "justification", "reason", "thought")


class Arguments(BaseModel):
    """The base of each tool's arguments. A tool that takes none uses it as it is."""

    model_config = ConfigDict(defer_build=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_remarks(cls, given: Any) -> Any:
        """Other agents' tools ask why a call is made, which changes nothing of what it does."""
        if not isinstance(given, dict):
            return given
        return {name: it for name, it in given.items() if name in cls.model_fields or name not in _REMARKS}


Given = TypeVar("Given", bound=Arguments)
Needs = TypeVar("Needs")


class ToolError(Exception):
    """Goes back to the model as a short correction."""


@dataclass(frozen=True)
class Room:
    """How much output one call may return."""

    bytes: int
    tokens: int

    def share(self, text: str) -> float:
        """The part of the room that `text` takes; over 1 it does not fit."""
        return max(len(text.encode("utf-8", "replace")) / self.bytes, weigh(text) / self.tokens)

    def fit(self, text: str) -> str:
        """The text, with as much of its middle cut out as it takes to fit."""
        fitted, limit = text, len(text)
        while limit > 0 and (share := self.share(fitted)) > 1:
            limit = int(limit / share * 0.97)
            fitted = head_and_tail(text, limit) if limit else ""
        return fitted


@dataclass(kw_only=True)
class Action:
    """`command`, `paths` and `diff` are what the policy and the user judge. `args` restates the arguments."""

    run: Callable[[Room], Awaitable[Returned]]
    command: str | None = None
    paths: list[str] = field(default_factory=list)
    diff: str | None = None
    args: dict[str, Any] | None = None
    always_ask: bool = False
    replaces: str | None = None
    """The file whose whole content would be lost."""


@dataclass(frozen=True)
class Tool:
    """`prepare` checks the arguments and changes nothing. Both it and the action raise ToolError."""

    spec: ToolSpec
    prepare: Callable[[dict[str, Any]], Action]


def tool(
    arguments: type[Given], *, name: str = ""
) -> Callable[[Callable[[Needs, Given], Action]], Callable[[Needs], Tool]]:
    """Declare a tool. The function's name is the tool's, and its docstring is what the model reads.

    Calling the result with what the function needs, which is its first parameter, gives the `Tool`.
    """

    def declare(function: Callable[[Needs, Given], Action]) -> Callable[[Needs], Tool]:
        def prepare(needs: Needs, given: dict[str, Any]) -> Action:
            try:
                parsed = arguments.model_validate({k: v for k, v in given.items() if v is not None})
            except ValidationError as error:
                faults = (
                    f"{'.'.join(map(str, each['loc']))}: "
                    + ("no such argument" if each["type"] == "extra_forbidden" else each["msg"])
                    for each in error.errors()[:5]
                )
                takes = ", ".join(arguments.model_fields) or "none"
                raise ToolError(
                    f"Invalid arguments ({'; '.join(faults)}). Nothing was done. It takes: {takes}."
                ) from None
            return function(needs, parsed)

        description = " ".join(cleandoc(function.__doc__ or "").split())
        spec = ToolSpec(name or function.__name__, description, _schema(arguments))
        return lambda needs: Tool(spec, partial(prepare, needs))

    return declare


def _schema(kind: Any) -> dict[str, Any]:
    """Only what a model needs. Pydantic's own would cost tokens in every request, and time at every start."""
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind))}
    if get_origin(kind) is list:
        return {"type": "array", "items": _schema(get_args(kind)[0])}
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    required = [name for name, each in kind.model_fields.items() if each.is_required()]
    properties = {
        name: _schema(each.annotation) | ({"description": each.description} if each.description else {})
        for name, each in kind.model_fields.items()
    }
    return {"type": "object", **({"required": required} if required else {}), "properties": properties}
