"""With `keep_sessions`, follows a session as it grows, for a user who never runs aahub itself."""

from adapters.hooks.moments import Answer, Moment
from hub.sessions.keeping_times import keep_in_background


def handle(moment: Moment, answer: Answer) -> None:
    if moment.kind == "ended":
        keep_in_background(unless_within=0)
    else:
        keep_in_background()
