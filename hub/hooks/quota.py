"""Records what a screen knows of its quota, and shows there who has room."""

from adapters.hooks.moments import Answer, Moment

_WAS_SPENT = "quota_was_spent"


def handle(moment: Moment, answer: Answer) -> None:
    session = moment.session
    if moment.kind == "turn_end" and not session.notes.pop(_WAS_SPENT, False):
        return
    from hub.agents.status import list_agents
    from hub.wording.agents import quotas_line, room_line
    from hub.work.quota import others_with_room, record_reading

    if moment.kind == "turn_end":
        record_reading(session.agent, None)
    elif moment.kind == "quota_spent":
        session.notes[_WAS_SPENT] = True
        if moment.limits:
            record_reading(session.agent, moment.limits)
        answer.notices.append(room_line(others_with_room(session.agent), session.command))
    else:
        if moment.limits and _WAS_SPENT not in session.notes:  # its figure may be from before that
            record_reading(session.agent, moment.limits)
        answer.status = quotas_line(list_agents(shown=True))
