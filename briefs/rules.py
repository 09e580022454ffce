"""The user's standing rules, and the later words that may change them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from briefs import word_cues
from briefs.budget import Offer, Why, fill, gather
from briefs.messages import ROUTINE, Message, Passage, collect
from briefs.shorten import Emphasis
from briefs.turns import History, read_history
from briefs.word_cues import Kind
from schemas.brief import BriefItem, Section
from schemas.transcript import Transcript

LONG_MESSAGE = 1_200
_SHORT_MESSAGE = 160
_ACKNOWLEDGES = ("understood", "noted", "got it", "will do", "i'll keep", "i won't", "明白", "记住", "記住")
_MOST_CANDIDATES = 40
_Closeness = dict[Passage, list[float]]  # the rarity of each word that an earlier sentence shares


def assess(messages: list[Message], history: History) -> None:
    _measure_novelty([passage for message in messages for passage in message.typed])
    for message in messages:
        if not message.carried:
            _weigh_circumstances(message, history)
    _link_changes(messages)


def _measure_novelty(passages: list[Passage]) -> None:
    """How unlike the others a sentence is, which needs no knowledge of its language.

    Sentences are alike if they share most pairs of words, or a frame such as "fix the _ in _".
    """
    sentences: dict[Passage, list[str]] = {}
    seen: set[str] = set()
    handed = [each for each in passages if each.message.came_under("Constraints And Preferences")]
    for passage in reversed(passages):
        text, message = passage.text, passage.message
        if message.carried and not message.came_under("Constraints And Preferences"):
            passage.repeated = any(message.name == each.message.name and text in each.text for each in handed)
        else:
            passage.repeated = len(text) >= 20 and text in seen
            seen.add(text)
        if not passage.repeated:
            sentences[passage] = [word.rstrip("0123456789_") for word in word_cues.words(text)]
    spread = Counter(word for words in sentences.values() for word in set(words))
    common = {word for word, count in spread.items() if count > max(5, len(sentences) / 20)}
    frames = {each: tuple(word * (word in common) for word in words) for each, words in sentences.items()}
    same_frame = Counter(frame for frame in frames.values() if sum(map(bool, frame)) > 1)
    pairs = Counter(pair for words in sentences.values() for pair in set(pairwise(["", *words])))
    for passage, words in sentences.items():
        shares = sorted(1 / pairs[pair] for pair in pairwise(["", *words])) or [1]
        passage.novelty = min(shares[len(shares) // 2], 1 / (same_frame[frames[passage]] or 1))


def _weigh_circumstances(message: Message, history: History) -> None:
    """A remark that the agent only acknowledges is a rule. One typed to stop the agent may be."""
    turn, typed = history.turn(message.turn), message.typed
    acknowledged = not turn.calls and len(turn.reply) < 200 and turn.reply.lower().startswith(_ACKNOWLEDGES)
    for passage in typed:
        if message.kind == "answer" and len(message.text) < 40:  # a choice, which needs its question
            passage.kind = Kind.STATEMENT
        elif acknowledged and len(typed) == 1 and passage.kind > Kind.REQUEST and passage.text[-1] != "?":
            passage.kind = Kind.RULE
        elif len(typed) <= 3 and (acknowledged or message.kind == "feedback" or message.rejected):
            passage.kind = max(passage.kind, Kind.PREFERENCE)


def _link_changes(messages: list[Message]) -> None:
    """Tie each rule, and what may be one, to the later sentences that may change it."""
    topics = {each: word_cues.topics(each.text) for m in messages for each in m.typed if not each.repeated}
    positions = {message: position for position, message in enumerate(messages)}
    spread = Counter(topic for found in topics.values() for topic in found)
    by_topic: defaultdict[str, list[Passage]] = defaultdict(list)
    awaited: defaultdict[str, list[Passage]] = defaultdict(list)
    last_rule: Passage | None = None
    retracting: Message | None = None  # as in "Change of plan. Use tabs."
    for passage, about in topics.items():
        message = passage.message
        announced = passage.novelty >= ROUTINE and word_cues.changes_mind(passage.text)
        changes = announced or retracting is message
        retracting = message if announced and len(passage.text) < 60 else None
        closeness: _Closeness = defaultdict(list)
        for topic in sorted(about) if changes or passage.novelty >= ROUTINE else ():
            for earlier in by_topic[topic][-_MOST_CANDIDATES:]:
                if earlier.message is not message:
                    closeness[earlier].append(1 / spread[topic])
        overruled = _retracted(closeness) if changes else _at_odds(passage, closeness, topics)
        if changes and last_rule and not overruled and len(about) <= 4:  # "scratch that"
            overruled = [last_rule] if 0 < positions[message] - positions[last_rule.message] <= 2 else []
        if message.carried and len(message.passages) == 1 and not message.came_under("User-Provided Context"):
            overruled += awaited.get(message.name, [])
        for earlier in overruled:
            if earlier.message is not message and passage not in earlier.later:
                earlier.later = (*earlier.later[:2], *earlier.later[2:][-1:], passage)
        passage.kind = max(passage.kind, Kind.PREFERENCE) if changes and overruled else passage.kind
        if changes and last_rule and not overruled:
            passage.may_lift_a_rule = word_cues.permits(passage.text)
        if overruled or passage.kind > (Kind.REQUEST if passage.novelty >= ROUTINE else Kind.PREFERENCE):
            last_rule = passage if passage.kind >= Kind.PREFERENCE else last_rule
            for topic in about:
                by_topic[topic].append(passage)
        for name in message.carried.see if message.carried else ():
            awaited[name].append(passage)


def _retracted(closeness: _Closeness) -> list[Passage]:
    """The earlier sentences that an announced change of mind is most likely about."""
    scores = {each: sum(shared) * (1 + (each.kind >= Kind.PREFERENCE)) for each, shared in closeness.items()}
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:3]
    near = [each for each in best if scores[each] >= scores[best[0]] * 0.6]
    return [old for old in near if len(closeness[old]) > (old.kind < Kind.PREFERENCE) + len(old.text) // 200]


def _at_odds(passage: Passage, closeness: _Closeness, topics: dict[Passage, frozenset[str]]) -> list[Passage]:
    """The rules that a sentence may change without saying so, as "push it" does "Do not push."."""

    def bears_on(rule: Passage, shared: int) -> bool:
        size = len(topics[rule])
        if shared < len(topics[passage]) / 8 or size > 20:  # a long text shares words with anything
            return False
        if shared == size or word_cues.is_temporary(rule.text) or word_cues.rivals(rule.text, passage.text):
            return True
        if word_cues.adjusts(passage.text):
            return shared >= size / 4
        return shared >= size / 2 and (shared > 1 or passage.kind > Kind.REQUEST)

    rules = (each for each in closeness if each.kind >= Kind.PREFERENCE and max(closeness[each]) >= 1 / 4)
    return [rule for rule in rules if bears_on(rule, len(closeness[rule]))]


def likelihood(passage: Passage) -> Why:
    """How likely it is that a sentence still binds. Most real rules are remarks with no telling word."""
    if passage.may_lift_a_rule:
        return Why.PERMISSION
    if passage.novelty < ROUTINE or passage.repeated or passage.kind <= Kind.REQUEST:
        return Why.MESSAGE
    if passage.kind >= Kind.PREFERENCE:
        return Why.LIKELY_RULE
    is_short = len(passage.message.text) < _SHORT_MESSAGE or len(passage.message.typed) == 1
    return Why.REMARK if is_short and not passage.text.endswith("?") else Why.MESSAGE


def quote(message: Message, text: str, why: Why) -> Offer:
    is_rule = why in (Why.RULE, Why.LISTED_RULE)
    section: Section = "Constraints And Preferences" if is_rule else "User-Provided Context"
    item = BriefItem(section=section, provenance="user_facts", text=text, turn=message.turn)
    return Offer(replace(item, origin=message.origin), why, message.place)


def quote_run(run: list[Passage], why: Why) -> Offer:
    message = run[0].message
    offer = quote(message, message.text[run[0].start : run[-1].end].strip(), why)
    offer.order, offer.worth = (*message.place, run[0].start), max(each.kind + each.novelty for each in run)
    return offer


def rule_offers(messages: list[Message], is_rule: Callable[[Passage], bool]) -> dict[Passage, Offer]:
    """One offer for each run of rules in a message. A sentence that may change a rule counts as a rule."""
    rules: set[Passage] = set()
    for passage in (passage for message in messages for passage in message.typed):
        if passage in rules or (is_rule(passage) and not passage.repeated):
            rules.update((passage, *passage.later))
    offers: dict[Passage, Offer] = {}
    for message in messages:
        is_whole = all(each in rules or each.kind == Kind.FILLER for each in message.passages)
        why = Why.RULE if len(message.text) < LONG_MESSAGE else Why.LISTED_RULE
        for binds, group in groupby(message.passages, rules.__contains__):
            if binds:
                run = message.passages if is_whole else list(group)
                offer = quote_run(run, why)
                offer.emphasis = Emphasis() if len(offer.item.text) > LONG_MESSAGE else None
                offers |= dict.fromkeys(run, offer)
    for passage, offer in offers.items():
        offer.needs += [offers[later] for later in passage.later if later in offers]
        names = (later.message.name for later in passage.later)
        offer.item.see = list(dict.fromkeys(filter(None, (*offer.item.see, *names))))
    return offers


def select_rules(transcript: Transcript, budget: int) -> list[BriefItem]:
    """The user's words within `budget` tokens, oldest first and not redacted: all of them if they fit,
    and otherwise the rules before the rest. What may be a rule counts as one.
    """
    return gather(fill(_offers(transcript), budget))


def rule_selector(transcript: Transcript, *, without: Collection[str]) -> Callable[[int], list[BriefItem]]:
    """`select_rules` for trying several budgets, less the texts that the reader has from elsewhere."""
    offers = [offer for offer in _offers(transcript) if offer.item.text not in without]
    return lambda budget: gather(fill(offers, budget))


def standing_rules(transcript: Transcript, budget: int) -> list[BriefItem]:
    """Like `select_rules`, but with none of the user's requests: for an agent that has a job of its own."""
    return gather(fill([offer for offer in _offers(transcript) if offer.why != Why.MESSAGE], budget))


def typed_rules(transcript: Transcript) -> Iterator[tuple[str, int | None, bool]]:
    """Each likely rule that was typed in this very session, its turn, and whether it surely is one."""
    for message in (message for message in _assessed(transcript) if not message.carried):
        for passage in message.typed:
            if passage.kind >= Kind.PREFERENCE and not passage.repeated:
                yield passage.text, message.turn, passage.kind == Kind.RULE


def _assessed(transcript: Transcript) -> list[Message]:
    history = read_history(transcript.entries)
    messages = collect(history).messages
    assess(messages, history)
    return messages


def _offers(transcript: Transcript) -> list[Offer]:
    messages = _assessed(transcript)
    likely = (Why.PERMISSION, Why.LIKELY_RULE)
    offers = rule_offers(messages, lambda each: each.kind == Kind.RULE or likelihood(each) in likely)
    for message in messages:
        for why, group in groupby(message.passages, lambda each: each not in offers and likelihood(each)):
            if why and (run := [passage for passage in group if not passage.repeated]):
                offer = quote_run(run, why)
                offer.emphasis = Emphasis()
                offers[run[0]] = offer
    return list(dict.fromkeys(offers.values()))
