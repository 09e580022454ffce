"""A result that must fit the user's JSON Schema."""

import json
import re
import subprocess
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adapters.host import system
from hub.config.files import read_user_file
from hub.internal import internal_command
from schemas.codec import parse_json, to_json
from schemas.errors import HubError
from schemas.task import PromptPart
from schemas.text import one_line

if TYPE_CHECKING:  # the checker imports this module at each start
    from adapters.protocol import Outcome

SCHEMA_LIMIT = 200_000
MOST_LEVELS = 150
CHECK_SECONDS = 20
_FENCED = re.compile(r"```(?:json)?[ \t]*\r?\n(.*?)```", re.DOTALL | re.IGNORECASE)
FIX_SCHEMA = "Correct the file that --schema names."


def load_schema(path: Path) -> dict[str, Any]:
    try:
        schema = parse_json(read_user_file(path, what="schema", limit=SCHEMA_LIMIT))
    except ValueError as error:
        raise HubError(f"The schema {path} is not JSON: {error}.", recovery=FIX_SCHEMA) from None
    if not isinstance(schema, dict):
        raise HubError(f"The schema {path} is not a JSON object.", recovery=FIX_SCHEMA)
    return schema


def check_schema(schema: dict[str, Any]) -> None:
    if _is_too_deep(schema):
        raise HubError(f"The schema is nested over {MOST_LEVELS} deep.", recovery=FIX_SCHEMA)
    try:
        done = subprocess.run(**_checker(schema=schema), capture_output=True, timeout=CHECK_SECONDS)
    except subprocess.TimeoutExpired:
        raise HubError(f"The schema could not be read in {CHECK_SECONDS} s.", recovery=FIX_SCHEMA) from None
    _raise_what_it_found(done)


def instruction(schema: dict[str, Any]) -> PromptPart:
    return PromptPart(
        "harness", f"Give your final answer as JSON alone, fitting this JSON Schema:\n{to_json(schema)}"
    )


async def structured_result(outcome: "Outcome", schema: dict[str, Any]) -> Any:
    import anyio

    value = _json_in(outcome.result) if outcome.structured is None else outcome.structured
    if _is_too_deep(value):
        raise bad_output(f"is nested over {MOST_LEVELS} deep.")
    options = _checker(schema=schema, answer=value)
    with anyio.move_on_after(CHECK_SECONDS):
        _raise_what_it_found(await anyio.run_process(options.pop("args"), **options, check=False))
        return value
    raise HubError(
        f"The answer could not be checked against the schema in {CHECK_SECONDS} s.",
        recovery="Simplify the schema: look for a pattern such as (a+)+, or for a $ref that anyOf repeats.",
        error_class="bad_output",
    )


def _checker(**question: Any) -> dict[str, Any]:
    command = internal_command("tasks.schema_checker")
    return {"args": command, "input": json.dumps(question).encode(), **system.own_group()}


def _raise_what_it_found(done: "subprocess.CompletedProcess[bytes]") -> None:
    if done.stdout:
        found = parse_json(done.stdout)
        raise HubError(found["message"], recovery=found["recovery"], error_class=found["class"])
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit {done.returncode}"
        raise HubError(
            f"The schema could not be applied: {one_line(reason, 200)}",
            recovery=FIX_SCHEMA,
            error_class="bad_output",
        )


def _is_too_deep(value: Any) -> bool:
    """A task that held it could be stored, and never read again."""
    level = [value]
    for _ in range(MOST_LEVELS):
        inside = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        level = list(chain.from_iterable(inside))
    return any(isinstance(each, dict | list) for each in level)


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
        raise bad_output("is not JSON.")
    return parse_json(max(spans, key=len))


def bad_output(problem: str) -> HubError:
    return HubError(
        f"The answer {problem}",
        recovery="Run it again. With `aahub run`, --retries N sends such an answer back to the agent.",
        error_class="bad_output",
    )
