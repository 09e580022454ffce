"""Secrets live in the environment or the OS keyring, never in a file of ours."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from schemas.errors import HubError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "aahub"
MASK = "[REDACTED]"
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|SECRET)?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|PAT|AUTH|COOKIE|DSN)"
    r"(?:_|$)|PASSWORD$|TOKEN$",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(?:FILE|PATH|DIR|SOCK|HELPER|TYPE|MODE|ENV|NAME)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def known_secrets() -> list[str]:
    """The values of secret-looking variables, and the passwords in any variable's URL. The longest first."""
    variables = dict(os.environ)
    values = {value.strip() for name, value in variables.items() if is_secret_name(name)}
    values.update(_URL_PASSWORD.findall(" ".join(variables.values())))
    long_enough = (value for value in values | _read_from_keyring if len(value) >= _SHORTEST_SECRET)
    return sorted(long_enough, key=lambda value: (-len(value), value))


def mask_environment_secrets(text: str, known: list[str] | None = None) -> str:
    """`known` spares a caller with many texts the search of the environment."""
    for value in known_secrets() if known is None else known:
        text = text.replace(value, MASK)
    return text


def without_secrets(text: str) -> str:
    """Mask this environment's secrets, and whatever has the shape or the name of one."""
    from briefs.redact import redact

    return redact(mask_environment_secrets(text))


def data_without_secrets(value: Any, name: str = "", mask: Callable[[str], str] = without_secrets) -> Any:
    """For JSON data, where a field's `name` can be what shows that its value is a secret."""
    if isinstance(value, dict):
        return {key: data_without_secrets(item, key, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [data_without_secrets(item, name, mask) for item in value]
    if not isinstance(value, str):
        return value
    if not name or '"' in name:
        return mask(value)
    return mask(f'"{name}": "{value}"').partition('": "')[2].removesuffix('"')


_read_from_keyring: set[str] = set()


def get_secret(name: str) -> str | None:
    """The variable of this name, else what `aahub config set-secret` stored under it."""
    if value := os.environ.get(name):
        return value
    if not _marker_exists(name):
        return None
    try:
        value = _keyring(name).get_password(SERVICE, name)
    except Exception as error:  # each backend has errors of its own
        import logging  # a brief needs it for nothing else

        logging.getLogger("aahub").debug("the keyring gave no %s: %s", name, error)
        return None
    if value:
        _read_from_keyring.add(value)
    return value or None


def has_secret(name: str) -> bool:
    """Whether a secret is set, told without opening the keyring, which is slow and can prompt."""
    return bool(os.environ.get(name)) or _marker_exists(name)


def check_secret_name(name: str) -> None:
    if not _is_variable_name(name):
        raise HubError(
            "A secret's name is that of an environment variable: letters, digits and _.",
            recovery="Give the name alone, such as ANTHROPIC_API_KEY. The value is asked for next.",
        )


def require_keyring(name: str) -> None:
    """Fail before a value is asked for, where it could not be kept."""
    check_secret_name(name)
    _keyring(name)


def set_secret(name: str, value: str) -> None:
    from hub.config.paths import private_dir

    check_secret_name(name)
    if not value:
        raise HubError("The secret is empty.", recovery="Type it at the prompt, or pipe it in.")
    backend = _keyring(name)
    try:
        backend.set_password(SERVICE, name, value)
    except Exception as error:
        raise _no_keyring(f"The keyring refused the secret ({type(error).__name__}).", name) from None
    (private_dir("secret-names") / name).touch(mode=0o600)


def _is_variable_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name))


def _marker_exists(name: str) -> bool:
    """An empty file for each stored name says that the keyring is worth opening."""
    from hub.config.paths import data_dir

    return _is_variable_name(name) and (data_dir() / "secret-names" / name).exists()


def _keyring(name: str) -> "KeyringBackend":
    try:
        import keyring
    except ImportError:
        raise _no_keyring(
            "Keeping a secret needs an extra: in aahub's clone, run `uv tool install '.[keyring]'`.", name
        ) from None
    chosen = keyring.get_keyring()
    # Below priority 1 are the backends that store nothing, or store it in a plain file.
    for backend in getattr(chosen, "backends", [chosen]):
        if backend.priority >= 1:
            return cast("KeyringBackend", backend)
    raise _no_keyring("This system has no keyring, and aahub never keeps a secret in a file.", name)


def _no_keyring(message: str, name: str) -> HubError:
    return HubError(message, recovery=f"Set the environment variable {name} instead.", error_class="config")
