"""Records to and from JSON.

Records are plain dataclasses, cheap to import and to make by the million. Pydantic validates them
where they come in from outside, and generates their JSON Schemas.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

from schemas.text import well_formed

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

MOST_VALUES = 8_000_000
"""Keys and values in one JSON text. Each takes up to 100 bytes of memory, however short it is."""
_CHUNK = 1 << 20
# The group is what stays: an escaped backslash, or a whole pair.
_SURROGATE_ESCAPE = r"(?i)(\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2})|\\ud[89a-f][\da-f]{2}"


class TooManyValuesError(ValueError):
    pass


def _json_name(field_name: str) -> str:
    return field_name.removesuffix("_")  # `class_` is `class` in JSON


class Record:
    """Base of every dataclass that is written as JSON."""

    __slots__ = ()
    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "alias_generator": _json_name,
        "json_schema_serialization_defaults_required": True,
        "use_attribute_docstrings": False,
    }

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        compared = (each.name for each in fields(self) if each.compare)  # type: ignore[arg-type]
        return all(getattr(self, name) == getattr(other, name) for name in compared)

    def __repr__(self) -> str:
        values = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))  # type: ignore[arg-type]
        return f"{type(self).__qualname__}({', '.join(values)})"


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def record(kind: type[T]) -> type[T]:
    """A `Record`'s dataclass. To generate `==` and `repr` for each of them would slow every start."""
    return dataclass(kind, slots=True, kw_only=True, eq=False, repr=False)


@cache
def _field_names(kind: type) -> list[tuple[str, str]]:
    return [(each.name, _json_name(each.name)) for each in fields(kind)]


def _expand(value: Any) -> Any:
    if isinstance(value, Record):
        return {key: getattr(value, name) for name, key in _field_names(type(value))}  # type: ignore[arg-type]
    if hasattr(value, "__fspath__"):
        return str(value)
    if hasattr(value, "isoformat"):
        return value.isoformat().replace("+00:00", "Z")
    raise TypeError(f"{type(value).__name__} has no JSON form")


def to_json(value: Any, *, indent: bool = False) -> str:
    if sys.version_info < (3, 15):
        import orjson

        options = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS
        options |= orjson.OPT_INDENT_2 if indent else 0
        with suppress(orjson.JSONEncodeError):  # a lone surrogate, or an integer past 64 bits
            return orjson.dumps(value, default=_expand, option=options).decode()
    layout: dict[str, Any] = {"indent": 2} if indent else {"separators": (",", ":")}
    try:
        text = json.dumps(value, default=_expand, ensure_ascii=False, allow_nan=False, **layout)
    except ValueError:  # JSON has no NaN or infinity
        finite = json.loads(json.dumps(value, default=_expand), parse_constant=lambda _: None)
        text = json.dumps(finite, ensure_ascii=False, **layout)
    return well_formed(text)


@cache
def _strict_parser() -> Callable[[Any], Any]:
    """Imported late: a hook that judges a call needs the records, and none of their JSON."""
    if sys.version_info < (3, 15):
        from orjson import loads
    else:  # orjson has no wheel there
        from pydantic_core import from_json as loads
    return loads


def parse_json(data: bytes | bytearray | str) -> Any:
    """Parse foreign JSON, replacing lone surrogates and bad UTF-8. Raises ValueError."""
    if len(data) > MOST_VALUES:  # the quick parser would first reserve twelve times the text's size
        _refuse_too_many_values(data.encode(errors="replace") if isinstance(data, str) else data)
    else:
        with suppress(ValueError, TypeError):  # pydantic takes a lone surrogate for a wrong type
            return _strict_parser()(data)
    text = well_formed(data) if isinstance(data, str) else data.decode("utf-8", "replace")
    if "\\ud" in text or "\\uD" in text:
        text = re.sub(_SURROGATE_ESCAPE, lambda found: found[1] or r"\ufffd", text)
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def _refuse_too_many_values(data: bytes | bytearray) -> None:
    if _count_marks(data) > MOST_VALUES and sum(map(_count_marks, _outside_strings(data))) > MOST_VALUES:
        raise TooManyValuesError(f"it has over {MOST_VALUES:,} keys and values")


def _count_marks(data: bytes | bytearray) -> int:
    """One of these comes before each key and each value."""
    return sum(map(data.count, b"[{,:"))


def _outside_strings(data: bytes | bytearray) -> Iterator[bytes]:
    data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    quotes = 0
    for start in range(0, len(data), _CHUNK):
        pieces = data[start : start + _CHUNK].split(b'"')
        yield b"".join(pieces[quotes % 2 :: 2])
        quotes += len(pieces) - 1


def without_comments(text: str) -> str:
    """JSON less the comments and trailing commas that people write in it. Line numbers stay the same."""
    string = r'(?s)("(?:[^"\\]++|\\.)*+"?)'
    text = re.sub(
        string + r"|//[^\n]*+|/\*.*?(?:\*/|\Z)", lambda found: found[1] or "\n" * found[0].count("\n"), text
    )
    return re.sub(string + r"|,(?=\s*+[\]}])", lambda found: found[1] or " ", text)


@cache
def adapter_for(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def from_json(kind: type[T], data: str | bytes) -> T:
    """Validate JSON text as `kind`. Raises ValueError."""
    return adapter_for(kind).validate_json(data)  # type: ignore[arg-type, no-any-return]


def from_data(kind: type[T], data: Any) -> T:
    """Validate parsed JSON as `kind`. Raises ValueError."""
    return adapter_for(kind).validate_python(data)  # type: ignore[arg-type, no-any-return]
