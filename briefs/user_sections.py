"""The three sections of the user's words, with the proposals that some of those words answer."""

import re
from dataclasses import replace

from briefs import wording
from briefs.budget import MIXED, UNSURE, Offer, Rank
from briefs.goal import Goal, find_goal, separable_rules
from briefs.messages import PASTED, Message, Passage
from briefs.passages import is_bullet
from briefs.rules import offer_of, offer_passages
from briefs.session import LAST, Session
from briefs.tokens import clip, weigh
from briefs.turns import closing_question, describe
from briefs.wording import Kind
from schemas.brief import BriefItem, Provenance, Section

PROPOSAL = "The assistant's"
_OFFERS = (
    r"(?i)\b(?:i (?:can|could|suggest|propose|recommend|would)|i'd|shall i|want me|let me know|options?"
    r"|plan|next steps?)\b|建[议議]|方案|要不要"
)
_MOST_PROPOSALS = 30
_PASTE_START = 80


def user_offers(session: Session) -> tuple[Goal, list[Offer]]:
    messages = session.said.messages
    offers = offer_passages(messages, session.history)
    goal = Goal() if session.options.goal else find_goal(messages, session.history)
    for message in messages:
        _annotate(message, offers, session)
    extra: list[Offer] = []
    if goal.request:
        _as_goal(goal.request, _goal_note(goal, session), Rank.GOAL, offers, session)
    for root in goal.roots:
        note = f"It grew from this request{_state(root, session)}."
        _as_goal(root, note, Rank.ESSENTIAL, offers, session)
    replies = [message for message in messages if message.prompted_by and message.answers]
    agreed = [each for each in goal.after[-3:] if wording.agrees(each.text)]
    for message in replies[-_MOST_PROPOSALS:]:
        extra += _with_proposal(message, message in agreed or message is goal.request, offers, session)
    extra += _inherited_proposals(session, offers)
    if not goal.request or session.options.goal:
        extra += _other_goal(session)
    return goal, [*offers.values(), *extra]


def _annotate(message: Message, offers: dict[Passage, Offer], session: Session) -> None:
    turn = session.history.turn(message.turn)
    for passage in message.passages:
        if not (offer := offers.get(passage)):
            continue
        is_rule = offer.item.section == "Constraints And Preferences"
        if passage.kind == Kind.PASTE:
            offer.item.note, offer.item.section = PASTED, "User-Provided Context"
            offer.first, offer.growth, offer.most = _PASTE_START, Rank.FILLER - 1, session.options.budget
        elif message.carried:
            if message.carried.section != "User Goal":
                offer.item.note = session.clean.text(message.carried.note)
            elif not is_rule:
                offer.item.note = "An earlier message."
        elif message.rejected:
            offer.item.note = f"Typed on rejecting the {describe(message.rejected.call, session.clean)}."
        elif is_rule and turn.finished and turn.edited and wording.is_request(passage.text):
            offer.item.note = MIXED
        elif not is_rule and message.kind != "answer" and passage.is_one_off:
            if turn.finished:
                offer.item.note = "History: finished." if turn.calls else "History: answered."
            elif turn.interrupted:
                offer.item.note = "Interrupted; the user moved on."
        elif not (is_rule or message.kind == "answer" or message.is_filler) and turn.finished:
            asked = turn.edited or wording.is_request(passage.text)
            offer.item.note = UNSURE if asked else ""


def _state(message: Message, session: Session) -> str:
    turn = session.history.turn(None if message.carried else message.turn)
    if turn.finished:
        return " (that turn is finished)"
    return " (that turn was cut off)" if turn.interrupted else ""


def _goal_note(goal: Goal, session: Session) -> str:
    states = {
        "finished": "; the assistant has replied",
        "waiting": ", waiting for the user",
        "empty": ", not begun here",
        "cut off": ", not finished",
    }
    later = [message.name for message in goal.after if message.typed and message.kind != "answer"]
    more = f" The user added to it in {', '.join(later[-3:])}." if later else ""
    return f"Latest request{states[session.stop.state]}.{more}"


