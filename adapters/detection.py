"""What the hub asks of an adapter's `detect` module. Provisional for third-party adapters.

A detector starts no process and writes nothing. It describes its program, which the hub finds and
probes, and judges the login from the names and shapes of files and variables.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from adapters.host.folders import named_folder
from adapters.host.system import user_home
from schemas.agents import Billing, Capabilities, Limits, Login


@dataclass(frozen=True, kw_only=True)
class Program:
    """An agent's command.

    `places` are folders that its own installer uses; they may hold `~`, `$VARIABLE` and `*`.
    `helps` are the argument lists whose output names its features; with none it is never probed.
    `scratch_variables` are pointed into a throwaway folder while it is probed: those with a true value
    at a folder that exists, the others at one that does not.
    """

    name: str
    install: str
    arguments: tuple[str, ...] = ()
    npm_package: str | None = None
    tested_version: str | None = None
    places: tuple[str, ...] = ()
    helps: tuple[tuple[str, ...], ...] = ()
    scratch_variables: Mapping[str, bool] = field(default_factory=dict)
    probe_env: Mapping[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Probe:
    """What a program's `--version` and `--help` gave, or the cause of their `failure`."""

    version: str | None = None
    features: list[str] = field(default_factory=list)
    failure: str | None = None
    timed_out: bool = False
    node_problem: str | None = None
    checked_at: float = field(default_factory=time.time)


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What a detector judges. `features` is None where the program's help told nothing."""

    env: Mapping[str, str]
    cwd: Path
    features: frozenset[str] | None = None

    @property
    def home(self) -> Path:
        return user_home(self.env)

    def folder(self, variable: str, default: str) -> Path:
        return named_folder(self.env, variable, default)

    def lacks(self, *features: str) -> list[str]:
        return [name for name in features if self.features is not None and name not in self.features]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Why an agent is not simply available. With an `error_class` it blocks; without, it degrades.

    `guess`: it does not stop an agent that the user names. `only_if_named`: never pick it automatically.
    """

    reason: str
    impact: str
    recovery: str
    error_class: str | None = None
    guess: bool = False
    only_if_named: bool = False


@dataclass(frozen=True, kw_only=True)
class Credential:
    """One way to pay. `source` names it in words and never holds its value.

    Without `variables` in its environment the CLI does not use it; with none, it cannot be switched off.
    `env` and `connection` are what the CLI needs in order to use it.
    """

    billing: Billing
    source: str
    variables: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    connection: str | None = None


@dataclass(kw_only=True)
class Findings:
    """`credentials` are in the order in which a headless run prefers them, `connection_modes` best first.

    The hub words the problem of a login that is missing or unknown, with `login_help` as the way out,
    unless `login_problem` does. `free_without_login`: with none it sends the work to a free service.
    `modes_without_bridge` cannot ask before a call.
    """

    login: Login = "unknown"
    login_help: str = "Log in with the agent's own command."
    login_problem: Problem | None = None
    free_without_login: bool = False
    credentials: list[Credential] = field(default_factory=list)
    connection_modes: list[str] = field(default_factory=list)
    modes_without_bridge: tuple[str, ...] = ()
    capabilities: Capabilities = field(default_factory=Capabilities)
    problems: list[Problem] = field(default_factory=list)
    limits: list[Limits] = field(default_factory=list)
    version: str | None = None


class Detector(Protocol):
    @property
    def PROGRAM(self) -> Program | None:
        """None for an agent that runs inside aahub, which gives its own `version`."""

    def examine(self, machine: Machine) -> Findings:
        """Called on every listing and launch, so it must take milliseconds."""


def all_capabilities(**exceptions: bool) -> Capabilities:
    return Capabilities(**dict.fromkeys(Capabilities.__dataclass_fields__, True) | exceptions)


def missing_features(missing: list[str], impact: str, program: Program) -> Problem:
    return Problem(
        reason=f"This version's --help does not list {', '.join(missing)}.",
        impact=impact,
        recovery=f"Update it: {program.install}",
    )


def missing_options(machine: Machine, impacts: Mapping[str, str], program: Program) -> list[Problem]:
    """`impacts` says what is lost without each of the features that a task can do without."""
    missing = machine.lacks(*impacts)
    impact = " ".join(impacts[feature] for feature in missing)
    return [missing_features(missing, impact, program)] if missing else []
