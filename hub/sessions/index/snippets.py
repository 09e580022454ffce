"""Where the terms stand in a passage, and the line of it that shows the most of them."""

import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from hub.sessions.index.database import TOKENIZER
from hub.sessions.index.words import GAP, Term, spaced, without_humps

SNIPPET_LENGTH = 200
_LEAD = 40
_MOST_PLACES = 500


class Place(NamedTuple):
    start: int
    end: int
    term: int


def places_in(texts: Sequence[str], terms: Sequence[Term]) -> list[list[Place]]:
    """FTS5 is asked, since only it knows which forms of a word it takes for the same."""
    places: list[set[Place]] = [set() for _ in texts]
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(
            f"CREATE VIRTUAL TABLE texts USING fts5(text, number UNINDEXED, tokenize='{TOKENIZER}')"
        )
        for number, text in enumerate(map(spaced, texts)):
            forms = {text, without_humps(text)}
            scratch.executemany("INSERT INTO texts VALUES (?, ?)", [(form, number) for form in forms])
        query = "SELECT number, highlight(texts, 0, char(2), char(2)) FROM texts(?)"
        for position, term in enumerate(terms):
            for number, marked in scratch.execute(query, [term.expression]):
                pieces, end = marked.replace(GAP, "").split("\x02", 2 * _MOST_PLACES), 0
                for before, word in zip(pieces[::2], pieces[1::2], strict=False):
                    start = end + len(before)
                    places[number].add(Place(start, end := start + len(word), position))
    return [sorted(each) for each in places]


def densest(places: Sequence[Place], width: int) -> Sequence[Place]:
    """The shortest run of places, within `width` characters, that has the most different terms."""
    best, span = (0, 0), slice(0)
    counts, left = Counter[int](), 0
    for right, place in enumerate(places):
        counts[place.term] += 1
        while left < right and (counts[places[left].term] > 1 or place.end - places[left].start > width):
            counts -= Counter([places[left].term])
            left += 1
        if (merit := (len(counts), places[left].start - place.end)) > best:
            best, span = merit, slice(left, right + 1)
    return places[span]


def snippet_of(text: str, places: Sequence[Place]) -> tuple[str, list[tuple[int, int]]]:
    """With the start and end of each match in it. `text` is on one line."""
    shown = densest(places, SNIPPET_LENGTH - _LEAD)
    anchor = shown[0].start if shown else 0
    start = max(0, min(anchor - _LEAD, len(text) - SNIPPET_LENGTH))
    if start and (space := text.find(" ", start - 1, min(anchor, start + 20))) >= 0:
        start = space + 1
    end = start + SNIPPET_LENGTH
    if end < len(text) and (space := text.rfind(" ", max(end - 20, shown[-1].end if shown else 0), end)) > 0:
        end = space
    marks: list[tuple[int, int]] = []
    shift = bool(start) - start
    for place in places:
        if start <= place.start < end and not (marks and place.start + shift < marks[-1][1]):
            marks.append((place.start + shift, min(place.end, end) + shift))
    return "…" * bool(start) + text[start:end] + "…" * (end < len(text)), marks


def stands_as_typed(words: str, text: str) -> bool:
    """In this very form, letter case aside. `text` is in lower case."""
    return bool(re.search(rf"{re.escape(words.lower())}(?![a-z])", text))