def _as_goal(
    message: Message, note: str, rank: float, offers: dict[Passage, Offer], session: Session
) -> None:
    """Move a message under User Goal, but for the rules in it that can stand alone."""
    for passage in message.passages:
        if passage not in offers:  # it was said again later
            offers[passage] = offer_of(passage, "User Goal", Rank.FILLER)
    apart = separable_rules(message)
    for passage in apart:
        offers[passage].item.section, offers[passage].item.note = "Constraints And Preferences", ""
    passages = [passage for passage in message.passages if passage not in apart]
    if any(passage.kind == Kind.RULE for passage in passages):
        note += " It holds a rule."
    if apart:
        note += " More of it is under Constraints."
    only_pasted = all(passage.kind == Kind.PASTE for passage in passages)
    share = session.options.budget * (0.3 if rank == Rank.GOAL else 0.1)
    spent = 0.0
    # What asks for something comes first, should the message be too long to keep whole.
    for passage in sorted(passages, key=lambda each: (each.kind == Kind.PASTE, each.kind != Kind.REQUEST)):
        offer = offers[passage]
        offer.item.section = "User Goal"
        if passage.kind == Kind.PASTE:
            if spent < share:
                offer.rank = max(offer.rank, (rank if only_pasted else Rank.ESSENTIAL) - 1)
            spent += _PASTE_START
            continue
        offer.item.note = note
        size = weigh(passage.text) if passage.kind != Kind.FILLER else 0
        if size and not spent:
            offer.rank = max(offer.rank, rank)
            offer.first = None if offer.is_rule else max(share, 30)
        elif spent + size <= share:
            offer.rank = max(offer.rank, min(rank, Rank.ESSENTIAL + 5))
        spent += size


def _with_proposal(
    message: Message, is_goal: bool, offers: dict[Passage, Offer], session: Session
) -> list[Offer]:
    """ "Yes" means nothing without what it answers, which stays the assistant's."""
    assert message.prompted_by
    said = session.clean.text(message.prompted_by.text)
    asked = message.kind == "answer" or message.prompted_by.kind == "plan" or bool(closing_question(said))
    picks = any(map(str.isdigit, message.text[:20]))
    own = [offers[passage] for passage in message.passages if passage in offers]
    if (
        not said
        or not own
        or not (asked or picks or re.search(_OFFERS, said[-1500:]) or (is_goal and message.is_filler))
    ):
        return []
    if is_goal and message.is_filler:
        for offer in own:
            offer.item.section, offer.item.note = "User Goal", "The user's reply."
    section: Section = (
        "User Goal" if is_goal and own[0].item.section == "User Goal" else "User-Provided Context"
    )
    text = _proposal(said, message.text, 260 if is_goal else 130)
    what = (
        "question"
        if message.kind == "answer"
        else "proposal"
        if asked or picks or re.search(_OFFERS, text)
        else "message"
    )
    item = BriefItem(
        section=section,
        provenance="assistant_interpretation",
        text=text,
        turn=message.prompted_by.turn,
        note=f"{PROPOSAL} {what}, which the user answered in turn {message.turn}:",
    )
    rank = Rank.ESSENTIAL + 8 if is_goal else Rank.STATEMENT + message.order / LAST
    proposal = Offer(item, rank, order=message.order - 0.5, needs=own[:3])
    for offer in own:
        if message.is_filler or message.kind == "answer":
            offer.needs.append(proposal)
    return [proposal]


