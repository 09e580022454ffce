"""What is particular to an account other than the one that the user's shell has."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from adapters.detection import Problem
from adapters.host.system import WINDOWS
from adapters.registry import Adapter
from hub.config.accounts import home_of
from hub.config.settings import AgentSettings


def for_account(advice: str, adapter: Adapter, env: Mapping[str, str], *, on_login: bool = False) -> str:
    """The advice with each of the CLI's commands aimed at this account. A bare one would log another out."""
    variables, program = adapter.variables, adapter.detect.PROGRAM
    if not (variables and program) or home_of(adapter.id, env) == home_of(adapter.id, os.environ):
        return advice
    if home := env.get(variables.home):
        lead = f"{variables.home}={shlex.quote(home)} "
    else:
        lead = f"env -u {variables.home} "
    if WINDOWS:
        lead = f"$env:{variables.home}='{(home or '').replace(chr(39), chr(39) * 2)}'; "
    aimed = re.sub(rf"`(?={re.escape(program.name)}[ `])", lambda _: f"`{lead}", advice)
    if on_login and lead not in aimed:
        return f"{aimed} This account starts with `{lead}{program.name}`."
    return aimed


def aimed_at(problem: Problem, adapter: Adapter, env: Mapping[str, str]) -> Problem:
    return replace(problem, recovery=for_account(problem.recovery, adapter, env))


def home_problem(agent: str, settings: AgentSettings, env: Mapping[str, str], log_in: str) -> Problem | None:
    set_home = f"`aahub config set agents.{agent}.home FOLDER`"
    if settings.like and not settings.home:
        return Problem(
            reason=f"The account `{agent}` has no `home`, the folder of its login and its sessions.",
            impact="It is not started, since it would use the first account.",
            recovery=f"Run {set_home}.",
            error_class="config",
        )
    if settings.home and not os.path.isdir(home := str(home_of(agent, env))):  # noqa: PTH112 - never raises
        return Problem(
            reason=f"Its home, {home}, is not a folder.",
            impact="It has no login of its own, so it is not picked. If you name it, it is tried anyway.",
            recovery=f"Correct it with {set_home}, or make the folder. {log_in}",
            error_class="auth",
            guess=True,
        )
    return None


def secrets_problem(missing: list[str], addresses: list[str], env: Mapping[str, str]) -> Problem:
    """The task or schedule was made with a login, or an address, that is not in this environment."""
    names = ", ".join(missing)
    is_misdirected = any(name in missing or env.get(name) != os.environ.get(name) for name in addresses)
    return Problem(
        reason=f"This was set up with {names}, which is secret, so it was not kept, and is not set here.",
        impact="It is not started, since a login would be sent to a server that it is not meant for."
        if is_misdirected
        else "Another login is used, if there is one.",
        recovery=f"Set {names} again. For the service, put it in service.env beside config.toml.",
        error_class="auth" if is_misdirected else None,
    )
