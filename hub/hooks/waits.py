"""Keeps the inbox told of whether the session waits for the user."""

import time

from adapters.hooks.moments import Answer, Moment
from hub.config.folders import may_be_set
from hub.sessions.waiting import begin_wait, end_wait, read_wait, wait_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hub.sessions.waiting import Reason


def handle(moment: Moment, answer: Answer) -> None:
    path = wait_file(moment.session.agent, moment.session.id)
    match moment.kind:
        case "turn_end" if not answer.send_back:
            _begin(moment, "turn_ended", "")
        case "waiting" if not (wait := read_wait(path)) or wait["reason"] == "asks":  # else it is a reminder
            text = _redacted(moment.text)
            if not wait or wait["text"] != text:
                _begin(moment, "asks", text)
        case "quota_spent" if not (wait := read_wait(path)) or wait["reason"] != "quota":  # else a retry
            _begin(moment, "quota", _redacted(moment.text))
        case "ended" if (wait := read_wait(path)) and wait["reason"] != "quota":
            end_wait(path)
        case "prompt" | "before_tool" | "answered" if not answer.take_prompt:
            end_wait(path)


def _redacted(text: str) -> str:
    from hub.config.secrets import without_secrets

    return without_secrets(text[:2_000])


def _begin(moment: Moment, reason: "Reason", text: str) -> None:
    from adapters.host.ancestry import calling_program

    session, at = moment.session, time.time()
    if not session.id:
        return
    begin_wait(
        {
            "agent": session.agent,
            "id": session.id,
            "cwd": session.cwd,
            "transcript": session.transcript,
            "reason": reason,
            "text": text,
            "at": at,
            "process": calling_program(),
        }
    )
    if may_be_set("notify_command"):
        from hub.internal import start_in_background

        start_in_background("hooks.notifier", wait_file(session.agent, session.id), repr(at))
