"""`aahub handoff` as a slash command, or typed in place of a prompt. No model is called."""

from adapters.hooks.moments import Answer, Moment

_FLAGS = ("--to", "--new", "--yes", "-y", "--no-record")
_NOTHING_YET = "This session has nothing to hand off yet."


def handle(moment: Moment, answer: Answer) -> None:
    """A prompt that only starts with those words is for the model."""
    words = moment.text.replace("--to=", "--to ").split() if len(moment.text) < 200 else []
    names = [word for word in words[2:] if word not in _FLAGS]
    is_handoff = [word.lower() for word in words[:2]] == ["aahub", "handoff"] and len(names) < 2
    if not is_handoff and moment.kind == "prompt":
        return
    from hub.failures import explain

    try:
        answer.take_prompt = _hand_off(moment, words, names) if is_handoff else _help(moment)
    except Exception as error:  # or else the words would go to the model
        failure = explain(error)
        answer.take_prompt = f"{failure.message} {failure.recovery}"


def _hand_off(moment: Moment, words: list[str], names: list[str]) -> str:
    from hub.sessions.handoff_ready import HandoffRequest
    from hub.work.leaving import leave
    from schemas.errors import HubError
    from schemas.text import printable

    if not moment.session.id:
        return _NOTHING_YET
    request = HandoffRequest(
        ref=f"{moment.session.agent}:{moment.session.id}",
        to=names[0] if names else None,
        new="--new" in words,
        no_record="--no-record" in words,
        cwd=moment.session.cwd,
    )
    try:
        return printable(leave(request, yes="--yes" in words or "-y" in words))
    except HubError as error:
        if error.failure.class_ != "unknown_session":
            raise
        return _NOTHING_YET


def _help(moment: Moment) -> str:
    from hub.wording.agents import room_line
    from hub.work.quota import others_with_room

    return room_line(others_with_room(moment.session.agent), moment.session.command)
