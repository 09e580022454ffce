"""Gives the model back what the user typed, after a compaction."""

from adapters.hooks.moments import Answer, Moment


def handle(moment: Moment, answer: Answer) -> None:
    from hub.policy.kept_rules import rules_in, texts_of
    from hub.sessions.running import RunningSession
    from hub.work.typed_words import what_was_typed

    session = moment.session
    running = RunningSession(session.cli, session.agent, session.id, session.transcript)
    known = [text for text in texts_of(rules_in(session.cwd)) if text in answer.text]
    if text := what_was_typed(running, answer.room, known=known):
        answer.add_text(text)
