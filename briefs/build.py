"""A transcript to a brief. The same input gives the same bytes, and no model is called."""

from dataclasses import replace
from datetime import UTC, datetime

from briefs import closing
from briefs.assistant_sections import assistant_offers, question_offers
from briefs.budget import Chosen, Offer, Rank, fill, gather
from briefs.claims import find_doubts
from briefs.clean import counted
from briefs.observed import observed_offers
from briefs.options import BriefOptions, Workspace
from briefs.render import render
from briefs.session import Session, read_session
from briefs.tokens import estimate_tokens, weigh
from briefs.user_sections import user_offers
from briefs.wording import Kind
from schemas.brief import Brief, BriefItem, BriefMetadata
from schemas.errors import HubError
from schemas.transcript import Transcript


def build(transcript: Transcript, workspace: Workspace, options: BriefOptions) -> Brief:
    session = read_session(transcript, workspace, options)
    goal, offers = user_offers(session)
    doubts = find_doubts(session.history, session.work, session.clean)
    shown = {offer.item.text for offer in offers if offer.item.provenance == "assistant_interpretation"}
    questions = list(question_offers(session, doubts))
    shown |= {offer.item.text for offer in questions if offer.item.provenance == "assistant_interpretation"}
    offers += [
        *assistant_offers(session, goal, shown),
        *observed_offers(session),
        *questions,
        *closing.next_step(session, goal, doubts),
        *closing.source_notes(session),
    ]
    return _fit(session, closing.opening(session), offers)


def build_goal_and_rules(transcript: Transcript, workspace: Workspace, options: BriefOptions) -> Brief:
    """Only the user's words, for a reviewer who should not be swayed by the author's."""
    session = read_session(transcript, workspace, options)
    offers = [offer for offer in user_offers(session)[1] if offer.item.provenance == "user_facts"]
    for offer in offers:
        offer.needs = [needed for needed in offer.needs if needed.item.provenance == "user_facts"]
        offer.item.note = offer.item.note if offer.first and offer.item.note.startswith("Pasted") else ""
    opening = (
        "The user's goal and rules. Only `user_facts` are the user's words; where two differ, the later "
        "turn wins."
    )
    return _fit(session, opening, offers)


def _fit(session: Session, opening: str, offers: list[Offer]) -> Brief:
    budget, clean = session.options.budget, session.clean
    moment = datetime.fromtimestamp(int(session.workspace.now), UTC)
    metadata = BriefMetadata(session_id=closing.session_id(session), generated_at=moment)
    offers = [offer for offer in offers if offer.item.text]
    room = budget - weigh(render(metadata, opening, [closing.last_note(session, [], 0)]))
    while True:
        chosen = fill(offers, room)
        lost = [offer for offer in offers if offer.is_rule and offer not in chosen]
        omitted = _omitted(session, offers, chosen)
        items = [_masked(item, session) for item in gather(chosen)]
        items.append(closing.last_note(session, omitted if chosen else [], len(lost)))
        markdown = render(metadata, opening, items)
        if (over := estimate_tokens(markdown) - budget) <= 0:
            break
        if not chosen:
            raise HubError(
                f"A budget of {budget} tokens is too small: this brief's frame alone takes {budget + over}.",
                recovery=f"Use --budget {max(400, budget + over)} or more.",
                error_class="usage",
            )
        room -= over + 2
    warnings = [clean.text(warning) for warning in session.transcript.warnings]
    if lost:
        turns = [offer.item.turn for offer in lost if offer.item.turn is not None]
        where = f" ({closing.turn_ranges(turns)})" if turns else ""
        warnings.append(
            f"{counted(len(lost), 'rule')} of the user's did not fit in {budget} tokens{where}. Raise "
            "--budget."
        )
    if unsure := [offer.item.turn or 0 for offer in offers if offer not in chosen and _may_be_rule(offer)]:
        where = closing.turn_ranges(unsure)
        warnings.append(
            f"Statements that may be rules did not fit in {budget} tokens ({where}). Raise --budget."
        )
    if session.work.failing and any(offer.item.note.startswith("Contradicted") for offer in offers):
        warnings.append(
            "The assistant claimed a success that its tool results contradict. See Open Questions."
        )
    if secrets := closing.redacted(session):
        warnings.append(f"Secrets were redacted: {secrets}.")
    return Brief(
        markdown=markdown, metadata=metadata, opening=opening, warnings=warnings, items=items, omitted=omitted
    )


def _may_be_rule(offer: Offer) -> bool:
    passage = offer.passage
    return bool(
        passage and passage.kind == Kind.STATEMENT and offer.rank >= Rank.STATEMENT and not offer.is_rule
    )


def _masked(item: BriefItem, session: Session) -> BriefItem:
    """A secret may have been recognised only after this text was cleaned."""
    return replace(item, text=session.clean.mask_known(item.text), note=session.clean.mask_known(item.note))


def _omitted(session: Session, offers: list[Offer], chosen: Chosen) -> list[str]:
    whole: set[int] = set(session.said.thinned)
    kept: set[int] = set()
    inherited = 0
    for offer in offers:
        if offer.passage is None or offer.item.turn is None:
            continue
        if offer.item.origin:
            inherited += offer not in chosen
            continue
        if offer in chosen:
            kept.add(offer.item.turn)
        if chosen.get(offer) != offer.item.text:
            whole.add(offer.item.turn)
    omitted = []
    if (start := session.options.from_turn) and start > 1:
        omitted.append(f"all before turn {start}")
    if whole - kept:
        omitted.append(f"the user's messages of {closing.turn_ranges(list(whole - kept))}")
    if whole & kept:
        omitted.append(f"parts of {closing.turn_ranges(list(whole & kept))}")
    if inherited:
        omitted.append(f"{counted(inherited, 'sentence')} from an earlier brief")
    if session.said.resent:
        omitted.append(f"{closing.turn_ranges(session.said.resent)} (sent again later)")
    return omitted