def _proposal(said: str, answer: str, tokens: float) -> str:
    """The end of a reply, where an offer stands, and in any case the option that was picked."""
    if weigh(said) <= tokens:
        return said
    lines = said.split("\n")
    start, spent = len(lines) - 1, weigh(lines[-1])
    while start and spent + weigh(lines[start - 1]) + 2 <= tokens:
        start -= 1
        spent += weigh(lines[start]) + 2
    ending = "\n".join(lines[start:]).strip()
    if spent > tokens:
        ending = ending[-int(len(ending) * tokens / spent) :].partition(" ")[2]
    picked = []
    for choice in re.findall(r"\b(?:\d|(?<=ption )[a-dA-D])\b", answer[:60])[:3]:
        option = rf"(?i)\W{{0,6}}(?:option |方案)?{choice}[.):、：]"
        at = next((n for n in reversed(range(len(lines))) if re.match(option, lines[n])), len(lines))
        if at < start:
            detail = [
                line
                for line in lines[at + 1 : min(at + 3, start)]
                if line and not re.match(r"\W{0,6}(?:Option |\d)", line)
            ]
            picked.append(clip("\n".join([lines[at], *detail]), 90))
    if not picked and is_bullet(ending):
        picked = [clip(line, 40) for line in lines[:start] if line.rstrip("*").endswith(":")][-1:]
    return "\n".join([*picked, "[…]", ending])


def _inherited_proposals(session: Session, offers: dict[Passage, Offer]) -> list[Offer]:
    """Proposals, and an agent's prompt that stood as the goal, from an earlier brief."""
    own_goal = any(offer.item.section == "User Goal" and not offer.item.origin for offer in offers.values())
    found = []
    for order, item in session.said.inherited:
        if item.provenance == "assistant_interpretation" and (
            item.section == "User Goal" or item.note.startswith(PROPOSAL)
        ):
            is_goal = item.section == "User Goal" and not own_goal and not session.options.goal
            section: Section = "User Goal" if is_goal else "User-Provided Context"
            copy = replace(
                item, section=section, text=session.clean.text(item.text), note=session.clean.text(item.note)
            )
            found.append(
                Offer(copy, Rank.ESSENTIAL + 8 if is_goal else Rank.STATEMENT, order=order, first=300)
            )
            for offer in offers.values() if is_goal else ():
                carried = offer.passage and offer.passage.message.carried
                if (
                    carried
                    and carried.section == "User Goal"
                    and offer.passage
                    and offer.passage.message.is_filler
                ):
                    offer.item.section, offer.item.note, offer.rank = (
                        "User Goal",
                        "The user's reply.",
                        Rank.ESSENTIAL + 8,
                    )
    return found


def _other_goal(session: Session) -> list[Offer]:
    options, clean = session.options, session.clean
    prompts = [
        entry for entry in session.history.entries if entry.author == "delegator" and entry.text.strip()
    ]
    if options.goal:
        whose = (
            "Given for this handoff; it replaces earlier requests."
            if options.goal_is_users
            else "Set by an agent, not by the user:"
        )
        provenance: Provenance = "user_facts" if options.goal_is_users else "assistant_interpretation"
        items = [
            BriefItem(section="User Goal", provenance=provenance, text=clean.text(options.goal), note=whose)
        ]
    elif prompts:
        note = "A prompt that an agent or a template wrote, not the user:"
        items = [
            BriefItem(
                section="User Goal",
                provenance="assistant_interpretation",
                text=clean.text(entry.text),
                turn=entry.turn,
                note=note,
            )
            for entry in (prompts if len(prompts) < 3 else [prompts[0], prompts[-1]])
        ]
    elif any(entry.kind == "plan" for entry in session.history.entries) and not options.known_to:
        text = "The user typed no request. The session worked from the assistant's plan, below."
        items = [BriefItem(section="User Goal", provenance="observed", text=text)]
    else:
        text = (
            "The user made no new request: the goal is unchanged."
            if options.known_to
            else "The session holds no request from the user."
        )
        items = [BriefItem(section="User Goal", provenance="observed", text=text)]
    share = options.budget * 0.3 / len(items)
    return [
        Offer(item, Rank.GOAL, order=LAST, first=max(share, 20), growth=Rank.USEFUL, most=options.budget)
        for item in items
    ]
