"""Codex gives its MCP servers only a few variables, so aahub's own are read from the client's process.

Without them the server would use another data folder than the user's `aahub tasks approve`, and would
not know that it runs under a task's ceiling, or in which account. Keys that are held back stay so.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

import psutil

from adapters.host.process_tree import environment_of
from adapters.registry import CLIS
from hub.config.accounts import DISPLACED
from hub.config.folders import DATA_VARIABLE
from hub.task_marker import MARKERS

_RESTORED = (
    *MARKERS,
    "AAHUB_HOME",
    DATA_VARIABLE,
    "AAHUB_SYSTEM_BIN_DIRS",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "OLLAMA_HOST",
    "LLAMA_ARG_HOST",
    "LLAMA_ARG_PORT",
)
_ACCOUNTS = tuple(
    prefix + name
    for cli in CLIS
    if cli.variables
    for name in cli.variables.places
    for prefix in ("", DISPLACED)
)
_LAUNCHER = re.compile(r"aahub\S* mcp\b")


def restore_environment() -> None:
    with suppress(psutil.Error, OSError, SystemError):
        for theirs in filter(None, map(environment_of, _starters())):
            if theirs.get("HOME") != os.environ.get("HOME"):  # set apart on purpose
                break
            os.environ.update(
                {
                    name: theirs[name]
                    for name in (*_RESTORED, *_ACCOUNTS)
                    if name in theirs.keys() - os.environ
                }
            )
    _forget_first_session()


def _starters() -> Iterator[psutil.Process]:
    """Any launchers, such as `uvx` or a shell, and then the client."""
    process = psutil.Process().parent()
    while process:
        yield process
        process = process.parent() if _LAUNCHER.search(" ".join(process.cmdline())) else None


def _forget_first_session() -> None:
    """The server outlives the session that its environment names, as after a `/clear`."""
    for native in filter(None, (adapter.native for adapter in CLIS)):
        for name in os.environ.keys() - native.without_outer_session(os.environ).keys():
            del os.environ[name]
