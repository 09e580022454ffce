"""The environment that an agent starts in, which decides its account, its provider and its model.

`environment("work")` is that of an agent now. `environment(task.agent, spec.variables)` is that of a task.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from adapters.accounts import Variables
from adapters.host.folders import named_folder
from adapters.registry import CLIS
from hub.config.folders import DATA_VARIABLE
from hub.config.paths import data_dir, expanded
from hub.config.secrets import without_secrets
from hub.config.settings import load_settings
from schemas.ids import BUILT_IN, KeptVariables

DISPLACED = "AAHUB_OUTER_"
"""Before a variable's name: its value where aahub started the agent, for an aahub that this agent calls."""


def cli_of(agent: str) -> str:
    """The CLI that a second account belongs to. Any other agent is its own."""
    if agent == BUILT_IN or any(cli.id == agent for cli in CLIS):  # works while the settings are broken
        return agent
    return load_settings().agent(agent).like or agent


def accounts_like(agent: str) -> list[str]:
    """All the accounts of this agent's CLI."""
    cli = cli_of(agent)
    return [cli, *(name for name, table in load_settings().agents.items() if table.like == cli)]


def variables_of(agent: str) -> Variables | None:
    cli = cli_of(agent)
    return next((each.variables for each in CLIS if each.id == cli), None)


def current_variables() -> KeptVariables:
    """What a task or a schedule keeps of this environment."""
    env = _own_environment()
    return {
        cli.id: {name: _kept_value(name, value, own) for name, value in env.items() if own.has(name)}
        for cli in CLIS
        if (own := cli.variables)
    }


def _kept_value(name: str, value: str, variables: Variables) -> str | None:
    if name == variables.home and value and not Path(value).is_absolute():
        return str(Path(value).absolute())
    if name in variables.places or not value:
        return value
    if name in variables.secrets:
        return None
    if "://" in value:
        return None if "@" in value or "?" in value or without_secrets(value) != value else value
    return value if os.path.isabs(value) or without_secrets(value) == value else None  # noqa: PTH117


def environment(agent: str, kept: KeptVariables | None = None, *, any_key: bool = False) -> dict[str, str]:
    """The whole environment to start an agent in, or to look for its files.

    A key that was unset when the variables were kept stays unset, and a second account does not get the
    first one's. `any_key` lets both through.
    """
    outer, variables = _own_environment(), variables_of(agent)
    env = dict(outer)
    for cli, then in (kept or {}).items():  # the other CLIs' too, for the tasks that this agent starts
        if cli != cli_of(agent) and (theirs := variables_of(cli)):
            keys = {name: outer[name] for name in theirs.secrets if name in outer}
            env = _as_kept(env, theirs, then) | keys
    if variables is None:
        return env
    if (then_own := (kept or {}).get(cli_of(agent))) is not None:
        env = _as_kept(env, variables, then_own)
    settings = load_settings().agent(agent)
    if settings.home:
        # With a gateway's address and without its key, this account's own login would be sent there.
        has_own_login = settings.like and not any(map(env.get, variables.addresses_in(env)))
        dropped = (*variables.stores, *(variables.secrets if has_own_login else ()))
        env = {name: value for name, value in env.items() if name not in dropped}
        env[variables.home] = str(expanded(settings.home))
        # Told its usual folder, Claude Code finds other settings and another login than by itself.
        if account_key(agent, env) == cli_of(agent) and outer.get(variables.home) != env[variables.home]:
            del env[variables.home]
        env[DISPLACED + variables.home] = outer.get(variables.home, "")
    if any_key:
        env |= {name: outer[name] for name in variables.secrets if name in outer}
    if env.get("XDG_DATA_HOME") != os.environ.get("XDG_DATA_HOME"):  # which would move aahub's own too
        env[DATA_VARIABLE] = str(data_dir())
    return env


def _as_kept(env: dict[str, str], variables: Variables, then: dict[str, str | None]) -> dict[str, str]:
    values = {name: env.get(name) if value is None else value for name, value in then.items()}
    others = {name: value for name, value in env.items() if not variables.has(name)}
    return others | {name: value for name, value in values.items() if value is not None}


def _own_environment() -> dict[str, str]:
    """In the shell of a second account, the CLI's own id still means the first."""
    env = dict(os.environ)
    for marker in [name for name in env if name.startswith(DISPLACED)]:
        env.pop(name := marker.removeprefix(DISPLACED), None)
        if value := env.pop(marker):
            env[name] = value
    return env


def missing_secrets(agent: str, kept: KeptVariables | None) -> list[str]:
    """Those that were set when the variables were kept, and are not now."""
    then = (kept or {}).get(cli_of(agent), {})
    return [name for name, value in then.items() if value is None and not os.environ.get(name)]


def home_of(agent: str, env: Mapping[str, str]) -> Path | None:
    """The real folder of the account that the agent has in this environment."""
    variables = variables_of(agent)
    return (
        Path(os.path.realpath(named_folder(env, variables.home, variables.default_home)))
        if variables
        else None
    )


def account_key(agent: str, env: Mapping[str, str]) -> str:
    """Is the same for two agents or environments only if they have the same account."""
    home, usual = home_of(agent, env), {name: env[name] for name in ("HOME", "USERPROFILE") if name in env}
    return cli_of(agent) if home == home_of(agent, usual) else f"{cli_of(agent)}@{str(home)!a}"


def places_in(agent: str, env: Mapping[str, str | None]) -> dict[str, str]:
    """The variables that say where the agent's sessions are."""
    variables = variables_of(agent)
    return {name: value for name in (variables.places if variables else ()) if (value := env.get(name))}
