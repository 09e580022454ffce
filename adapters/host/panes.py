"""A new pane beside this one, in the terminals and multiplexers that a program can ask for one."""

import subprocess
from collections.abc import Mapping
from typing import NamedTuple

_PATIENCE = 5


class Splitter(NamedTuple):
    name: str
    variable: str  # set in each of its panes
    command: str  # the program to run comes after these words


# A multiplexer comes first, since it inherits the variables of the terminal that it runs in.
_SPLITTERS = (
    Splitter("tmux", "TMUX", "tmux split-window -h --"),
    Splitter("zellij", "ZELLIJ", "zellij run --close-on-exit --name aahub --"),
    Splitter("WezTerm", "WEZTERM_PANE", "wezterm cli split-pane --right --"),
    # With no socket, kitty would answer on the terminal, which the agent's UI is reading.
    Splitter("kitty", "KITTY_LISTEN_ON", "kitty @ launch --type=window --"),
)
# Codex's shared server has these from the first screen that it served. The pane in use is found without them.
_MAY_BE_STALE = ("TMUX_PANE", "WEZTERM_PANE", "KITTY_WINDOW_ID")
_OF_THE_PANE = ("TERM", "COLORTERM", "COLUMNS", "LINES", "TMUX", "ZELLIJ", "WEZTERM_", "KITTY_")


def open_pane(command: list[str], env: Mapping[str, str]) -> str | None:
    """The name of what opened it, or None where there is no such thing. Raises OSError if it refuses."""
    splitter = next((each for each in _SPLITTERS if env.get(each.variable)), None)
    if splitter is None:
        return None
    try:
        done = subprocess.run(
            [*splitter.command.split(), *command],
            env={name: value for name, value in env.items() if name not in _MAY_BE_STALE},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{splitter.name} did not answer") from None
    except OSError as error:
        raise OSError(f"cannot run {splitter.name}: {error.strerror}") from None
    if done.returncode:
        raise OSError(f"{splitter.name} said: {done.stderr.decode(errors='replace').strip() or 'nothing'}")
    return splitter.name


def in_this_pane(env: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """Another pane's environment, with what `own` says of the terminal."""
    brought = {name: value for name, value in env.items() if not name.startswith(_OF_THE_PANE)}
    return brought | {name: value for name, value in own.items() if name.startswith(_OF_THE_PANE)}
