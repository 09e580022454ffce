"""Which of the user's sentences matter most, and which of them stand or fall together."""

from collections import Counter, defaultdict
from itertools import pairwise

from briefs import wording
from briefs.budget import Offer, Rank, fill, gather
from briefs.messages import ROUTINE, Message, Passage, collect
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
_MOST_CANDIDATES = 40


def assess(messages: list[Message], history: History) -> None:
    typed = [passage for message in messages for passage in message.typed]
    _measure_novelty(typed)
    for message in messages:
        if not message.carried:
            _weigh_circumstances(message, history)
    _link_changes([passage for passage in typed if not passage.repeated])


def _measure_novelty(passages: list[Passage]) -> None:
    """How unlike the others a sentence is, which needs no knowledge of its language.

    Sentences are alike if they share most pairs of words, or a frame such as "fix the _ in _".
    """
    sentences: dict[Passage, list[str]] = {}
    seen: set[str] = set()
    for passage in reversed(passages):
        text = passage.text
        passage.repeated = len(text) >= 20 and text in seen and not passage.needs and not text.endswith(":")
        seen.add(text)
        if not passage.repeated:
            sentences[passage] = [word.rstrip("0123456789_") for word in wording.words(text)]
    spread = Counter(word for words in sentences.values() for word in set(words))
    common = {word for word, count in spread.items() if count > max(5, len(sentences) / 20)}
    frames = {
        each: tuple(word if word in common else "" for word in words) for each, words in sentences.items()
    }
    same_frame = Counter(frame for frame in frames.values() if sum(map(bool, frame)) > 1)
    pairs = Counter(pair for words in sentences.values() for pair in set(pairwise(["", *words])))
    for passage, words in sentences.items():
        shares = sorted(1 / pairs[pair] for pair in pairwise(["", *words])) or [1]
        passage.novelty = min(shares[len(shares) // 2], 1 / (same_frame[frames[passage]] or 1))


def _weigh_circumstances(message: Message, history: History) -> None:
    """What the user says on stopping the agent, or what the agent only acknowledges, is a correction."""
    if message.kind == "answer" and len(message.text) < 40:  # a choice, which needs its question
        for passage in message.typed:
            passage.kind = Kind.STATEMENT
        return
    turn = history.turn(message.turn)
    for passage in message.typed if turn.finished and turn.edited else ():
        if passage.kind == Kind.STATEMENT and wording.reports_a_fault(passage.text):
            passage.kind = Kind.REQUEST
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
    last_rule: Passage | None = None
    previous: Passage | None = None
    for passage in passages:
        message = passage.message
        # As in "Change of plan. Use tabs.", where the new rule is the second sentence.
        lead_in = previous if previous and previous.message is message and _only_retracts(previous) else None
        changes = bool(lead_in) or (passage.novelty >= ROUTINE and wording.changes_mind(passage.text))
        closeness: defaultdict[Passage, list[float]] = defaultdict(list)
        for topic in sorted(topics[passage]) if changes or passage.novelty >= ROUTINE else ():
            for earlier in by_topic[topic][-_MOST_CANDIDATES:]:
                if earlier.message is not message:
                    closeness[earlier].append(1 / spread[topic])
        overruled = _overruled(passage, changes, closeness, topics)
        if changes and last_rule and not overruled and len(topics[passage]) <= 4:  # "scratch that"
            overruled = [last_rule] if 0 < message.order - last_rule.message.order <= 2 else []
        if message.carried and message.carried.section != "User-Provided Context":
            overruled += awaited.get(message.name, [])
        for earlier in overruled:
            if earlier.message is not message and passage not in earlier.later:
                earlier.later = (*earlier.later[:2], *earlier.later[2:][-1:], passage)
        if changes and (overruled or not wording.is_request(passage.text)):
            passage.kind = max([passage.kind, Kind.PREFERENCE, *(earlier.kind for earlier in overruled)])
            passage.needs += (lead_in,) if lead_in else ()
            passage.may_lift_a_rule = bool(last_rule) and not overruled and wording.permits(passage.text)
        if passage.is_rule or overruled or (passage.kind == Kind.STATEMENT and passage.novelty >= ROUTINE):
            last_rule = passage if passage.is_rule else last_rule
            for topic in topics[passage]:
                by_topic[topic].append(passage)
        for name in message.carried.see if message.carried else ():
            awaited[name].append(passage)
        previous = passage


def _only_retracts(passage: Passage) -> bool:
    return len(passage.text) < 60 and wording.changes_mind(passage.text)


def _overruled(
    passage: Passage,
    changes: bool,
    closeness: dict[Passage, list[float]],
    topics: dict[Passage, frozenset[str]],
) -> list[Passage]:
    """`closeness` has the rarity of each word that an earlier sentence shares with this one."""
    if changes:
        scores = {each: sum(shared) * (1 + each.is_rule) for each, shared in closeness.items()}
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:3]
        close = [each for each in best if scores[each] >= scores[best[0]] * 0.6]
        return [each for each in close if each.is_rule or len(closeness[each]) > 1]
    return [
        earlier
        for earlier, shared in closeness.items()
        if earlier.is_rule and _bears_on(passage, earlier, len(shared), len(topics[earlier]), max(shared))
    ]


def _bears_on(passage: Passage, rule: Passage, shared: int, topics: int, rarity: float) -> bool:
    """Whether a sentence may change a rule without saying so, as "push it" does "Do not push."."""
    if rule.kind == Kind.RULE and wording.is_temporary(rule.text):
        return True
    if rarity < 1 / 4:
        return False
    if shared == topics or wording.rivals(rule.text, passage.text):
        return True
    if wording.adjusts(passage.text):
        return shared >= topics / 4
    return shared >= topics / 2 and (shared > 1 or passage.kind > Kind.REQUEST)


def rank(passage: Passage, history: History, recency: float) -> float:
    """`recency` is from 0 to 1. It settles ties, so that of two like rules the older goes first."""
    message = passage.message
    turn = history.turn(None if message.carried else message.turn)
    bonus = 3 * passage.novelty + recency / 2
    if passage.kind == Kind.PASTE:
        return Rank.PASTE + recency
    if passage.kind == Kind.FILLER:
        return Rank.FILLER + recency
    if passage.may_lift_a_rule:
        return Rank.RULE + 4 + recency / 2
    if passage.kind == Kind.RULE:
        return Rank.RULE + bonus
    routine = passage.novelty < ROUTINE
    one_of_several = bool(turn.edited) and passage.novelty < 2 * ROUTINE
    if passage.kind == Kind.PREFERENCE and not (routine or one_of_several):
        return Rank.PREFERENCE + bonus - wording.is_request(passage.text)
    if routine or (passage.kind == Kind.REQUEST and (turn.finished or message.carried)):
        return Rank.DONE_REQUEST + bonus + 4 * passage.is_rule
    if passage.kind == Kind.STATEMENT and message.typed_length < 160 and not passage.text.endswith("?"):
        return Rank.REMARK + bonus / 2  # most rules look like this, and have no telling word
    return Rank.STATEMENT + bonus + (not turn.edited)


def offer_of(passage: Passage, section: Section, worth: float) -> Offer:
    message = passage.message
    item = BriefItem(
        section=section, provenance="user_facts", text=passage.text, turn=message.turn, origin=message.origin
    )
    is_rule = section == "Constraints And Preferences"
    return Offer(item, worth, order=message.order, passage=passage, is_rule=is_rule)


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
            offers[passage] = offer_of(passage, section, worth)
    for passage, offer in offers.items():
        offer.needs = [offers[other] for other in (*passage.needs, *passage.later) if other in offers]
        offer.item.see = list(dict.fromkeys(filter(None, (later.message.name for later in passage.later))))
    for offer in offers.values():
        for needed in offer.needs if offer.item.section == "Constraints And Preferences" else ():
            needed.item.section, needed.is_rule = (
                offer.item.section,
                needed.is_rule or needed.order != offer.order,
            )
    return offers


def select_rules(transcript: Transcript, budget: int) -> list[BriefItem]:
    """The user's words within `budget` tokens, oldest first and not redacted: all of them if they fit,
    and otherwise the rules before the rest. `render_item` gives each as Markdown.
    """
    return gather(fill(_offers(transcript), budget), by_section=False)


def standing_rules(transcript: Transcript, budget: int) -> list[BriefItem]:
    """Like `select_rules`, but with none of the user's requests: for an agent that has a job of its own."""
    binding = [offer for offer in _offers(transcript) if offer.is_rule or offer.rank >= Rank.REMARK]
    return gather(fill(binding, budget), by_section=False)


def _offers(transcript: Transcript) -> list[Offer]:
    history = read_history(transcript.entries)
    messages = collect(history).messages
    assess(messages, history)
    return list(offer_passages(messages, history).values())
