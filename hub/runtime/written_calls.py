"""Calls that a model wrote as text, because it or its server missed the form for real ones."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from hub.runtime.aliases import tool_meant
from hub.runtime.intent import announces_work, asks_to_see_a_call, casts_doubt, introduces_example
from hub.runtime.model import call_name
from hub.runtime.thread import last_prompt
from hub.runtime.tools.base import Tool
from schemas.codec import to_json
from schemas.text import well_formed
from schemas.thread import Part, Returned, Said, Step

_NAME = r"[\w.-]{1,64}"
_TAG = r"<tool_calls?>|<tools>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>"
_JSON = r'(?:\[\s*)?\{\s*"(?:name|type|function|arguments|parameters|tool_calls)"'
_START = re.compile(rf"(?:^ {{0,3}}|(?<=[.:]) ?(?=<|\[T))(?:(?P<tag>{_TAG})|{_JSON})", re.MULTILINE)
_BETWEEN = re.compile(r"(?:[\s;]|</?(?:tool_calls?|tools)>|\[TOOL_CALLS\]|<\|\w+\|>|```\w*)*")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~).*\n?", re.MULTILINE)
_QWEN = re.compile(
    rf"<function=({_NAME})>(.*?)</function>(?=\s*(?:\Z|</?tool_call>|<function=|```))", re.DOTALL
)
_GLM = re.compile(rf"({_NAME})\s*(<arg_key>.*?)</tool_call>", re.DOTALL)
_MISTRAL = re.compile(rf"({_NAME})\[ARGS\]\s*")
MOST_STARTS = 100


@dataclass
class Written:
    """Only a `plain` one has `calls`, and `lead`, the text before them.

    A `broken` one was most likely meant to run, and a `doubtful` one may as well be part of an answer.
    """

    kind: Literal["plain", "quoted", "doubtful", "broken"]
    lead: str = ""
    calls: list[Part] = field(default_factory=list)


def written_calls(text: str, tools: Mapping[str, Tool], steps: Sequence[Step]) -> Written | None:
    """Plainly a call is one that ends the reply, is not shown as an example, and is the model's own."""
    starts = islice(_START.finditer(text), MOST_STARTS)  # other JSON may come before it
    return next(filter(None, (_written_at(start, tools, steps) for start in starts)), None)


def _written_at(start: re.Match[str], tools: Mapping[str, Tool], steps: Sequence[Step]) -> Written | None:
    lead = start.string[: start.start()]
    fences = list(_FENCE.finditer(lead))
    if is_fenced := len(fences) % 2 == 1:
        if lead[fences[-1].end() :].strip():
            return None
        lead = lead[: fences[-1].start()]
    lead = lead.strip()
    if lead.rpartition("\n")[2].startswith(">"):
        return None
    found, rest = _parse(start.string, start.start(), tools)
    names = [name for name, _ in found] or re.findall(
        rf'^\{{\s*"name":\s*"({_NAME})",\s*"(?:arg|param)', rest
    )
    if not start["tag"] and not any(tool_meant(name, tools) for name in names):
        return None
    is_announced, is_bare = announces_work(lead), bool(start["tag"]) and not is_fenced
    is_quoted = introduces_example(lead) and not is_announced
    if is_quoted or asks_to_see_a_call(last_prompt(steps)) or _is_copied(found, steps):
        return Written("quoted")
    if not found:
        return Written("doubtful" if is_fenced else "broken")
    if rest or casts_doubt(lead) or not (is_bare or is_announced or not lead):
        return Written("broken" if is_announced or (is_bare and not rest) else "doubtful")
    calls = [Part(kind="call", name=call_name(name), text=well_formed(to_json(args))) for name, args in found]
    return Written("plain", lead, calls)


_Call = tuple[str, dict[str, Any]]
_DECODER = json.JSONDecoder(strict=False)  # models leave raw newlines in strings


def _parse(text: str, at: int, tools: Mapping[str, Tool]) -> tuple[list[_Call], str]:
    """The calls from `at` on, and the text that follows them."""
    calls: list[_Call] = []
    with suppress(ValueError, RecursionError):
        while (between := _BETWEEN.match(text, at)) and (at := between.end()) < len(text):
            if tagged := _QWEN.match(text, at) or _GLM.match(text, at):
                calls.append((tagged[1], _tagged_arguments(tagged[2], tools.get(tagged[1]))))
                at = tagged.end()
            else:
                named = _MISTRAL.match(text, at)
                value, end = _DECODER.raw_decode(text, named.end() if named else at)
                calls += list(_json_calls({"name": named[1], "arguments": value} if named else value))
                at = end
    return calls, text[at:]


def _json_calls(value: Any) -> Iterator[_Call]:
    match value:
        case [*items] | {"tool_calls": [*items]}:
            for item in items:
                yield from _json_calls(item)
        case {"function": dict(inner)}:
            yield from _json_calls(inner)
        case {"name": str(name), "arguments": args, **rest} | {
            "name": str(name),
            "parameters": args,
            **rest,
        } if (
            name and rest.keys() <= {"type", "id"}  # with a description, it is a tool's definition
        ):
            if not isinstance(args := _DECODER.decode(args) if isinstance(args, str) else args, dict):
                raise ValueError("the arguments are no object")
            yield name, args
        case _:
            raise ValueError("no call")


def _tagged_arguments(body: str, tool: Tool | None) -> dict[str, Any]:
    if body.lstrip().startswith("{"):
        return dict(_DECODER.decode(body))
    before, *pieces = re.split(r"<(?:parameter=|arg_key>)([\w-]+)(?:>|</arg_key>\s*<arg_value>)", body)
    if before.strip():
        raise ValueError("text outside the arguments")
    kinds = tool.spec.parameters.get("properties", {}) if tool else {}
    args: dict[str, Any] = {}
    for name, piece in zip(pieces[::2], pieces[1::2], strict=True):
        value, closings = re.subn(r"</(?:parameter|arg_value)>\s*\Z", "", piece)
        if name in args or (not closings and re.search(r"</(?:parameter|arg_value)>", value)):
            raise ValueError("a value holds the tags themselves")
        args[name] = value.removeprefix("\n").removesuffix("\n")
        kind = kinds.get(name)
        if isinstance(kind, dict) and kind.get("type") in ("integer", "number", "boolean", "array", "object"):
            with suppress(ValueError):
                args[name] = json.loads(value)
    return args


def _is_copied(calls: list[_Call], steps: Sequence[Step]) -> bool:
    """Whether one stands in what the model was given, however it is spaced, escaped or wrapped there."""
    given = [step.text for step in steps if isinstance(step, Said | Returned)]
    for name, args in calls:
        values = [_squashed(it if isinstance(it, str) else to_json(it)) for it in args.values()]
        called = re.compile(
            rf"(?i)(?:name\W{{1,12}}|function=|tool_calls?\W{{1,12}}){re.escape(name)}\b(?! \w)"
        )
        if any(
            all(value in text for value in values) for text in map(_squashed, filter(called.search, given))
        ):
            return True
    return False


def _squashed(text: str) -> str:
    """Only ASCII letters and digits, since JSON may have any other character as an escape."""
    return re.sub(r"\\+(?:u[0-9a-f]{4}|[nrt])|\\+|[^a-z0-9]", "", text.lower())
