"""Sends a refuted claim of success back to the model, once."""

from adapters.hooks.moments import Answer, Moment
from briefs.claim_hints import may_claim


def handle(moment: Moment, answer: Answer) -> None:
    if moment.sent_back or not may_claim(moment.text):
        return
    from hub.sessions.running import RunningSession
    from hub.work.false_claims import refute

    session = moment.session
    found = refute(moment.text, RunningSession(session.cli, session.agent, session.id, session.transcript))
    if found and found.call_id != session.notes.get("refuted_by"):  # a model can wake again unprompted
        session.notes["refuted_by"], answer.send_back = found.call_id, found.message
