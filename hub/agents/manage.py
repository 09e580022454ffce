"""The user's choices about agents, each checked before it is saved."""

import os
from pathlib import Path

from adapters.discovery.locating import configured_program
from hub.agents.catalog import find_adapter
from hub.agents.inspecting import inspect
from hub.agents.status import mark_shown, statuses_of
from hub.config.editing import set_keys
from hub.config.keys import Key
from hub.config.settings import load_settings
from hub.config.sharing import read_import
from schemas.errors import HubError


def set_enabled(name: str, enabled: bool) -> None:
    set_keys({("agents", find_adapter(name).id, "enabled"): enabled})


def check_can_be_default(name: str) -> str:
    """The agent's id."""
    agents = inspect([find_adapter(name)], retry_failed=True)
    status = statuses_of(agents)[0]
    if not status.is_usable:
        raise HubError(
            f"{status.label} is {status.state}, so it cannot be the default. {status.reason}",
            recovery=str(status.recovery),
            error_class="no_agent",
        )
    mark_shown(agents)
    return status.id


def set_default(name: str | None) -> None:
    """With None, aahub picks by itself again."""
    set_keys({"default_agent": check_can_be_default(name) if name is not None else None})


def set_order(names: list[str]) -> None:
    parts = (part for name in names for part in name.split(",") if part)
    set_keys({"agent_order": list(dict.fromkeys(find_adapter(part).id for part in parts))})


def set_path(name: str, path: str) -> None:
    """Links are kept as they are: an installer moves their targets with every update."""
    adapter = find_adapter(name)
    if adapter.detect.PROGRAM is None and not load_settings().agent(adapter.id).command:
        raise HubError(f"{adapter.label} is part of aahub and has no path.", recovery="Name one of the CLIs.")
    saved = path if path.startswith("~") else str(Path(path).absolute())
    if configured_program(saved, os.environ) is None:
        raise HubError(
            f"`{path}` is not a program that can be run.",
            recovery="Give the path of the executable file itself. Nothing was changed.",
        )
    set_keys({("agents", adapter.id, "path"): saved})


def set_billing(name: str, billing: str) -> None:
    set_keys({("agents", find_adapter(name).id, "billing"): billing})


def import_settings(file: Path) -> tuple[dict[Key, object], dict[Key, str]]:
    """What was set, and what was left out, each with why. A default from elsewhere may not work here."""
    changes, skipped = read_import(file)
    if default := changes.get(("default_agent",)):
        try:
            check_can_be_default(default)
        except HubError as error:
            del changes["default_agent",]
            skipped["default_agent",] = error.failure.message
    set_keys(changes)
    return changes, skipped
