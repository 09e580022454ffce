"""Fitting what could be said into a number of tokens."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from briefs.messages import Passage, join
from briefs.render import SECTIONS, render_item
from briefs.tokens import clip, weigh
from briefs.wording import Kind
from schemas.brief import BriefItem

MIXED = "Its one-off request is history."
UNSURE = "History, unless it is a rule."
_SHORT_MESSAGE = 700
_LEAST_USEFUL = 6


class Rank:
    """What is kept first. A passage adds up to 5 to the rank of its kind."""

    GOAL = 100
    RULE = 90
    FAILURE = 85
    PREFERENCE = 80
    ESSENTIAL = 70
    REMARK = 67
    USEFUL = 60
    STATEMENT = 50
    DONE_REQUEST = 40
    PASTE = 35
    FILLER = 30
    SPARE = 20
    LEFTOVER = 10


@dataclass(slots=True, eq=False)
class Offer:
    """An item that is taken with all its `needs` or not at all.

    With `first`, it is cut to that many tokens, and grows back at `growth`, up to `most`.
    """

    item: BriefItem
    rank: float
    order: float = 0
    passage: Passage | None = None
    is_rule: bool = False
    needs: list["Offer"] = field(default_factory=list)
    first: float | None = None
    growth: float = Rank.SPARE
    most: float = 600

    @property
    def group(self) -> object:
        """Offers of one group share one label."""
        if self.passage is None or self.passage.kind == Kind.PASTE:
            return self
        return self.passage.message, self.item.section


Chosen = dict[Offer, str]
"""Each offer that was taken, with as much of its text as fits."""


def fill(offers: list[Offer], room: float) -> Chosen:
    chosen: Chosen = {}
    groups: set[object] = set()
    moves = [(offer.rank, False, offer) for offer in offers]
    moves += [(min(offer.growth, offer.rank), True, offer) for offer in offers if offer.first]
    whole, rule_lost = room, False
    for _, grows, offer in sorted(moves, key=lambda move: (-move[0], move[1])):
        if room < _LEAST_USEFUL:
            break
        if rule_lost and not offer.is_rule:
            continue
        if grows and offer in chosen:
            room -= _grow(offer, chosen, room)
        elif not grows and offer not in chosen:
            texts, cost = _price(offer, chosen, groups, room)
            if cost <= room:
                chosen |= texts
                groups.update(each.group for each in texts)
                room -= cost
            elif offer.is_rule and cost < whole / 2:  # rules go last: nothing lesser takes this one's place
                rule_lost = True
    return chosen


def _price(offer: Offer, chosen: Chosen, groups: set[object], room: float) -> tuple[Chosen, float]:
    texts: Chosen = {}
    opened: set[object] = set()
    cost, waiting = 0.0, [offer]
    while waiting and cost <= room:
        each = waiting.pop()
        if each in chosen or each in texts:
            continue
        text = texts[each] = clip(each.item.text, each.first) if each.first else each.item.text
        has_label = each.group in groups or each.group in opened
        if (least := len(text) / 4 + (0 if has_label else _LEAST_USEFUL)) > room - cost:
            return texts, room + least
        if has_label:
            cost += weigh(text) + 2 + 2 * text.count("\n") + 6 * len(each.item.see)
        else:
            cost += _cost(each, text)
        opened.add(each.group)
        waiting += each.needs
    return texts, cost


def _cost(offer: Offer, text: str) -> float:
    return weigh(render_item(replace(offer.item, text=text)))


def _grow(offer: Offer, chosen: Chosen, room: float) -> float:
    before = _cost(offer, chosen[offer])
    size = min(offer.most, weigh(chosen[offer]) + room)
    while len(text := clip(offer.item.text, size)) > len(chosen[offer]):
        extra = _cost(offer, text) - before
        if extra <= room:
            chosen[offer] = text
            return extra
        size -= extra - room + 1
    return 0


def gather(chosen: Chosen, *, by_section: bool = True) -> list[BriefItem]:
    """The items, with the passages of one message put back together."""
    sections = _short_messages_whole(chosen)
    groups: dict[object, list[Offer]] = {}
    for offer in sorted(
        chosen, key=lambda offer: (offer.order, offer.passage.start if offer.passage else -1)
    ):
        groups.setdefault(sections.get(offer, offer.group), []).append(offer)
    items = [_merge(offers, chosen) for offers in groups.values()]
    return sorted(items, key=lambda item: SECTIONS.index(item.section)) if by_section else items


def _short_messages_whole(chosen: Chosen) -> dict[Offer, object]:
    """A short message that holds a rule reads best in one piece."""
    typed = [(offer.passage.message, offer) for offer in chosen if offer.passage and offer.group is not offer]
    typed = [pair for pair in typed if pair[1].item.section != "User Goal"]
    regrouped: dict[Offer, object] = {}
    for message, pairs in groupby(sorted(typed, key=lambda pair: pair[0].order), key=lambda pair: pair[0]):
        if len(message.text) <= _SHORT_MESSAGE:
            regrouped |= {offer: message for _, offer in pairs}
    return regrouped


def _merge(offers: list[Offer], chosen: Chosen) -> BriefItem:
    if len(offers) == 1:
        return replace(offers[0].item, text=chosen[offers[0]])
    lead = max(offers, key=lambda offer: (SECTIONS.index(offer.item.section), len(offer.item.note)))
    notes = {offer.item.note for offer in offers if offer.passage and offer.passage.kind > Kind.FILLER}
    note = lead.item.note
    if len(notes) > 1 and any(each.startswith(("History:", "Interrupted", MIXED)) for each in notes):
        note = MIXED  # the rest of the message may still hold
    return replace(
        lead.item,
        text=join([offer.passage for offer in offers if offer.passage]),
        note=note,
        see=list(dict.fromkeys(turn for offer in offers for turn in offer.item.see)),
    )
