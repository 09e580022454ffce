"""What runs in the pane that a handoff from inside a CLI opens."""

import os
import sys
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import psutil

from adapters.host.ancestry import programs_above
from adapters.host.panes import in_this_pane
from adapters.host.process_tree import environment_of
from adapters.registry import CLIS, without_outer_sessions


def main(*quoted: str) -> None:
    """Takes the pid and the folder of the process that asked for the pane, and the arguments of `handoff`."""
    pid, cwd, *arguments = (os.fsdecode(unquote_to_bytes(word)) for word in quoted)
    with suppress(psutil.Error):
        env = in_this_pane(without_outer_sessions(_users_environment(int(pid))), os.environ)
        os.environ.clear()
        os.environ.update(env)
    os.chdir(cwd)
    from hub.cli.main import run

    code = run(["handoff", *arguments])
    if code not in (0, 130):  # the pane would close over the last words
        with suppress(EOFError, KeyboardInterrupt):
            input("Press Enter to close this pane.")
    sys.exit(code)


def _users_environment(pid: int) -> dict[str, str]:
    """That in which the user started the CLI, with their logins and PATH.

    A pane has only the multiplexer's, and a CLI gives its commands one without keys, colours or an editor.
    """
    own = environment_of(psutil.Process(pid)) or dict(os.environ)
    with suppress(psutil.Error):
        for env in filter(None, map(environment_of, programs_above(pid))):
            if not any(env.get(cli.shell_marker) for cli in CLIS):
                return env if all(env.get(name) == own.get(name) for name in ("HOME", "AAHUB_HOME")) else own
    return own
