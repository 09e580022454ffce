"""What is kept first, and fitting it into a number of tokens."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from math import inf
from typing import NamedTuple

from briefs.render import render_item
from briefs.shorten import LONG_PARAGRAPH, Emphasis, quoted_size, shorten
from briefs.tokens import clip, weigh
from schemas.brief import BriefItem, Section


class Why(StrEnum):
    """Why an item is in the brief."""

    REQUEST = "latest request"
    REFERENT = "what the request refers to"
    PENDING = "pending work in a summary"
    THREAD = "part of the same work"
    RULE = "standing rule"
    LISTED_RULE = "rule in a long message"
    PERMISSION = "may lift a rule"
    LIKELY_RULE = "may be a rule"
    REMARK = "remark of the user's"
    MESSAGE = "typed by the user"
    PROPOSAL = "what the user answered"
    LAST_WORDS = "last words"
    TURN = "said in the unfinished turn"
    LAST_CALL = "one of the last calls"
    CALL = "earlier call of the unfinished turn"
    LAST_RESULT = "last or failed result"
    RESULT = "earlier result"
    FAILURE = "failed check"
    QUESTION = "open question"
    PLAN = "current plan"
    STATE = "state at the end"
    HANDED_OVER = "state when the work was handed over"
    SUMMARY = "latest summary"
    REPLY = "recent reply"
    COMMAND = "earlier command"
    BACKGROUND = "background"
    FRAME = "how to go on"


class Row(NamedTuple):
    """One round of giving out room, to the offers of one kind."""

    why: Why
    size: float = inf  # the most tokens for each text
    share: float = 1  # of the whole room, for all of them
    pastes: bool = False  # whether pastes may grow too


TABLE = (
    Row(Why.REQUEST, share=0.65),
    Row(Why.PENDING, 400, 0.2),
    Row(Why.REFERENT, 200, 0.15),
    Row(Why.LAST_WORDS, 200, 0.15),
    Row(Why.PERMISSION, 150, 0.2),
    Row(Why.RULE, share=0.6),
    Row(Why.FAILURE, share=0.3),
    Row(Why.FRAME),
    Row(Why.QUESTION, 200, 0.15),
    Row(Why.THREAD, 200, 0.2),
    Row(Why.RULE),
    Row(Why.LAST_CALL, share=0.12),
    Row(Why.LAST_RESULT, share=0.15),
    Row(Why.LAST_WORDS, share=0.25),
    Row(Why.TURN, 300, 0.2),
    Row(Why.LISTED_RULE, share=0.4),
    Row(Why.HANDED_OVER, 500, 0.35),
    Row(Why.LIKELY_RULE, 150, 0.3),
    Row(Why.STATE, 200, 0.15),
    Row(Why.REMARK, 150, 0.3),
    Row(Why.PLAN, share=0.1),
    Row(Why.MESSAGE, 150, 0.25),
    Row(Why.TURN, 600, 0.15),
    Row(Why.REQUEST),
    Row(Why.LISTED_RULE),
    Row(Why.THREAD),
    Row(Why.LIKELY_RULE),
    Row(Why.REMARK),
    Row(Why.MESSAGE),
    Row(Why.FAILURE),
    Row(Why.LAST_CALL),
    Row(Why.LAST_RESULT),
    Row(Why.LAST_WORDS),
    Row(Why.REFERENT, 700),
    Row(Why.STATE),
    Row(Why.CALL, share=0.08),
    Row(Why.REQUEST, 800, pastes=True),
    Row(Why.THREAD, 300, pastes=True),
    Row(Why.PLAN, share=0.25),
    Row(Why.TURN),
    Row(Why.MESSAGE, 150, 0.12, pastes=True),
    Row(Why.REPLY, 600, 0.25),
    Row(Why.SUMMARY, share=0.15),
    Row(Why.RESULT, share=0.08),
    Row(Why.COMMAND, share=0.08),
    Row(Why.PROPOSAL, 150, 0.12),
    Row(Why.HANDED_OVER),
    Row(Why.BACKGROUND, 400, 0.3),
    *(Row(why, pastes=True) for why in (Why.REQUEST, Why.PENDING, Why.PLAN, Why.SUMMARY, Why.THREAD)),
    *(Row(why, pastes=True) for why in (Why.PERMISSION, Why.LIKELY_RULE, Why.REMARK, Why.MESSAGE)),
)
"""Room is given out from the top. A kind's later rows lengthen its texts, and add those that did not fit."""

_NEVER_LEFT_OUT = (Why.REQUEST, Why.LAST_WORDS)
"""These may overdraw their share for a whole paragraph, and are cut inside one only as a last resort."""
_LEAST_USEFUL = 8
_LEAST_SHORTENED = 30


