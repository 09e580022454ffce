"""What a command's output says by itself: a verdict, and the few lines that tell most."""

import re
from typing import Literal

from briefs.clean import plain_text
from briefs.tokens import abridged, weigh

Verdict = Literal["passed", "failed", "unknown"]

_SAYS_FAILED = (
    r"(?m)\b[1-9]\d* (?:\w+ )?(?:failed|failing|failures?)\b(?! (?!in )\w)|\([1-9]\d* errors?|result: FAILED"
    r"|^[ =✖]*+(?:Found )?[1-9]\d* (?:errors?|fail|issues)\b|^[ \t]*+(?:FAIL(?:ED)?\b|--- FAIL:|not ok)"
    r"|^# fail [1-9]|\d errors? in \d|\berror(?: TS\d+|\[E\d+\]):|BUILD FAIL|ERROR task failed"
    r"|Failed to compile|could not compile|(?:failed with exit|exited with) code:? [1-9]|^make\S*: \*\*\*"
)
_SAYS_PASSED = (
    r"(?m)\b[1-9]\d* (?:tests? )?pass(?:ed|ing)?\b|^ok\s|^(?:OK|PASS)\b|result: ok|\b0 (?:issues|errors|fail)"
    r"|All checks passed|BUILD SUCCESS|(?i:compiled successfully|built in \d|no issues found)"
)
_TELLING = (
    r"^\W{0,6}(?:FAILED|FAIL\b|not ok|ERROR \S+\.\w|(?:error|fatal)(?:\[\w+\])?:)|^(?:[●✕✗×✘]|\d+\)) "
    r"|\.\.\. (?:FAILED|FAIL)$|\S\.\w{1,5}[:(]\d+[:,]\d+\)?:? |Error(?::| \[)|Exception\b|^E |panic",
    r"\b[1-9]\d* (?:failed|failing)|\S\.\w{1,5}:\d+: |(?i:expected|received)",
    r"(?i)\berror\b|\bfail|not found|no such|cannot|denied",
)
_NOISE = r"at \S|[>✓✔] |Exit code:? |Process exited|Wall time|Chunk ID|Original token|Output:$|\W*+$"


def verdict_of(output: str) -> Verdict:
    output = plain_text(output)
    if re.search(_SAYS_FAILED, output):
        return "failed"
    return "passed" if re.search(_SAYS_PASSED, output) else "unknown"


def names_failure(line: str) -> bool:
    """A bare "FAIL" names none."""
    line = line.strip()[:300]
    return " " in line and any(re.search(pattern, line) for pattern in _TELLING)


def telling_lines(output: str, tokens: float) -> list[str]:
    """Within `tokens` and in their order: lines that name a failure and their sequels, then the last ones."""
    flat = (abridged(line, 300) for line in output[-20_000:].split("\n"))
    lines = list(dict.fromkeys(line for line in flat if not re.match(_NOISE, line)))
    surest, *others = ([n for n, line in enumerate(lines) if re.search(each, line)] for each in _TELLING)
    ending = list(reversed(range(len(lines))))
    sequels = [n + 1 for n in surest if n + 1 < len(lines)]
    kept: list[int] = []
    for number in dict.fromkeys(
        [*surest[:4], *ending[:1], *sequels[:4], *surest, *others[0], *others[1], *ending]
    ):
        if (tokens := tokens - weigh(lines[number]) - 2) < 0 and kept:
            break
        kept.append(number)
    return [lines[number] for number in sorted(kept)]
