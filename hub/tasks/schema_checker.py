"""The process that runs a user's JSON Schema. One can take for ever, and only a process can be stopped.

It reads `{schema}` or `{schema, answer}`, and prints a failure if there is one.
"""

import json
import re
import sys
import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import jsonschema
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from adapters.host import system
from hub.tasks.structured import CHECK_SECONDS, FIX_SCHEMA, bad_output
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.text import one_line

_PATIENCE = 0.2


def main() -> None:
    question = json.load(sys.stdin.buffer)
    re.search = _Patterns().search  # type: ignore[assignment]  # jsonschema has no hook for all its patterns
    try:
        if "answer" in question:
            _check_answer(question["answer"], question["schema"])
        else:
            check_form(question["schema"])
    except HubError as error:
        sys.stdout.buffer.write(to_json(error.failure).encode())


def check_form(schema: dict[str, Any]) -> None:
    try:
        _dialect_of(schema).check_schema(schema)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        _resolve_references(root, Registry().resolver_with_root(root))
    except jsonschema.SchemaError as error:
        patterns = " Patterns are Python's." if error.validator_value == "regex" else ""
        message = f"The schema is not valid at {error.json_path}: {one_line(error.message, 200)}"
        raise HubError(message, recovery=FIX_SCHEMA + patterns) from None
    except Unresolvable as error:
        raise HubError(
            f"The schema's $ref {one_line(error.ref)!r} leads nowhere.",
            recovery="Define it in the same file: aahub does not fetch other files or URLs.",
        ) from None
    except (RecursionError, TypeError, AttributeError, ValueError, OverflowError):
        raise HubError("The schema is malformed or nested too deeply.", recovery=FIX_SCHEMA) from None


def _resolve_references(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))


def _check_answer(answer: Any, schema: dict[str, Any]) -> None:
    dialect = _dialect_of(schema)
    validator = dialect(schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(answer))
    except (Unresolvable, RecursionError) as broken:
        raise HubError(
            f"The schema has a broken $ref: {one_line(str(broken))}", recovery=FIX_SCHEMA
        ) from None
    except re.error as broken:  # older dialects do not check the keys of patternProperties
        raise HubError(f"The schema has a broken pattern: {broken}.", recovery=FIX_SCHEMA) from None
    if error is not None:
        raise bad_output(f"does not fit the schema at {error.json_path}: {one_line(error.message, 300)}")


def _dialect_of(schema: dict[str, Any]) -> Any:
    """With a `version`, it also stands in for the library's own wherever a `$schema` names that."""
    usual = jsonschema.validators.validator_for(schema)
    return jsonschema.validators.extend(usual, {"uniqueItems": _unique_items}, version="aahub")  # type: ignore[no-untyped-call]


def _unique_items(validator: Any, wanted: bool, items: Any, schema: Any) -> Iterator[Exception]:
    """The library compares every pair of objects."""
    if wanted and isinstance(items, list) and len(set(map(_hashable, items))) < len(items):
        yield jsonschema.ValidationError(f"{items!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(each)) for key, each in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # 1.0 is 1, and true is not


class _Patterns:
    """Python's own search, until a pattern proves slow. Then an engine that never backtracks takes it over.

    That is pydantic's, whose `\\w` is Unicode as Python's is. It has no lookaround or backreferences.
    """

    def __init__(self) -> None:
        self._linear: dict[str, Any] = {}
        self._searching: tuple[str, float] | None = None
        system.on_cpu_time(_PATIENCE / 2, self._look)

    def search(self, pattern: str, text: str) -> bool:
        if not self._linear.get(pattern):
            compiled = re.compile(pattern)
            with suppress(TimeoutError):
                self._searching = pattern, time.process_time()
                found = compiled.search(text)
                self._searching = None
                return bool(found)
        return bool(self._linear[pattern].isinstance_python(text))

    def _look(self) -> None:
        if time.process_time() > CHECK_SECONDS:  # whoever started it was killed, or would have ended it
            sys.exit(1)
        if self._searching and time.process_time() - self._searching[1] > _PATIENCE:
            pattern, self._searching = self._searching[0], None
            if pattern not in self._linear:
                self._linear[pattern] = _compile_linear(pattern)
            if self._linear[pattern]:
                raise TimeoutError


def _compile_linear(pattern: str) -> Any:
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return None
