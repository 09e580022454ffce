"""The part of a page, file or output that a JSONPath or a regular expression picks out."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from schemas.upgrade_hook import restart_if_old

restart_if_old()
# ruff: noqa: E402

from hub.regex import compile_linear
from hub.schedules.checks.probe import check_failed, excerpt, fingerprint, stopping_at
from schemas.errors import HubError
from schemas.schedule import WatchConfig

if TYPE_CHECKING:
    from jsonpath import JSONPathEnvironment

MAX_MATCHES = 100_000
SUMMARY_LENGTH = 300


@dataclass(slots=True)
class Selection:
    """`summary` is None where the whole text was picked, since that is never stored."""

    fingerprint: str
    summary: str | None


def compile_regex(pattern: str) -> Any:
    try:
        return compile_linear(pattern)
    except ValueError as error:
        raise HubError(
            f"The regular expression is wrong: {error}.",
            recovery="Use RE2 syntax, which has no lookaround and no backreferences.",
        ) from None


@cache
def _jsonpath_environment() -> "JSONPathEnvironment":
    from jsonpath import JSONPathEnvironment
    from jsonpath.function_extensions import ExpressionType, FilterFunction

    class LinearRegex(FilterFunction):
        """The library's own `match` and `search` backtrack."""

        arg_types = (ExpressionType.VALUE, ExpressionType.VALUE)
        return_type = ExpressionType.LOGICAL

        def __init__(self, method: str) -> None:
            self.method = method

        def __call__(self, value: object, pattern: object) -> bool:
            if not isinstance(value, str) or not isinstance(pattern, str):
                return False
            try:
                return bool(getattr(compile_regex(pattern), self.method)(value))
            except (HubError, UnicodeError):  # RFC 9535: a bad pattern matches nothing
                return False

    environment = JSONPathEnvironment(strict=True)
    environment.function_extensions.update(match=LinearRegex("fullmatch"), search=LinearRegex("search"))
    return environment


def compile_jsonpath(expression: str) -> Any:
    from jsonpath import JSONPathError

    try:
        return _jsonpath_environment().compile(expression)
    except (JSONPathError, RecursionError, ValueError, OverflowError) as error:
        reason = getattr(error, "message", None) or type(error).__name__
        if not expression.startswith("$"):
            reason = "it does not start with $"
        raise HubError(
            f"The JSONPath {expression!r} is wrong: {reason}.",
            recovery="Use RFC 9535 syntax, such as '$.items[0].version'.",
        ) from None


def select(config: WatchConfig, text: str, deadline: float) -> Selection:
    """Blocks, so call it in a thread. `deadline` is on the monotonic clock. No match is a state too."""
    find = _json_values if config.compare == "jsonpath" else _regex_matches
    picked: list[str] = []
    whole = False
    too_much = check_failed("The expression matches too much.", "Narrow --select.")
    with stopping_at(deadline, too_much):
        for found in find(config.select or "", text):
            if found:
                picked.append(found[0])
                whole |= found[1]
            if len(picked) > MAX_MATCHES:
                raise too_much
    whole |= len(picked) > 1 and len("".join("".join(picked).split())) >= len("".join(text.split()))
    summary = None if whole else excerpt(", ".join(picked), SUMMARY_LENGTH) if picked else "(no match)"
    return Selection(fingerprint(*picked), summary)


def _regex_matches(pattern: str, text: str) -> Iterator[tuple[str, bool] | None]:
    """Each match, or its groups if the pattern has any. None for an empty one, which only takes time."""
    length = len(text.strip())
    for found in compile_regex(pattern).finditer(text.replace("\r\n", "\n")):
        value = " ".join(group or "" for group in found.groups()) if found.groups() else found.group(0)
        yield (value, len(value) >= length) if found.group(0) else None


def _json_values(expression: str, text: str) -> Iterator[tuple[str, bool]]:
    from jsonpath import JSONPathError

    path = compile_jsonpath(expression)
    try:
        # Keys are sorted as they are read, so that `$.*` gives its values in one order too.
        document = json.loads(
            text.removeprefix("\ufeff"),
            object_pairs_hook=lambda pairs: dict(sorted(dict(pairs).items())),
            parse_float=_number,
            parse_constant=_refuse_constant,
        )
        # The library would parse a string as JSON once more.
        for found in path.finditer(json.dumps(document) if isinstance(document, str) else document):
            yield json.dumps(found.obj, ensure_ascii=False), not found.parts
    except ValueError as error:
        where = f" (line {error.lineno}, column {error.colno})" if hasattr(error, "colno") else ""  # type: ignore[attr-defined]
        raise check_failed(f"The content is not JSON{where}.") from None
    except (RecursionError, JSONPathError):
        raise check_failed("The JSON is nested too deeply.") from None


def _number(literal: str) -> float:
    """1.0 is 1."""
    value = float(literal)
    return int(value) if value.is_integer() else value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)
