"""Secrets out of text. A finder runs only on a text that holds one of its hints."""

from collections.abc import Callable, Iterator

from briefs.finders.names import NAME_HINTS, named_values, paired_values, told_in_words
from briefs.finders.shapes import groups, private_keys, vendor_keys
from briefs.finders.values import Span
from briefs.lexicon import word_set

MASK = "[REDACTED]"

_FINDERS: tuple[tuple[str, tuple[str, ...], Callable[[str], Iterator[Span]]], ...] = (
    ("private key", ("private key",), private_keys),
    ("JWT", ("eyj",), groups(r"(?a)(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{6,}+\.[\w-]{2,}+\.[\w.-]*[\w-]")),
    ("API key", ("",), vendor_keys),
    (
        "webhook",
        ("hooks.slack.com", "/api/webhooks/", ":aa"),
        groups(r"(?a)(?:hooks\.slack\.com/\w++/|/api/webhooks/\d++/)([\w/-]{16,}+)|\d{8,10}:(AA[\w-]{30,}+)"),
    ),
    (
        "password in a URL",
        ("://",),
        groups(r"://(?:[^\s/:\"']{0,100}+:(?!\d{1,5}[/?])([^\s\"']{1,200})@(?=[\w\[])|([\w-]{20,}+)@)"),
    ),
    (
        "auth header",
        ("authorization", "bearer ", "cookie"),
        groups(
            r"(?ai)authorization[\\\"'\]]{0,3} ?[:=,] {0,9}[\\\"']{0,2}"
            r"(?:(?:bearer|basic|token|digest|apikey|bot) ++(?!token\b|auth|header|base64\()([\w.~+/=-]{4,}+)"
            r"|(?=[a-z_.-]{0,99}+\d)([\w.~+/=-]{8,}+))"
            r"|\bbearer ++(?=[a-z_.-]{0,99}+\d)([\w.~+/=-]{12,}+)"
            r"|\bcookie[\"']?: {0,9}[\"']?([\w.-]{1,99}+=[^\s\"']++(?:(?<=;) [^\s\"']++)*+)"
        ),
    ),
    (
        "password in a command",
        ("curl", "mysql", "mariadb", "sshpass", " login ", "redis-cli", "identified by", "with password"),
        groups(
            r"\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:]{0,99}+:([^\s\"']++)"
            r"|\b(?:mysql|mariadb)[^\n]{0,200}? -p[\"']?([^\s\"']++)"
            r"|\b(?:sshpass|login)\b[^\n]{0,200}? -p ?[\"']?([^\s\"']++)"
            r"|\bredis-cli[^\n]{0,200}? -a [\"']?([^\s\"']++)"
            r"|(?i:identified by|with password) '([^'\n]{1,200}+)'"
        ),
    ),
    ("named secret", NAME_HINTS, named_values),
    ("named secret", NAME_HINTS, paired_values),
    (
        "password in words",
        (*NAME_HINTS, "pw ", "pin ", *word_set("密 口令 秘钥 金鑰 令牌 パスワード contraseña пароль senha")),
        told_in_words,
    ),
)


def redact(text: str, found: dict[str, str] | None = None) -> str:
    """`text` with each secret replaced by `MASK`. `found` collects each secret with its kind."""
    lower = text.lower()
    for kind, hints, find in _FINDERS:
        if not any(map(lower.__contains__, hints)):
            continue
        pieces, position = [], 0
        for start, end in find(text):
            if start < position or (text.startswith(MASK, start) and end - start <= len(MASK) + 1):
                continue
            pieces += [text[position:start], MASK]
            position = end
            if found is not None:
                found.setdefault(text[start:end], kind)
        text = "".join([*pieces, text[position:]]) if pieces else text
    return text