@dataclass(slots=True, eq=False)
class Offer:
    """An item that the brief may have, if there is room."""

    item: BriefItem
    why: Why
    order: tuple[float, ...] = (inf,)  # its place in its section
    worth: float = 0  # within a row of the table, the highest goes first
    emphasis: Emphasis | None = None  # how to shorten it; None if it is whole or absent
    size_without_pastes: float = inf
    needs: list["Offer"] = field(default_factory=list)  # it is taken with all of these, or not at all
    parent: "Offer | None" = None  # the item that it is a line of
    within: "Offer | None" = None  # a longer text that may already show it


def fact(
    text: str, why: Why = Why.STATE, turn: int | None = None, section: Section = "Observed Work"
) -> Offer:
    """An `observed` item. Without a turn it describes the present, so a later brief does not inherit it."""
    return Offer(BriefItem(section=section, provenance="observed", text=text, turn=turn), why)


Chosen = dict[Offer, str]
"""Each offer that was taken, with as much of its text as fits."""


def in_order(offers: list[Offer]) -> Iterator[tuple[Row, list[Offer]]]:
    by_why = defaultdict(list)
    for offer in sorted(offers, key=lambda offer: offer.worth)[::-1]:  # of two equals, the later
        by_why[offer.why].append(offer)
    return ((row, by_why[row.why]) for row in TABLE)


def fill(offers: list[Offer], room: float) -> Chosen:
    chosen: Chosen = {}
    paid: defaultdict[Offer, float] = defaultdict(float)
    left = room
    for row, candidates in in_order(offers):
        allowed = min(left, room * row.share)
        for offer in candidates:
            if allowed < _LEAST_USEFUL:
                break
            if chosen.get(offer) == offer.item.text or _is_shown_within(offer, chosen):
                continue
            room_for_it = left if offer.why in _NEVER_LEFT_OUT else allowed
            size = min(row.size, allowed + paid[offer])
            texts = _with_needs(offer, row._replace(size=size), room_for_it + paid[offer], chosen)
            costs = {each: _cost(each, text) for each, text in texts.items()}
            extra = sum(costs.values()) - paid[offer]
            if texts and 0 < extra <= room_for_it:
                chosen |= texts
                paid |= costs
                allowed, left = allowed - extra, left - extra
    taken = (each for offer in offers for each in (offer.parent, offer) if each in chosen)
    return {each: chosen[each] for each in taken if each and not _is_shown_within(each, chosen)}


def _is_shown_within(offer: Offer, chosen: Chosen) -> bool:
    return offer.within is not None and offer.item.text in chosen.get(offer.within, "")


def _with_needs(offer: Offer, row: Row, room: float, chosen: Chosen) -> Chosen:
    texts: Chosen = {}
    waiting = [offer]
    while waiting:
        each = waiting.pop()
        if each in texts or (each in chosen and each is not offer):
            continue
        text = texts[each] = _fitted(each, row, room)
        if (room := room - len(text) / 4) < 0 or (each.item.text and not text):
            return {}
        waiting += [*each.needs, *filter(None, [each.parent])]
    return texts


def _fitted(offer: Offer, row: Row, room: float) -> str:
    text = offer.item.text
    if offer.emphasis is None:
        return text
    room -= _cost(offer.parent or offer, "")
    size = min(row.size, room, inf if row.pastes else offer.size_without_pastes)
    if size < _LEAST_SHORTENED and offer.why not in _NEVER_LEFT_OUT:
        return text if len(text) < size * 4 else ""
    fitted = shorten(text, size, offer.emphasis)
    if not fitted and size < room:
        fitted = shorten(text, min(room, size + LONG_PARAGRAPH), offer.emphasis)
    if offer.why in _NEVER_LEFT_OUT:
        return fitted or clip(text, max(size - 5, 15))
    is_stub = fitted != text and weigh(fitted) < _LEAST_SHORTENED / 2  # "I have an answer. […]"
    return "" if is_stub and offer.why in (Why.REPLY, Why.BACKGROUND) else fitted


def _cost(offer: Offer, text: str) -> float:
    return quoted_size(text) + 1 if offer.parent else weigh(render_item(replace(offer.item, text=text)))


def gather(chosen: Chosen) -> list[BriefItem]:
    """The items by `order` and then as they were offered, each with its lines."""
    ordered = sorted(chosen, key=lambda offer: offer.order)
    texts = {offer: [chosen[offer]] for offer in ordered if not offer.parent}
    for offer in ordered:
        if offer.parent:
            texts[offer.parent].append(chosen[offer])
    items = []
    for offer, lines in texts.items():
        between = "\n" if offer.item.provenance == "observed" else "\n\n"
        items.append(replace(offer.item, text=between.join(filter(None, lines)), why=offer.why.value))
    return items
