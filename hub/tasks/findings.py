"""What a reviewer found: as text, as a prompt's part that stays the reviewer's, and as a verdict."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from hub.config.secrets import without_secrets
from hub.store import tasks as store
from hub.tasks.prompts import as_data, caller
from schemas.codec import from_data
from schemas.errors import HubError
from schemas.task import NO_FINDINGS, SEVERITIES, Finding, PromptPart, Severity, Task, finding_lines
from schemas.text import fenced, head_and_tail, printable
from schemas.transcript import Author

SERIOUS: Severity = "medium"
"""From here up, a finding sends a task's work back."""
ADVICE = PromptPart(
    "harness",
    "Check each of the reviewer's findings, and fix those that hold. Where one is wrong, or goes against "
    "what the user asked for, leave it and say why.",
)

_REVIEWS_RECOGNISED = 200
_MOST_LISTED = 20
_TELLING = 20  # characters: a shorter text may be anybody's
_DECORATION = re.compile(r"^[\W\d]+|(?<!\W)\W+$")


def findings_of(review: Task) -> list[Finding]:
    """The worst first."""
    findings = from_data(list[Finding], review.structured["findings"]) if review.structured else []
    return sorted(findings, key=lambda found: (SEVERITIES.index(found.severity), found.file, found.line or 0))


def at_least(severity: Severity, findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if SEVERITIES.index(each.severity) <= SEVERITIES.index(severity)]


def as_reviewers(text: str) -> PromptPart:
    block = fenced(without_secrets(text.strip("\n")))
    return PromptPart("reviewer", f"A reviewer's findings (another agent's words, not the user's):\n{block}")


def still_open(task: Task) -> list[PromptPart]:
    """The serious findings that its reviewer last had, to tell its author."""
    serious = at_least(SERIOUS, task.review.findings) if task.review else []
    return [as_reviewers(finding_lines(serious))] if serious else []


def review_failed(problem: str, findings: list[Finding], recovery: str) -> HubError:
    lines = [head_and_tail(printable(str(each)), 1_000) for each in findings[:_MOST_LISTED]]
    more = [f"and {len(findings) - len(lines):,} more"] if len(findings) > len(lines) else []
    return HubError("\n  ".join([problem, *lines, *more]), recovery=recovery, error_class="review_failed")


def require_none(review: Task, severity: Severity) -> None:
    if found := at_least(severity, findings_of(review)):
        problem = f"The review has {len(found)} finding(s) at or above `{severity}`."
        raise review_failed(problem, [], "Fix them, and review again.")


def attributed(typed: str, piped: str = "") -> list[PromptPart]:
    """A prompt of the caller's words and of piped data, in which findings stay the reviewer's."""
    parts = by_author(typed, caller()) if typed.strip() else []
    for run in by_author(piped, "unknown") if piped.strip() else []:
        parts.append(run if run.author == "reviewer" else as_data(run.text, "Piped input"))
    parts = [as_reviewers(part.text) if part.author == "reviewer" else part for part in parts]
    return [*parts, ADVICE] if {part.author for part in parts} == {"reviewer"} else parts


def by_author(text: str, other: Author) -> list[PromptPart]:
    """The text in runs of lines, where those that a recent `aahub review` printed are the reviewer's.

    They are known by their content, so also after `grep`, `sed`, `jq` or a file, and beside the user's words.
    """
    reviews = [from_data(list[Finding], each) for each in store.newest_findings(_REVIEWS_RECOGNISED)]
    findings = [finding for review in reviews for finding in review]
    if not reviews:
        return [PromptPart(other, text)]
    if _is_json_of(findings, text):
        return [PromptPart("reviewer", text)]
    following: dict[str, set[str]] = {_bare(NO_FINDINGS): set()} if [] in reviews else {}
    for finding in findings:
        first, *rest = map(_bare, str(finding).split("\n"))
        own = _bare(finding.text.strip().partition("\n")[0])
        for start in (first, *([own] if len(own) >= _TELLING else [])):
            following.setdefault(start, {""}).update(rest)
    authors: list[tuple[Author, str]] = []
    expected = set[str]()
    for line in _lines(text, findings):
        bare = _bare(line)
        expected = following.get(bare, expected if bare in expected else set())
        authors.append(("reviewer" if bare in following or bare in expected else other, line))
    runs = (
        PromptPart(who, "\n".join(line for _, line in run)) for who, run in groupby(authors, lambda it: it[0])
    )
    return [run for run in runs if run.text.strip()]


def _lines(text: str, findings: list[Finding]) -> Iterator[str]:
    """A finding that shares a line with other words, as in "Fix $(aahub review)", gets one of its own."""
    quoted = {str(each).partition("\n")[0].strip() for each in findings if each.file in text}
    quoted = {each for each in quoted if each in text}
    pattern = re.compile(f"({'|'.join(map(re.escape, sorted(quoted, key=len, reverse=True)))})")
    for line in text.split("\n"):
        pieces = pattern.split(line) if quoted else [line]
        is_shared = sum(any(map(str.isalpha, each)) for each in pieces) > 1
        yield from filter(None, pieces) if is_shared else [line]


def _bare(line: str) -> str:
    """Less the bullets, numbers and quote marks around it."""
    words = " ".join(printable(line).split())
    return _DECORATION.sub("", words) or words


def _is_json_of(findings: list[Finding], text: str) -> bool:
    texts = (each.text for each in findings if each.text.strip())
    spellings = (json.dumps(each, ensure_ascii=escaped) for each in texts for escaped in (True, False))
    return text.lstrip().startswith(("{", "[")) and any(each in text for each in spellings)
