"""The three sections of the user's words, with what the assistant said that some of those words answer."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from briefs.budget import Offer, Why, fact
from briefs.kept import kept_item
from briefs.messages import Message, Passage
from briefs.outputs import names_failure
from briefs.render import SECTIONS
from briefs.rules import LONG_MESSAGE, likelihood, quote, rule_offers
from briefs.session import Session
from briefs.shorten import Emphasis, quoted_size
from briefs.turns import closing_question, describe
from briefs.word_cues import Kind, starts_afresh

_WORTH = {Kind.FILLER: 2, Kind.REQUEST: 8, Kind.STATEMENT: 8, Kind.PREFERENCE: 16, Kind.RULE: 24}
_SHORT_PASTE = 30  # tokens
_DOCUMENT = 0.35  # of the budget, until the unfinished turn has had its room
_SAYS_NOTHING = 30  # characters; a shorter reply, such as "Done.", is not worth quoting
_MOST_REPLIES = 8
_MOST_PROPOSALS = 30


def user_offers(session: Session) -> list[Offer]:
    """A message stands whole under the goal or as context, and its rules again under Constraints."""
    messages, goal = session.said.messages, session.goal
    rules = rule_offers(messages, lambda passage: passage.kind == Kind.RULE)
    in_goal = set() if session.options.goal else {goal.request, *goal.earlier, *goal.after[-_MOST_REPLIES:]}
    whole: dict[Message, Offer] = {}
    for message in messages:
        own = list(dict.fromkeys(rules[passage] for passage in message.passages if passage in rules))
        is_only_rules = any(rule.item.text == message.text for rule in own)
        is_request = message in in_goal and (message is goal.request or message in goal.unfinished)
        if is_request or not is_only_rules:
            offer = whole[message] = _message(message, message in in_goal, rules, session)
            for rule in own if message in in_goal else ():
                is_repeat = not rule.item.see and (is_only_rules or len(message.text) >= LONG_MESSAGE)
                rule.within = offer if is_repeat else None
        for rule in own:
            is_excerpt = rule.why == Why.LISTED_RULE and not message.came_under(rule.item.section)
            rule.item.note = _circumstance(message, session) or "From a longer message." * is_excerpt
    for message, offer in whole.items():  # a message is kept only with later ones that may change it
        changes = (later for passage in message.passages for later in passage.later)
        if message is not goal.request:
            offer.needs += filter(None, (rules.get(each) or whole.get(each.message) for each in changes))
    offers = [*dict.fromkeys(rules.values()), *whole.values()]
    kept = _kept(session, list(dict.fromkeys(rules.values())))
    return [*kept, *offers, *_answered(whole, session), *_inherited(session), *_other_goal(session)]


def _kept(session: Session, typed: list[Offer]) -> Iterator[Offer]:
    """Before the typed rules. One that was typed here too stands once, with its turn."""
    for rule in session.workspace.kept_rules:
        item = replace(kept_item(rule), text=session.clean.text(rule.text))
        offer = Offer(item, Why.RULE, order=(-1,), worth=inf)
        whole = rf"(?m)(?:^|[.!?] ){re.escape(item.text)}(?:[.!。]|$|(?<=[.!。]))"
        offer.within = next(
            (each for each in typed if item.text in each.item.text and re.search(whole, each.item.text)), None
        )
        yield offer


def _circumstance(message: Message, session: Session) -> str:
    if message.rejected:
        return f"Typed on rejecting the {describe(message.rejected.call, session.clean)}."
    if message.carried and not message.came_under("User Goal"):
        return session.clean.text(message.carried.note)
    return ""


def _message(message: Message, in_goal: bool, rules: dict[Passage, Offer], session: Session) -> Offer:
    goal = session.goal
    others = [passage for passage in message.passages if passage not in rules]
    kinds = set(map(likelihood, others))
    why = next((why for why in (Why.PERMISSION, Why.LIKELY_RULE, Why.REMARK) if why in kinds), Why.MESSAGE)
    offer = quote(message, message.text, why)
    offer.worth = max((passage.novelty for passage in others if passage.kind > Kind.FILLER), default=0)
    offer.worth /= 1 + len(message.text) / 400
    offer.emphasis = _emphasis(message, {} if in_goal else rules)
    if any(passage.kind == Kind.PASTE for passage in message.passages):
        typed = sum(quoted_size(each.text) + 2 for each in message.passages if each.kind != Kind.PASTE)
        offer.size_without_pastes = typed + _SHORT_PASTE * (6 if in_goal else 1)
    if (start := message.document_start) is not None:
        offer.size_without_pastes = quoted_size(message.text[:start]) + session.options.budget * _DOCUMENT
    came_unfinished = message.carried is not None and message.carried.unfinished
    offer.item.unfinished = message in goal.unfinished or (came_unfinished and not in_goal)
    note = ""
    if in_goal:
        offer.item.section, offer.why, offer.worth = "User Goal", Why.THREAD, offer.item.unfinished
        if message is goal.request:
            offer.why, note = Why.REQUEST, "Latest request."
        elif offer.item.unfinished:
            note = "Cut off and handed over. Check what is left of it."
        elif message in goal.earlier:
            note = "Earlier request."
    offer.item.note = f"{note} {_circumstance(message, session)}".strip()
    return offer


def _emphasis(message: Message, shown_apart: dict[Passage, Offer]) -> Emphasis:
    """Pastes go first, then the sentences that are least like a rule."""
    starts = [passage.start for passage in message.passages]

    def of_span(start: int, end: int) -> float:
        passages = message.passages[max(0, bisect_right(starts, start) - 1) : bisect_left(starts, end)]
        worth = max((2 if each in shown_apart else _WORTH.get(each.kind, 0) for each in passages), default=0)
        return worth or (2 if names_failure(message.text[start:end]) else 0.1)

    return Emphasis(6, 4, of_span)  # what the user wants of a paste stands before or after it


def _answered(whole: dict[Message, Offer], session: Session) -> Iterator[Offer]:
    """A request may refer to the reply before it, and "yes" means nothing without it."""
    goal = session.goal
    agreed = [each for each in goal.after if each.kind != "answer" and each.prompted_by and each.answers]
    referring = [] if session.options.goal else [goal.request, *agreed[-1:]]
    for message in [each for each in whole if each in referring or each.answers][-_MOST_PROPOSALS:]:
        before, own, is_choice = message.prompted_by, whole[message], message.kind == "answer"
        if not before or (before.turn in session.stop.open_turns and not is_choice):
            continue  # it is shown with the unfinished turn
        asked = is_choice or closing_question(before.text)
        if asked or (len(before.text) >= _SAYS_NOTHING and not starts_afresh(message.text)):
            why = Why.REFERENT if message in referring else Why.PROPOSAL
            note = "The assistant asked:" if is_choice else "The assistant had just said:"
            offer = session.model_text(before.text, before.turn, note, why, own.item.section)
            offer.order, offer.needs = (message.place[0], 0), [own]
            offer.emphasis = _proposal(offer.item.text, message.text)
            own.needs += [offer] if is_choice and offer.item.text else []
            yield offer


def _proposal(text: str, answer: str) -> Emphasis:
    """An offer stands at the end of a reply, but the option that was picked may not."""
    picked = "|".join(re.findall(r"\b(?:\d|[A-D]|(?<=ption )[a-d])\b", answer[:60]))
    option = rf"(?i)\W{{0,6}}(?:option |方案)?(?:{picked})[.):、：]"
    return Emphasis(0.5, 6, lambda start, end: 20 if picked and re.match(option, text[start:end]) else 1)


def _inherited(session: Session) -> Iterator[Offer]:
    """The assistant's words that stood beside the user's in an earlier brief, or in place of a request."""
    request = session.goal.request
    for place, item in session.said.inherited:
        if item.provenance != "assistant_interpretation" or item.section not in SECTIONS[:2]:
            continue
        holds = request is None or (request.carried and request.place[0] == place[0])
        if item.section == "User Goal" and holds and not session.options.goal:
            yield session.inherit(item, place, Why.REFERENT if request else Why.REQUEST)
        else:
            yield session.inherit(replace(item, section="User-Provided Context"), place, Why.PROPOSAL)


def _other_goal(session: Session) -> Iterator[Offer]:
    options, entries = session.options, session.history.entries
    if options.goal:
        note = "Given for this handoff." if options.goal_is_users else "Set by an agent, not by the user:"
        offer = session.model_text(options.goal, None, note, Why.REQUEST, "User Goal")
        offer.item.provenance = "user_facts" if options.goal_is_users else "assistant_interpretation"
        yield offer
    elif session.goal.request:
        return
    elif prompts := [entry for entry in entries if entry.author == "delegator" and entry.text.strip()]:
        note = "A prompt that an agent or a template wrote, not the user:"
        for entry in prompts if len(prompts) < 3 else (prompts[0], prompts[-1]):
            why = Why.REQUEST if entry is prompts[-1] else Why.THREAD
            yield session.model_text(entry.text, entry.turn, note, why, "User Goal")
    elif options.known_to:
        yield fact("The user made no new request: the goal is unchanged.", Why.REQUEST, section="User Goal")
    else:
        plan = " The work followed the assistant's plan, below." if session.history.last("plan") else ""
        yield fact(f"The session holds no request from the user.{plan}", Why.REQUEST, section="User Goal")
