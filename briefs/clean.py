"""The one way in for a session's text: no control characters, no secrets, no absolute paths."""

import re
from collections.abc import Iterable

from briefs.paths import Paths
from briefs.redact import MASK, redact
from schemas.text import printable

_MOST_REMEMBERED = 500


def plain_text(text: str) -> str:
    """Every kind of line break as a newline, and nothing that hides or moves text."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = re.sub("[\x85\u2028\u2029]", "\n", text)
        text = re.sub("[\u200b\u2060\ufeff\U000e0000-\U000e007f]", "", text)
    return printable(text)


def code_span(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Cleaner:
    """Clean text before cutting it: half a secret no longer looks like one.

    `secrets` remembers what was found, so that a password which was named once is masked wherever it recurs.
    """

    def __init__(self, paths: Paths, *, keep_paths: bool = False, known_secrets: Iterable[str] = ()) -> None:
        self.paths = paths
        self.secrets: dict[str, str] = {}
        self._keep_paths = keep_paths
        self._known = list(known_secrets)

    def text(self, text: str) -> str:
        text = plain_text(text)
        for secret in self._known:
            if secret in text:
                text = text.replace(secret, MASK)
                self.secrets[secret] = "value from the environment"
        text = self.mask_known(redact(text, self.secrets))
        return (text if self._keep_paths else self.paths.scrub(text)).strip()

    def mask_known(self, text: str) -> str:
        """A plain word, such as the password "postgres", is masked only where it is named as a secret."""
        for secret, _ in zip(self.secrets, range(_MOST_REMEMBERED), strict=False):
            if secret in text and len(secret) >= 6 and not (secret.isalpha() and len(secret) < 12):
                text = text.replace(secret, MASK)
        return text

    def code(self, text: str, limit: int = 120) -> str:
        """A command or a name, to stand inside one of aahub's own sentences."""
        line = " ".join(self.text(text).split())
        return code_span(line if len(line) <= limit else line[: limit - 1] + "…")

    def path(self, path: str) -> str:
        return self.code(path if self._keep_paths else self.paths.shorten(path), 200)

    def path_list(self, paths: list[str], limit: int) -> str:
        more = f" and {len(paths) - limit} more" if len(paths) > limit else ""
        return ", ".join(map(self.path, paths[:limit])) + more
