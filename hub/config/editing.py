"""Changing `config.toml`: validated first, written whole or not at all, with its comments kept."""

import codecs
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, get_origin

import tomlkit

from hub.config.agent_names import agent_id
from hub.config.files import write_atomically
from hub.config.keys import Key, SettingError, canonical, dotted, folded, is_table, leaves, step
from hub.config.locks import changing
from hub.config.paths import config_file
from hub.config.secrets import without_secrets
from hub.config.settings import SIZE_LIMIT, Settings, load_settings, parse_settings, read_config, validate
from schemas.errors import HubError
from schemas.text import encoding_of, well_formed

_LOCK_SECONDS = 30
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def resolve_key(key: str | Key) -> tuple[Key, Any]:
    """A dotted key's real parts, and the type of its value."""
    names: Key = ()
    kind: Any = Settings
    for typed in _split(key) if isinstance(key, str) else key:
        if names == ("agents",):
            typed = agent_id(typed, load_settings().agents) or typed
        name, kind = step(kind, typed, names, Settings)
        names = (*names, name)
    return names, kind


def value_from_text(key: str, text: str) -> Any:
    """What a value typed on the command line means for this key. Text needs no quotes."""
    kind = resolve_key(key)[1]
    if kind is str or get_origin(kind) is Literal:
        return text
    if kind is bool:
        return _BOOLEANS.get(text.strip().lower(), text)
    with suppress(ValueError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    if get_origin(kind) is list and not text.startswith("[") and resolve_key(key)[0][-1] != "command":
        return text.replace(",", " ").split()
    return text


def set_key(key: str, value: Any) -> None:
    """Set a dotted key, or remove it with None."""
    set_keys({key: value})


def set_keys(changes: Mapping[Any, Any]) -> None:
    """Apply all the changes or none. A key is dotted text, or a tuple of its parts."""
    with changing("config", "the settings", patience=_LOCK_SECONDS):
        text, encoding = _read()
        parse_settings(well_formed(text), config_file())  # a broken file is never overwritten
        document = tomlkit.parse(text)
        for key, value in changes.items():
            names, kind = resolve_key(key)
            value = canonical(value, kind, names, Settings)
            is_group = is_table(kind) and isinstance(value, dict)
            for leaf, item in leaves(value, names) if is_group else [(names, value)]:
                _refuse_secret(leaf, item)
                _assign(document, leaf, item)
        changed = tomlkit.dumps(document)
        validate(tomllib.loads(well_formed(changed)))
        if changed != text:
            _write(changed, encoding, crlf=_uses_crlf())


def replace_config(data: bytes, *, unless_changed_from: bytes) -> None:
    """Save a whole file that was validated, unless someone else has written it meanwhile."""
    with changing("config", "the settings", patience=_LOCK_SECONDS):
        if config_bytes() != unless_changed_from:
            raise HubError(
                f"{config_file()} changed while you were editing.",
                recovery="Merge your changes into it.",
                error_class="config",
            )
        _save(data)


def config_bytes() -> bytes:
    return config_file().read_bytes() if config_file().exists() else b""


def _split(key: str) -> Key:
    if '"' in key or "'" in key:
        with suppress(ValueError, RecursionError):
            return next(leaves(tomllib.loads(f"{key} = 0")))[0]
    return tuple(key.strip().split("."))


def _refuse_secret(key: Key, value: Any) -> None:
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str) and well_formed(text) != text:
            raise SettingError(key, f"The value for `{dotted(key)}` is not valid Unicode.", "Type it again.")
        if isinstance(text, str) and without_secrets(text) != text:
            raise SettingError(
                key,
                f"The value for `{dotted(key)}` looks like a secret, and the settings are a plain file.",
                "Keep it in a variable, or with `aahub config set-secret NAME`, and give only the name here.",
            )


def _assign(table: Any, key: Key, value: Any) -> None:
    """An existing entry keeps its own spelling, place and comment."""
    for depth, name in enumerate(key, 1):
        of_agents = depth == 2 and key[0] == "agents"
        for spelled in table:
            if folded(spelled) == folded(name) or (of_agents and agent_id(spelled, ()) == name):
                name = name if name in table else spelled
        if depth == len(key):
            break
        if name not in table:
            if value is None:
                return
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[name] = tomlkit.inline_table() if inline else tomlkit.table(depth < len(key) - 1)
        table = table[name]
    if value is not None:
        table[name] = value
    elif name in table:
        del table[name]


def _read() -> tuple[str, str]:
    """The text and its encoding. Bytes that are not UTF-8, as in an old comment, are carried along."""
    if not config_file().exists():
        return "", "utf-8"
    read_config(config_file())
    data = config_bytes()
    encoding = encoding_of(data[:4])
    if encoding == "utf-8-sig" and not data.startswith(codecs.BOM_UTF8):
        encoding = "utf-8"
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return data.decode(encoding, errors).replace("\r\n", "\n"), encoding


def _uses_crlf() -> bool:
    return b"\r" in config_bytes()


def _write(text: str, encoding: str, *, crlf: bool) -> None:
    data = (text.replace("\n", "\r\n") if crlf else text).encode(encoding, "surrogateescape")
    if len(data) > SIZE_LIMIT:
        raise HubError(f"The settings would be over {SIZE_LIMIT:,} bytes.", recovery="Use a shorter value.")
    _save(data)


def _save(data: bytes) -> None:
    path = config_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for leftover in path.parent.glob(f".{path.name}.*.tmp"):  # of a writer that was killed
        leftover.unlink(missing_ok=True)
    write_atomically(path, data)
