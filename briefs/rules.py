"""Which of the user's sentences matter most, and which of them stand or fall together."""

from collections import Counter, defaultdict
from itertools import pairwise

from briefs import wording
from briefs.budget import Offer, Rank, fill, gather
from briefs.messages import Message, Passage, collect
from briefs.turns import History, read_history
from briefs.wording import Kind
from schemas.brief import BriefItem, Section
from schemas.transcript import Transcript

_ACKNOWLEDGEMENTS = (
    "understood",
    "noted",
    "got it",
    "will do",
    "i'll keep",
    "i won't",
    "from now on",
    "明白",
    "了解",
    "记住",
    "記住",
)
_ROUTINE = 0.12
"""Below this novelty a sentence is one of many alike, which standing rules are not."""
_MOST_CANDIDATES = 40


def assess(messages: list[Message], history: History) -> None:
    typed = [passage for message in messages for passage in message.typed]
    _measure_novelty(typed)
    for message in messages:
        if not message.carried:
            _weigh_circumstances(message, history)
    _link_changes([passage for passage in typed if not passage.repeated])


def _measure_novelty(passages: list[Passage]) -> None:
    """How unlike the others a sentence is. This needs no knowledge of its language."""
    shapes = []
    seen: set[str] = set()
    for passage in reversed(passages):
        text = passage.text
        passage.repeated = len(text) >= 20 and text in seen and not passage.needs and not text.endswith(":")
        seen.add(text)
        if not passage.repeated:
            stems = [word.rstrip("0123456789_") for word in wording.words(text)]
            shapes.append((passage, set(map(hash, pairwise(["", *stems])))))
    counts = Counter(pair for _, pairs in shapes for pair in pairs)
    for passage, pairs in shapes:
        shares = sorted(1 / counts[pair] for pair in pairs)
        passage.novelty = shares[len(shares) // 2] if shares else 0


def _weigh_circumstances(message: Message, history: History) -> None:
    """What the user says on stopping the agent, or what the agent only acknowledges, is a correction."""
    turn = history.turn(message.turn)
    acknowledged = not turn.calls and any(words in turn.reply[:80].lower() for words in _ACKNOWLEDGEMENTS)
    corrects = message.kind == "feedback" or message.rejected is not None
    if (acknowledged or corrects) and len(message.typed) <= 3:
        for passage in message.typed:
            passage.kind = max(
                passage.kind,
                Kind.PREFERENCE if passage.kind > Kind.REQUEST or acknowledged else Kind.STATEMENT,
            )


def _link_changes(passages: list[Passage]) -> None:
    """Tie each rule to the later sentences that may change it."""
    topics = {passage: wording.topics(passage.text) for passage in passages}
    spread = Counter(topic for found in topics.values() for topic in found)
    by_topic: defaultdict[str, list[Passage]] = defaultdict(list)
    awaited: defaultdict[str, list[Passage]] = defaultdict(list)
    recent: list[Passage] = []
    for passage in passages:
        message = passage.message
        changes = wording.changes_mind(passage.text) or any(map(_only_retracts, _before(passage)))
        shared: Counter[Passage] = Counter()
        for topic in sorted(topics[passage]):
            if changes or spread[topic] <= 4:
                shared.update(
                    earlier
                    for earlier in by_topic[topic][-_MOST_CANDIDATES:]
                    if earlier.message is not message
                )
        overruled = _overruled(passage, changes, shared, topics, spread)
        if changes and not overruled and len(topics[passage]) <= 4:  # "scratch that"
            overruled = [
                each for each in recent[-3:] if each.is_rule and 0 < message.order - each.message.order <= 2
            ][-1:]
        for earlier in overruled + (
            awaited.get(message.name, []) if message.carried and passage.is_rule else []
        ):
            if earlier.message is not message and passage not in earlier.later:
                earlier.later = (*earlier.later[-3:], passage)
        if changes and passage.novelty >= _ROUTINE and (overruled or not wording.is_request(passage.text)):
            strongest = max((earlier.kind for earlier in overruled), default=Kind.PREFERENCE)
            passage.kind = max(passage.kind, strongest, Kind.PREFERENCE)
            passage.needs += tuple(filter(_only_retracts, _before(passage)))
        if passage.kind >= Kind.STATEMENT:
            recent.append(passage)
            for topic in topics[passage]:
                by_topic[topic].append(passage)
        for name in message.carried.see if message.carried else ():
            awaited[name].append(passage)


def _before(passage: Passage) -> list[Passage]:
    return [
        each
        for each in passage.message.passages[:4]
        if 0 <= passage.start - each.end <= 2 and each is not passage
    ]


def _only_retracts(passage: Passage) -> bool:
    """As in "Change of plan." or "Forget what I said about tabs.": the new rule is the next sentence."""
    return passage.kind != Kind.PASTE and len(passage.text) < 60 and wording.changes_mind(passage.text)


def _overruled(
    passage: Passage,
    changes: bool,
    shared: Counter[Passage],
    topics: dict[Passage, frozenset[str]],
    spread: Counter[str],
) -> list[Passage]:
    def closeness(earlier: Passage) -> float:
        return sum(sorted(1 / spread[topic] for topic in topics[earlier] & topics[passage])) * (
            2 if earlier.is_rule else 1
        )

    if changes:
        ranked = sorted(shared, key=closeness, reverse=True)[:2]
        return [
            each
            for each in ranked
            if closeness(each) >= closeness(ranked[0]) * 0.75 and (each.is_rule or shared[each] > 1)
        ]
    return [
        earlier
        for earlier, count in shared.items()
        if earlier.is_rule and count >= max(len(topics[earlier]) / 2, 1 if passage.kind > Kind.REQUEST else 2)
    ]


def rank(passage: Passage, history: History, recency: float) -> float:
    """`recency` is from 0 to 1. It settles ties, so that of two like rules the older goes first."""
    message = passage.message
    turn = history.turn(None if message.carried else message.turn)
    bonus = 3 * passage.novelty + recency / 2
    if passage.kind == Kind.PASTE:
        return Rank.PASTE + recency
    if passage.kind == Kind.FILLER:
        return Rank.FILLER + recency
    if passage.kind == Kind.RULE:
        return Rank.RULE + bonus
    routine = passage.novelty < _ROUTINE
    if passage.kind == Kind.PREFERENCE and not routine:
        return Rank.PREFERENCE + bonus - wording.is_request(passage.text)
    if routine or (passage.kind == Kind.REQUEST and (turn.finished or message.carried)):
        return Rank.DONE_REQUEST + bonus + passage.is_rule
    return Rank.STATEMENT + bonus + (not turn.edited)


def offer_passages(messages: list[Message], history: History) -> dict[Passage, Offer]:
    """One offer a passage, as a rule or as context."""
    offers: dict[Passage, Offer] = {}
    for position, message in enumerate(messages):
        for passage in message.passages:
            if passage.repeated:
                continue
            worth = rank(passage, history, position / len(messages))
            is_rule = worth >= Rank.PREFERENCE - 1
            section: Section = "Constraints And Preferences" if is_rule else "User-Provided Context"
            item = BriefItem(
                section=section,
                provenance="user_facts",
                text=passage.text,
                turn=message.turn,
                origin=message.origin,
            )
            offers[passage] = Offer(item, worth, order=message.order, passage=passage, is_rule=is_rule)
    for passage, offer in offers.items():
        offer.needs = [offers[other] for other in (*passage.needs, *passage.later) if other in offers]
        offer.item.see = list(dict.fromkeys(filter(None, (later.message.name for later in passage.later))))
    for offer in offers.values():
        for needed in offer.needs if offer.item.section == "Constraints And Preferences" else ():
            needed.item.section = offer.item.section
    return offers


def select_rules(transcript: Transcript, budget: int) -> list[BriefItem]:
    """The user's words within `budget` tokens, oldest first and not redacted: all of them if they fit,
    and otherwise the rules before the rest. `render_item` gives each as Markdown.
    """
    history = read_history(transcript.entries)
    messages = collect(history).messages
    assess(messages, history)
    offers = list(offer_passages(messages, history).values())
    return gather(fill(offers, budget), by_section=False)
