"""What a tool is. It first says what it would do, and does it only once that is allowed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError

from briefs.tokens import weigh
from hub.runtime.model import ToolSpec
from schemas.text import head_and_tail
from schemas.thread import Returned

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation

Arguments = TypeVar("Arguments", bound=BaseModel)


class NoArguments(BaseModel):
    pass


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
        """Its head and tail."""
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


@dataclass(frozen=True)
class Tool:
    """`prepare` checks the arguments and changes nothing. Both it and the action raise ToolError."""

    spec: ToolSpec
    prepare: Callable[["Conversation", dict[str, Any]], Action]


def tool(arguments: type[Arguments]) -> Callable[[Callable[["Conversation", Arguments], Action]], Tool]:
    """Make a tool of a function: its name is the tool's, and its docstring is what the model reads."""

    def make(function: Callable[["Conversation", Arguments], Action]) -> Tool:
        def prepare(conversation: "Conversation", given: dict[str, Any]) -> Action:
            try:
                parsed = arguments.model_validate({k: v for k, v in given.items() if v is not None})
            except ValidationError as error:
                faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
                raise ToolError(
                    f"Invalid arguments ({'; '.join(faults)}). It takes: {', '.join(arguments.model_fields)}."
                ) from None
            return function(conversation, parsed)

        schema = arguments.model_json_schema()
        description = " ".join(cleandoc(function.__doc__ or "").split())
        return Tool(ToolSpec(function.__name__, description, _lean(schema, schema.get("$defs", {}))), prepare)

    return make


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Only what a model needs, with no references: every request pays for a schema."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    lean: dict[str, Any] = {
        key: schema[key] for key in ("type", "description", "enum", "required") if key in schema
    }
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    if "properties" in schema:
        lean["properties"] = {name: _lean(inner, definitions) for name, inner in schema["properties"].items()}
    return lean
