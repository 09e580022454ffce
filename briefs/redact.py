"""Secrets out of text.

A finder is slow, so it runs only on a text that holds its hint: a pattern that all its finds have, in any
letter case. RE2 looks for every hint in one pass.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from briefs.finders.names import (
    NAMED_HINT,
    PAIRED_HINT,
    TOLD_HINT,
    named_values,
    paired_values,
    told_in_words,
)
from briefs.finders.shapes import VENDOR_HINT, groups, private_keys, vendor_keys
from briefs.finders.values import Span

MASK = "[REDACTED]"

_FINDERS: tuple[tuple[str, str, Callable[[str], Iterator[Span]]], ...] = (
    ("private key", "private key", private_keys),
    ("JWT", "eyj", groups(r"(?a)(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{6,}+\.[\w-]{2,}+\.[\w.-]*[\w-]")),
    ("API key", VENDOR_HINT, vendor_keys),
    (
        "webhook",
        "hooks.slack.com|/api/webhooks/|:aa",
        groups(r"(?a)(?:hooks\.slack\.com/\w++/|/api/webhooks/\d++/)([\w/-]{16,}+)|\d{8,10}:(AA[\w-]{30,}+)"),
    ),
    (
        "password in a URL",
        r"://[^ \n]*@",
        groups(r"://(?:[^\s/:\"']{0,100}+:(?!\d{1,5}[/?])([^\s\"']{1,200})@(?=[\w\[])|([\w-]{20,}+)@)"),
    ),
    (
        "auth header",
        "authorization|bearer |cookie",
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
        "curl|mysql|mariadb|sshpass| login |redis-cli|identified by|with password",
        groups(
            r"\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:]{0,99}+:([^\s\"']++)"
            r"|\b(?:mysql|mariadb)[^\n]{0,200}? -p[\"']?([^\s\"']++)"
            r"|\b(?:sshpass|login)\b[^\n]{0,200}? -p ?[\"']?([^\s\"']++)"
            r"|\bredis-cli[^\n]{0,200}? -a [\"']?([^\s\"']++)"
            r"|(?i:identified by|with password) '([^'\n]{1,200}+)'"
        ),
    ),
    ("named secret", NAMED_HINT, named_values),
    ("named secret", PAIRED_HINT, paired_values),
    ("password in words", TOLD_HINT, told_in_words),
)


def redact(text: str, found: dict[str, str] | None = None) -> str:
    """`text` with each secret replaced by `MASK`. `found` collects each secret with its kind."""
    for number in sorted(_hints().Match(text.encode(errors="replace")) or ()):
        kind, _, find = _FINDERS[number]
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


@cache
def _hints() -> Any:
    import re2

    hints = re2.Set.SearchSet()
    for _, hint, _ in _FINDERS:
        hints.Add(f"(?i){hint}")
    hints.Compile()
    return hints
