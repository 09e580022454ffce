"""Leaves the evidence by which `aahub agents` knows that the hooks run, and clears up old notes."""

import os
import time

from adapters.hooks.moments import Answer, Moment
from hub.config.hook_files import hook_file, last_run_file, write_hook_file

_DAY = 24 * 3600
_NOTES_KEPT = 90 * _DAY


def handle(moment: Moment, answer: Answer) -> None:
    path, now = last_run_file(moment.session.agent), time.time()
    is_new_day = os.path.exists(path) and os.path.getmtime(path) // _DAY != now // _DAY
    write_hook_file(path, b"")
    if is_new_day and os.path.isdir(notes := hook_file("sessions")):
        for entry in os.scandir(notes):
            if entry.stat().st_mtime < now - _NOTES_KEPT:
                os.unlink(entry)
