"""Hand off from inside a CLI, whose screen has the terminal: in a new pane, or else by the next command."""

import os
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from adapters.host.panes import open_pane
from adapters.registry import CLIS
from hub.agents.catalog import find_adapter
from hub.internal import internal_command
from hub.sessions.handoff_ready import HandoffRequest, save_ready
from hub.sessions.reading import read_session
from hub.task_marker import calling_tasks
from hub.work.handoff import require_own_ui
from schemas.text import one_line

_PANE_PATIENCE = 10


def is_inside_a_screen(*, has_terminal: bool) -> bool:
    """With a terminal, a CLI's variable may only have been inherited, as by an editor that it started."""
    return not calling_tasks() and any(
        os.environ.get(cli.shell_marker) and (cli.shell_has_terminal or not has_terminal) for cli in CLIS
    )


def leave(request: HandoffRequest, *, yes: bool = False) -> str:
    """Returns what to tell the user. `yes` holds in a pane alone: a later command has its own flags."""
    require_own_ui(request.to)
    source = read_session(request.ref, Path(request.cwd))
    request = replace(request, ref=request.ref or source.ref)
    ready = save_ready(request)
    what = f'The handoff of "{one_line(source.title or source.id, 50)}"'
    what += f" to {find_adapter(request.to.partition(':')[0]).label}" if request.to else ""
    words = (str(os.getpid()), request.cwd, *["--yes"] * yes, "--", str(request.ref))
    try:
        # Quoted, since tmux and kitty give a meaning to some arguments.
        pane = open_pane(
            internal_command("cli.pane", *(quote(os.fsencode(word)) for word in words)), os.environ
        )
    except OSError as error:
        why = f" No pane was opened ({one_line(str(error), 200)})."
    else:
        if pane and _is_taken(ready):
            return f"{what} is open in a new {pane} pane."
        why = f" The new {pane} pane did not take it." if pane else ""
    return f"{what} is ready.{why} Quit, or open another terminal, and run `aahub handoff` within an hour."


def _is_taken(ready: Path) -> bool:
    deadline = time.monotonic() + _PANE_PATIENCE
    while ready.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return not ready.exists()
