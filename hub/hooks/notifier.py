"""Runs `notify_command` once for a wait that is not answered soon. A user at the screen hears nothing."""

import time

from hub.agents.catalog import find_adapter
from hub.config.paths import from_home
from hub.config.settings import load_settings
from hub.sessions.waiting import read_wait
from hub.tasks.notify import notify_of_session

_WORK_IS_HELD_UP = 5


def main(path: str, began: str) -> None:
    settings, at = load_settings(), float(began)
    while settings.notify_command and (wait := read_wait(path)) and wait["at"] == at:
        delay = settings.notify_after
        left = at + (delay if wait["reason"] == "turn_ended" else min(delay, _WORK_IS_HELD_UP)) - time.time()
        if left <= 0:
            said = f"{find_adapter(wait['agent']).label} in {from_home(wait['cwd'])}"
            return notify_of_session(
                wait["agent"], wait["id"], f"{said}: {wait['text'] or 'it has answered'}"
            )
        time.sleep(min(left, 1))
    return None
