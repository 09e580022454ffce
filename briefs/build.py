"""A transcript to a brief. The same input gives the same bytes, and no model is called."""

from datetime import UTC, datetime

from briefs import frame
from briefs.assistant_sections import assistant_offers, question_offers
from briefs.budget import Offer, Why, fill, gather
from briefs.claims import find_doubts
from briefs.clean import counted
from briefs.kept import is_kept
from briefs.observed import observed_offers
from briefs.options import BriefOptions, Workspace
from briefs.render import SECTIONS, render, session_name
from briefs.session import Session, read_session
from briefs.tokens import estimate_tokens, weigh
from briefs.user_sections import user_offers
from schemas.brief import Brief, BriefMetadata
from schemas.errors import usage_error
from schemas.transcript import Transcript

_LIST_OF_OMISSIONS = 30  # tokens, as a first guess


def build(transcript: Transcript, workspace: Workspace, options: BriefOptions) -> Brief:
    session = read_session(transcript, workspace, options)
    doubts = find_doubts(session.history, session.work, session.clean)
    users = user_offers(session)
    offers = [*users, *assistant_offers(session, users), *question_offers(session, doubts)]
    offers += [*frame.source_notes(session), *frame.next_step(session, doubts), *observed_offers(session)]
    brief = _fit(session, frame.opening(session), offers)
    if any(doubt.verdict == "Contradicted" for doubt in doubts):
        brief.warnings.append("The assistant claimed a success that its tool results contradict.")
    return brief


def build_goal_and_rules(transcript: Transcript, workspace: Workspace, options: BriefOptions) -> Brief:
    """Only the user's words, for a reviewer who should not be swayed by the author's."""
    session = read_session(transcript, workspace, options)
    offers = [offer for offer in user_offers(session) if offer.item.provenance == "user_facts"]
    for offer in offers:
        offer.needs = [needed for needed in offer.needs if needed.item.provenance == "user_facts"]
        offer.item.note, offer.item.unfinished = "", False
    return _fit(session, f"The user's goal and rules. {frame.HOW_TO_READ}", offers)


def _fit(session: Session, opening: str, offers: list[Offer]) -> Brief:
    budget, clean = session.options.budget, session.clean
    moment = datetime.fromtimestamp(int(session.workspace.now), UTC)
    metadata = BriefMetadata(session_id=session_name(session.transcript, clean), generated_at=moment)
    offers = [offer for offer in offers if offer.item.text]
    room = budget - weigh(render(metadata, opening, [frame.last_note(session, [], 0)])) - _LIST_OF_OMISSIONS
    while True:
        chosen = fill(offers, room)
        said = "\n".join(text for offer, text in chosen.items() if offer.item.provenance == "user_facts")
        users = [offer for offer in offers if offer.item.provenance == "user_facts"]
        missed = [each for each in users if chosen.get(each) != each.item.text and each.item.text not in said]
        lost = [offer.item for offer in missed if offer.why in (Why.RULE, Why.LISTED_RULE)]
        omitted = frame.omissions(session, offers, chosen, missed)
        items = sorted(gather(chosen), key=lambda item: SECTIONS.index(item.section))
        for item in items:  # a secret may have been recognised only after this text was cleaned
            item.text, item.note = clean.mask_known(item.text), clean.mask_known(item.note)
        items.append(frame.last_note(session, omitted if chosen else [], len(lost)))
        markdown = render(metadata, opening, items)
        if (over := estimate_tokens(markdown) - budget) <= 0:
            break
        if not chosen:
            raise usage_error(
                f"A budget of {budget} tokens is too small: this brief's frame alone takes {budget + over}.",
                f"Use --budget {max(400, budget + over)} or more.",
            )
        room -= over + 2
    warnings = [clean.text(warning) for warning in session.transcript.warnings]
    unsure = [offer.item for offer in missed if offer.why == Why.LIKELY_RULE and offer not in chosen]
    for what, gone in ((f"{counted(len(lost), 'rule')} of the user's", lost), ("Possible rules", unsure)):
        turns = {item.turn or 0 for item in gone if not is_kept(item)}
        places = ["`aahub rules`"] * any(map(is_kept, gone)) + [frame.turn_ranges(turns)] * bool(turns)
        where = ", ".join(places)
        warnings += [f"{what} did not fit in {budget} tokens ({where}). Raise --budget."] if gone else []
    if secrets := frame.redacted(session):
        warnings.append(f"Secrets were redacted: {secrets}.")
    return Brief(
        markdown=markdown, metadata=metadata, opening=opening, warnings=warnings, items=items, omitted=omitted
    )
