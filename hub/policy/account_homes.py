"""An account's home holds the same settings and hooks as `~/.claude` or `~/.codex`, under any name."""

import os
from functools import cache
from pathlib import Path


def under_usual_names(path: Path) -> list[str]:
    """What the path would be called in the default home of each account that holds it."""
    return [
        f"{usual}/{path.relative_to(home).as_posix()}"
        for home, usual in account_homes()
        if path.is_relative_to(home)
    ]


@cache
def account_homes() -> set[tuple[Path, str]]:
    """Those in the settings, in this environment and of the running tasks, each with its usual name."""
    from adapters.registry import CLIS
    from hub.config.accounts import accounts_like, environment, home_of, variables_of
    from hub.store.db import database_path
    from hub.store.tasks import places_of_live

    accounts = [(agent, environment(agent)) for cli in CLIS for agent in accounts_like(cli.id)]
    if database_path().exists():
        accounts += [(agent, os.environ | places) for agent, places in places_of_live()]
    return {
        (home, variables.project_folder)
        for agent, env in accounts
        if (variables := variables_of(agent)) and variables.project_folder and (home := home_of(agent, env))
    }
