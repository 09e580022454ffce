"""The best sessions for some terms, each with its best passage.

Sessions are taken tier by tier, until there are enough. Within a tier, BM25 picks the candidates and their
text decides among them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from hub.config.secrets import mask_environment_secrets
from hub.sessions.index.bundles import AUTHOR_BITS, AUTHORS, SESSION_SHIFT, Passage, passage_at, rowids_of
from hub.sessions.index.database import SHELVES
from hub.sessions.index.snippets import Place, densest, places_in, stands_as_typed
from hub.sessions.index.updating import Scope
from hub.sessions.index.words import Term
from schemas.codec import to_json
from schemas.transcript import Author

_NEAR = 400  # characters: a few sentences
_SHORT = 2_000  # a longer passage is mostly a paste, and holds any words by chance
_SPARE_CANDIDATES = 20
_PASSAGES_PER_SESSION = 3


@dataclass(slots=True)
class Match:
    """The text of `passage` is on one line."""

    session: int
    passage: Passage
    places: list[Place]


class Ranking:
    def __init__(self, scope: Scope, terms: Sequence[Term], author: Author | None) -> None:
        self._index, self._terms, self._sessions = scope.index, terms, scope.sessions
        self._left = set(scope.sessions)
        self._by_author = f"AND +rowid & {2**AUTHOR_BITS - 1} = {AUTHORS.index(author)}" if author else ""
        self._holding = cache(self._sessions_holding)

    def best(self, limit: int) -> list[Match]:
        tiers = (
            partial(self._together, "asked"),
            partial(self._together, "said"),
            partial(self._scattered, ["asked"]),
            partial(self._together, "work"),
            partial(self._scattered, SHELVES),
        )
        matches: list[Match] = []
        for tier in tiers:
            if self._left and (room := limit - len(matches)):
                for match in tier(room):
                    if match.session in self._left and len(matches) < limit:
                        self._left.remove(match.session)
                        matches.append(match)
        return matches

    def _together(self, shelf: str, room: int) -> list[Match]:
        """Passages that hold every term."""
        rows = self._index.execute(
            f"SELECT rowid, bm25({shelf}) AS cost FROM {shelf}(?) WHERE rowid >> {SESSION_SHIFT} IN"
            f" (SELECT value FROM json_each(?)) {self._by_author}"
            f" ORDER BY cost, rowid >> {SESSION_SHIFT} DESC",
            (" AND ".join(term.expression for term in self._terms), to_json(list(self._left))),
        )
        costs: dict[int, float] = {}
        taken = Counter[int]()
        for rowid, cost in rows:
            taken[session := rowid >> SESSION_SHIFT] += 1
            if len(taken) > room + _SPARE_CANDIDATES:
                break
            if taken[session] <= _PASSAGES_PER_SESSION:
                costs[rowid] = cost
        rows.close()
        ranked = zip(self._matches(list(costs)), costs.values(), strict=True)
        return [match for match, _ in sorted(ranked, key=lambda pair: self._merit(*pair), reverse=True)]

    def _merit(self, match: Match, cost: float) -> tuple[object, ...]:
        text, summary = match.passage.text.lower(), self._sessions[match.session]
        typed = [term.typed for term in self._terms]
        return (
            len(densest(match.places, _NEAR)),
            len(text) <= _SHORT,
            sum(stands_as_typed(words, text) for words in typed),
            stands_as_typed(" ".join(typed), text),
            not summary.is_subagent,
            -cost,
            summary.updated_at,
        )

    def _scattered(self, shelves: Sequence[str], room: int) -> list[Match]:
        """Sessions that hold every term somewhere. The more of them the user said, the better."""
        if len(self._terms) == 1:
            return []
        sessions = set(self._left)
        for term in self._terms:
            if sessions:
                sessions &= set().union(*(self._holding(shelf, term) for shelf in shelves))

        def merit(session: int) -> tuple[object, ...]:
            said = [
                sum(session in self._holding(shelf, term) for term in self._terms) for shelf in shelves[:2]
            ]
            return *said, not self._sessions[session].is_subagent, self._sessions[session].updated_at

        best = sorted(sessions, key=merit, reverse=True)[:room]
        return self._matches(
            [Counter(self._rowids(session, shelves)).most_common(1)[0][0] for session in best]
        )

    def _sessions_holding(self, shelf: str, term: Term) -> set[int]:
        query = f"SELECT DISTINCT rowid >> {SESSION_SHIFT} FROM {shelf}(?) WHERE 1 {self._by_author}"
        return {session for (session,) in self._index.execute(query, [term.expression])}

    def _rowids(self, session: int, shelves: Sequence[str]) -> Iterator[int]:
        """A session's passages, once for each term in them."""
        for shelf in shelves:
            query = f"SELECT rowid FROM {shelf}(?) WHERE rowid BETWEEN ? AND ? {self._by_author}"
            for term in self._terms:
                if session in self._holding(shelf, term):
                    yield from (
                        row[0] for row in self._index.execute(query, (term.expression, *rowids_of(session)))
                    )

    def _matches(self, rowids: list[int]) -> list[Match]:
        passages = [passage_at(self._index, rowid) for rowid in rowids]
        texts = [" ".join(mask_environment_secrets(passage.text).split()) for passage in passages]
        places = places_in(texts, self._terms) if texts else []
        return [
            Match(rowid >> SESSION_SHIFT, passage._replace(text=text), found)
            for rowid, passage, text, found in zip(rowids, passages, texts, places, strict=True)
        ]
