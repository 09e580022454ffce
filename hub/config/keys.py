"""The keys of the settings as people type them: in any letter case, with - for _, or mistyped."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from hub.config.paths import config_file
from schemas.errors import HubError
from schemas.text import one_line

Key = tuple[str, ...]

_EXAMPLES = {
    "model": 'PROVIDER:NAME, such as "ollama:qwen3"',
    "base_url": "a URL that starts with http:// or https://",
    "url": "a URL that starts with http:// or https://",
    "path": "the path of a program",
    "home": "the path of a folder",
    **dict.fromkeys(("api_key_env", "token_env", "pass_env"), "the name of a variable, never its value"),
}


class SettingError(HubError):
    def __init__(self, key: Key, message: str, recovery: str = "") -> None:
        super().__init__(message, recovery=recovery or "See `aahub config show`.", error_class="config")
        self.key = key
        self.hint = recovery

    @classmethod
    def from_validation(cls, error: ValidationError) -> "SettingError":
        """The value is never repeated: it may be a secret that was pasted into the wrong place."""
        first = error.errors()[0]
        key = tuple(part for part in first["loc"] if isinstance(part, str) and part != "[key]")
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "string_pattern_mismatch":
            problem = f"it should be {_EXAMPLES.get(key[-1], 'a name of letters, digits, - and _')}"
        elif first["type"] in ("model_type", "dict_type"):
            problem = f"it should be a table, [{dotted(key)}]"
        return cls(key, f"`{dotted(key)}` is not valid: {problem.replace('Input should', 'it should')}.")

    def in_file(self, path: Path, text: str) -> HubError:
        line = _line_of(self.key, text)
        return HubError(
            f"{path}{f', line {line}' if line else ''}: {self.failure.message}",
            recovery=f"{self.hint} {how_to_fix(path)}".strip(),
            error_class="config",
        )


def how_to_fix(path: Path) -> str:
    return "Fix it with `aahub config edit`." if path == config_file() else "Nothing was changed."


def dotted(key: Sequence[str]) -> str:
    return one_line(".".join(key), 120)


def folded(name: str) -> str:
    return name.strip().lower().replace("-", "").replace("_", "")


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(word[:100].lower(), list(choices), 1, cutoff)), None)


def bare_type(kind: Any) -> Any:
    """An annotation without its constraints and its `| None`."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = get_args(kind)[0]
    return kind


def is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def is_table(kind: Any) -> bool:
    return is_section(kind) or get_origin(kind) is dict


def step(kind: Any, name: str, parents: Key, root: Any) -> tuple[str, Any]:
    """The real name and the type of what `name` means inside a table of this type."""
    if get_origin(kind) is dict:
        return name, bare_type(get_args(kind)[1])
    if not is_section(kind):
        raise SettingError(parents, f"`{dotted(parents)}` is a single value, with no `{one_line(name)}`.")
    for known, field in kind.model_fields.items():
        if folded(known) == folded(name):
            return known, bare_type(field.annotation)
    key = (*parents, name)
    raise SettingError(key, f"There is no setting `{dotted(key)}`.", _suggestion(kind, key, root))


def canonical(value: Any, kind: Any, key: Key = (), root: Any = None) -> Any:
    """`value` with its keys and fixed words spelled as the model spells them."""
    if isinstance(value, str) and get_origin(kind) is Literal:
        return next((word for word in get_args(kind) if folded(word) == folded(value)), value)
    if not (isinstance(value, dict) and is_table(kind)):
        return value
    table = {}
    for typed, item in value.items():
        name, item_kind = step(kind, typed, key, root or kind)
        if name in table:
            raise SettingError((*key, typed), f"`{dotted((*key, name))}` is set twice.", "Remove one.")
        table[name] = canonical(item, item_kind, (*key, name), root or kind)
    return table


def leaves(data: dict[str, Any], parents: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in data.items():
        if isinstance(value, dict):
            yield from leaves(value, (*parents, name))
        else:
            yield (*parents, name), value


def nested(items: Iterable[tuple[Key, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in items:
        table = data
        for name in key[:-1]:
            table = table.setdefault(name, {})
        table[key[-1]] = value
    return data


def _all_keys(kind: Any, parents: Key = ()) -> Iterator[Key]:
    if get_origin(kind) is dict:
        yield from _all_keys(bare_type(get_args(kind)[1]), (*parents, "NAME"))
    elif is_section(kind):
        for name, field in kind.model_fields.items():
            yield (*parents, name)
            yield from _all_keys(bare_type(field.annotation), (*parents, name))


def _suggestion(section: Any, key: Key, root: Any) -> str:
    elsewhere = {other[-1]: other for other in sorted(_all_keys(root), key=len, reverse=True)}
    if exact := elsewhere.get(key[-1].lower()):
        place = " It belongs above the first [table]." if len(exact) == 1 else ""
        return f"Did you mean `{dotted(exact)}`?{place}"
    if near := nearest(key[-1], section.model_fields):
        secret = " A key itself never goes in this file." if near.endswith("_env") else ""
        return f"Did you mean `{dotted((*key[:-1], near))}`?{secret}"
    if near := nearest(key[-1], elsewhere, 0.75):
        return f"Did you mean `{dotted(elsewhere[near])}`?"
    return f"The settings here are: {', '.join(section.model_fields)}."


def _line_of(key: Key, text: str) -> int | None:
    """The parser keeps no positions: this is the last line with the name before which it is not yet set."""
    import tomllib

    lines = text.split("\n")
    naming = [index for index, line in enumerate(lines) if key and folded(key[-1]) in folded(line)]
    found = None
    for index in [index for index in naming if not lines[index].lstrip().startswith("#")][:40]:
        with suppress(tomllib.TOMLDecodeError):  # inside a value of several lines
            if _holds(tomllib.loads("\n".join(lines[:index])), key):
                break
            found = index + 1
    return found


def _holds(data: Any, key: Key) -> bool:
    if not key:
        return True
    if not isinstance(data, dict):
        return False
    # `startswith`, as an agent's table may go by its short name.
    return any(
        _holds(value, key[1:])
        for name, value in data.items()
        if folded(name) == folded(key[0]) or (isinstance(value, dict) and key[0].startswith(f"{name}-"))
    )
