"""A result that must fit the user's JSON Schema."""

import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from adapters.protocol import Outcome
from hub.config.files import read_user_file
from schemas.codec import parse_json, to_json
from schemas.errors import HubError
from schemas.task import PromptPart
from schemas.text import one_line

SCHEMA_LIMIT = 200_000
_FENCED = re.compile(r"```(?:json)?[ \t]*\r?\n(.*?)```", re.DOTALL | re.IGNORECASE)
_FIX_SCHEMA = "Correct the file that --schema names."


def load_schema(path: Path) -> dict[str, Any]:
    try:
        schema = parse_json(read_user_file(path, what="schema", limit=SCHEMA_LIMIT))
    except ValueError as error:
        raise HubError(f"The schema {path} is not JSON: {error}.", recovery=_FIX_SCHEMA) from None
    if not isinstance(schema, dict):
        raise HubError(f"The schema {path} is not a JSON object.", recovery=_FIX_SCHEMA)
    return schema


def check_schema(schema: dict[str, Any]) -> None:
    import jsonschema
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        _resolve_references(root, Registry().resolver_with_root(root))
    except jsonschema.SchemaError as error:
        patterns = " Patterns are Python's." if error.validator_value == "regex" else ""
        message = f"The schema is not valid at {error.json_path}: {one_line(error.message, 200)}"
        raise HubError(message, recovery=_FIX_SCHEMA + patterns) from None
    except Unresolvable as error:
        raise HubError(
            f"The schema's $ref {one_line(error.ref)!r} leads nowhere.",
            recovery="Define it in the same file: aahub does not fetch other files or URLs.",
        ) from None
    except (RecursionError, TypeError, AttributeError, ValueError):
        raise HubError("The schema is malformed or nested too deeply.", recovery=_FIX_SCHEMA) from None


def _resolve_references(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))


def instruction(schema: dict[str, Any]) -> PromptPart:
    return PromptPart(
        "harness", f"Give your final answer as JSON alone, fitting this JSON Schema:\n{to_json(schema)}"
    )


def structured_result(outcome: Outcome, schema: dict[str, Any]) -> Any:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    value = _json_in(outcome.result) if outcome.structured is None else outcome.structured
    kind = jsonschema.validators.validator_for(schema)
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError) as broken:
        raise HubError(
            f"The schema has a broken $ref: {one_line(str(broken))}", recovery=_FIX_SCHEMA
        ) from None
    if error is not None:
        raise _bad_output(f"does not fit the schema at {error.json_path}: {one_line(error.message, 300)}")
    return value


def _json_in(text: str) -> Any:
    """Models wrap JSON in a fence or in a sentence."""
    for candidate in (text, *reversed(_FENCED.findall(text))):
        with suppress(ValueError):
            return parse_json(candidate)
    spans = []
    for start in islice(re.finditer(r"[{\[]", text), 20):
        with suppress(ValueError, RecursionError):
            spans.append(text[start.start() : json.JSONDecoder().raw_decode(text, start.start())[1]])
    if not spans:
        raise _bad_output("is not JSON.")
    return parse_json(max(spans, key=len))


def _bad_output(problem: str) -> HubError:
    return HubError(
        f"The answer {problem}",
        recovery="Run it again. With `aahub run`, --retries N sends such an answer back to the agent.",
        error_class="bad_output",
    )
