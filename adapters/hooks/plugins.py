"""What `aahub setup` asks of an adapter: the files and commands that put aahub into its CLI."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

NAME = "aahub"
ABOUT = "Kept rules, handoff and delegation across coding agents. `aahub setup --remove` removes it."
MANIFEST = {"name": NAME, "version": "1.0.0", "description": ABOUT}
"""Not aahub's own version: any change to a plugin's files cancels Codex's trust in it."""

HOOK_SECONDS = 10
PROMPT_SECONDS = 30
"""After these the CLI goes on without the hook. A prompt may be a command for aahub, which takes longer."""


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where a plugin goes, and what it calls."""

    env: Mapping[str, str]  # that in which the CLI starts
    aahub: str  # a program that takes aahub's arguments, and stays in place through an upgrade
    hook: list[str]  # the command that every hook runs
    accounts: Mapping[str, str]  # the id of each second account by its home, for a plugin that they share
    folder: Path  # one of aahub's own, for files that have no place among the CLI's
    skill: str  # the text of SKILL.md

    @property
    def hook_line(self) -> str:
        """It never fails, since a CLI can take a failure for a refusal."""
        return f"{shlex.join(self.hook)} 2>/dev/null || true"

    @property
    def mcp_servers(self) -> dict[str, Any]:
        return {"mcpServers": {NAME: {"command": self.aahub, "args": ["mcp"]}}}


@dataclass(frozen=True)
class Command:
    """One of the CLI's own, without the program's name. With `requests` it is a JSON-RPC server."""

    arguments: list[str]
    purpose: str = ""  # where the arguments do not tell
    requests: list[tuple[str, dict[str, Any]]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """The files that it should have, and how things stand in the CLI's settings now."""

    files: dict[Path, str]
    folder: Path | None = None  # one that the CLI loads whole, so it must hold nobody else's files
    add: list[Command] = field(default_factory=list)  # to run after the files have changed
    is_added: bool = True
    remove: list[Command] = field(default_factory=list)
    left_empty: list[Path] = field(default_factory=list)  # folders that the CLI makes for it and forgets
    consent: str | None = None  # what the user must confirm in the CLI, after each change too
    has_consent: bool = True
    switched_off: str | None = None  # which setting keeps its hooks from running


class Installer(Protocol):
    """An adapter's `plugin` module."""

    HOME_VARIABLE: str
    """It moves the folder that the CLI loads plugins from."""

    def home(self, env: Mapping[str, str]) -> Path: ...

    def plugin(self, site: Site) -> Plugin: ...


def json_file(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def command_hook(line: str, timeout: int, **more: Any) -> list[dict[str, Any]]:
    """An event's value in `hooks/hooks.json`."""
    return [{"hooks": [{"type": "command", "command": line, "timeout": timeout, **more}]}]
