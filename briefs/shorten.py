"""A text within a size: whole, or less one or two runs of whole paragraphs, list items or lines of output."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from briefs.passages import paragraphs, sentences
from briefs.tokens import weigh

GAP = "[…]"
LONG_PARAGRAPH = 250
"""Tokens. Only a longer paragraph is ever cut inside, between sentences, and only if it cannot fit."""
_GAP_COST = 5
_NEAR = 100  # tokens from an end, over which its advantage halves
_WEIGHED = 500  # lines at each end of a vast text or paste; those between them stay or go as one


class _Part(NamedTuple):
    start: int
    end: int
    cost: float
    worth: float


def quoted_size(text: str) -> float:
    return weigh(text) + 1.25 * text.count("\n") + 1.75


@dataclass(frozen=True, slots=True)
class Emphasis:
    """How much the start and the end of a text count beside its middle, and each span by its offsets."""

    start: float = 1
    end: float = 1
    of_span: Callable[[int, int], float] = lambda start, end: 1


def shorten(text: str, tokens: float, emphasis: Emphasis) -> str:
    """Empty if no paragraph fits."""
    if len(text) <= tokens * 4 and quoted_size(text) <= tokens:
        return text
    parts = list(_parts(text, tokens, emphasis))
    kept = max(_choices(parts, tokens - _GAP_COST), key=lambda choice: sum(part.worth for part in choice))
    pieces: list[str] = []
    for is_kept, group in groupby(parts, set(kept).__contains__):
        run = list(group) if is_kept else []
        while run and run[-1] != parts[-1] and (pieces or run[1:]) and _is_heading(text, run[-1]):
            run.pop()  # what it announces is gone
        pieces.append(text[run[0].start : run[-1].end] if run else GAP)
    short = re.sub(rf"(?:{re.escape(GAP)}\s*)+{re.escape(GAP)}", GAP, "\n".join(pieces))
    return "" if short == GAP else short


def _is_heading(text: str, part: _Part) -> bool:
    return bool(re.fullmatch(r"#+ .*|\*\*[^*]*\*\*|.{0,80}[:：]\**", text[part.start : part.end].strip()))


def _parts(text: str, tokens: float, emphasis: Emphasis) -> Iterator[_Part]:
    spans: list[tuple[int, int]] = []
    for _, group in groupby(paragraphs(text), lambda block: block.pasted):
        run = list(group)
        middle = run[_WEIGHED:-_WEIGHED]
        for start, end, _ in run[:_WEIGHED] + run[_WEIGHED + len(middle) :]:
            is_too_long = weigh(text[start:end]) > max(tokens, LONG_PARAGRAPH)
            spans += [span[:2] for span in sentences(text, start, end)] if is_too_long else [(start, end)]
        spans += [(middle[0].start, middle[-1].end)] if middle else []
    spans.sort()
    after = [0, *(end for _, end in spans)]
    costs = [quoted_size(text[start:end]) - 1.75 for start, (_, end) in zip(after, spans, strict=False)]
    total = sum(costs)
    for (start, end), cost, upto in zip(spans, costs, accumulate(costs), strict=True):
        place = emphasis.start / (1 + (upto - cost) / _NEAR) + emphasis.end / (1 + (total - upto) / _NEAR)
        yield _Part(start, end, cost, cost * (1 + place) * emphasis.of_span(start, end))


def _choices(parts: list[_Part], room: float) -> Iterator[list[_Part]]:
    """With one gap; then with two, around the best part that the one would take, such as a log's error."""
    yield _within(parts, room)
    gap = range(*_cheapest_run(parts, _cost(parts) - room))
    best = max(gap, key=lambda index: parts[index].worth / (parts[index].cost or 1), default=None)
    if best is not None and (room := room - parts[best].cost - _GAP_COST) >= 0:
        for share in (0.2, 0.5, 0.8):
            before = _within(parts[:best], room * share)
            yield [*before, parts[best], *_within(parts[best + 1 :], room - _cost(before))]


def _cost(parts: list[_Part]) -> float:
    return sum(part.cost for part in parts)


def _within(parts: list[_Part], room: float) -> list[_Part]:
    first, last = _cheapest_run(parts, _cost(parts) - room) if _cost(parts) > room else (0, 0)
    return parts[:first] + parts[last:]


def _cheapest_run(parts: list[_Part], size: float) -> tuple[int, int]:
    """The bounds of the run of at least this size that is worth least; everything, if none is so large."""
    best, least = (0, len(parts)), float("inf")
    first, cost, worth = 0, 0.0, 0.0
    for last, part in enumerate(parts, 1):
        cost, worth = cost + part.cost, worth + part.worth
        while first < last - 1 and cost - parts[first].cost >= size:
            cost, worth, first = cost - parts[first].cost, worth - parts[first].worth, first + 1
        if cost >= size and worth < least:
            best, least = (first, last), worth
    return best
