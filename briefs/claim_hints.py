"""A first test for a claim of success. It runs at the end of every turn, so it imports nothing."""

_HINTS = (
    *("pass", "green", "succe", "clean", "everything", "通", "成功", "✅", "✓"),
    *("no test fail", "no failing", "no lint", "no type error"),
)


def may_claim(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS))
