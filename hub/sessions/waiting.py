"""The sessions that wait for the user in a CLI's own screen, as its hooks told: a small file for each.

Most hooks end a wait, so this module imports nothing slow.
"""

import os
import time

from hub.config.hook_files import hook_file, session_file, write_hook_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict

    Reason = Literal["asks", "turn_ended", "quota"]

    class Wait(TypedDict):
        agent: str
        id: str
        cwd: str
        transcript: str
        reason: Reason
        text: str  # redacted
        at: float
        process: tuple[int, float]  # the CLI's pid and start time


STALE_SECONDS = 12 * 3600
_WRITES_LAG = 3
_HOOKS_START_WITHIN = 0.5
_HOOKS_END_WITHIN = 2


def wait_file(agent: str, session_id: str) -> str:
    return session_file("waiting", agent, session_id) + ".json"


def begin_wait(wait: "Wait") -> None:
    import json

    write_hook_file(wait_file(wait["agent"], wait["id"]), json.dumps(wait).encode())


def end_wait(path: str) -> None:
    try:  # noqa: SIM105  # contextlib is slow to import
        os.unlink(path)
    except OSError:
        pass


def read_wait(path: str) -> "Wait | None":
    """None if there is none, or if it is over."""
    try:
        with open(path, encoding="utf-8") as file:
            import json

            wait: Wait = json.load(file)
        if not _is_over(wait):
            return wait
    except OSError:
        return None
    except (ValueError, TypeError, KeyError):
        pass
    end_wait(path)
    return None


def current_waits() -> "list[Wait]":
    folder = hook_file("waiting")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [wait for name in names if name.endswith(".json") and (wait := read_wait(f"{folder}/{name}"))]


def _is_over(wait: "Wait") -> bool:
    """No hook tells of an answer to a request, or of a CLI that was killed. Cut-off work outlives its CLI."""
    if abs(time.time() - wait["at"]) > STALE_SECONDS:
        return True
    if wait["reason"] == "quota":
        return False
    may_be_answered = wait["reason"] == "asks" and os.path.isfile(wait["transcript"])
    if may_be_answered and os.path.getmtime(wait["transcript"]) > wait["at"] + _WRITES_LAG:
        return True
    from adapters.host.ancestry import still_runs

    return not still_runs(*wait["process"]) or (wait["reason"] == "asks" and _runs_a_command(wait))


def _runs_a_command(wait: "Wait") -> bool:
    """One that began after the request, so it was allowed. A CLI's server may run other sessions' too."""
    from adapters.host.ancestry import environments_of_children
    from adapters.registry import CLIS

    after, before = wait["at"] + _HOOKS_START_WITHIN, time.time() - _HOOKS_END_WITHIN
    return any(
        env.get(cli.shell_marker) and cli.native and cli.native.outer_session(env) in (None, wait["id"])
        for env in environments_of_children(wait["process"][0], after, before)
        for cli in CLIS
    )
