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
    """An agent's command. While it is probed, `scratch_variables` point into a throwaway folder: those with
    a true value at a folder that exists, the others at one that does not.
    """

    name: str
    install: str  # the command that installs or updates it
    arguments: tuple[str, ...] = ()
    npm_package: str | None = None
    tested_version: str | None = None
    places: tuple[str, ...] = ()  # folders that its own installer uses; may hold `~`, `$VARIABLE` and `*`
    helps: tuple[tuple[str, ...], ...] = ()  # arguments that list its features
    version_flag: str | None = None  # in place of `--version`; with neither this nor `helps` it is not probed
    help_says: str = ""  # words of its help, which tell it from another program of this name
    scratch_variables: Mapping[str, bool] = field(default_factory=dict)
    probe_env: Mapping[str, str] = field(default_factory=dict)
    earlier: "Program | None" = None  # an older major version that is tested too, from another package

    @property
    def is_probed(self) -> bool:
        return bool(self.helps or self.version_flag)

    def at(self, version: str | None) -> "Program":
        """What is tested and advised for a copy of this version."""
        major = (version or "").partition(".")[0]
        is_earlier = self.earlier and (self.earlier.tested_version or "").partition(".")[0] == major
        return self.earlier if self.earlier and is_earlier else self


@dataclass(kw_only=True)
class Probe:
    """What a program's `--version` and `--help` gave, or the cause of their `failure`."""

    version: str | None = None
    features: list[str] = field(default_factory=list)
    failure: str | None = None
    timed_out: bool = False
    node_problem: str | None = None
    is_another_program: bool = False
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

    def modes(self, needs: Mapping[str, str]) -> list[str]:
        """The connection modes that this version has, given the feature that each needs."""
        return [mode for mode, feature in needs.items() if not self.lacks(feature)]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Why an agent is not simply available."""

    reason: str
    impact: str
    recovery: str
    error_class: str | None = None  # with one the agent is blocked; without, it is degraded
    guess: bool = False  # it may be wrong, so it does not stop an agent that the user names
    only_if_named: bool = False  # never pick the agent automatically
    lacks_feature: bool = False  # by a probe, which an update behind a launcher may have outdated
    checked_by_run: bool = False  # a run fails by itself if it applies, so it needs no warning


@dataclass(frozen=True, kw_only=True)
class Credential:
    """One way to pay. `env` and `connection` are what the CLI needs in order to use it."""

    billing: Billing
    source: str  # in words; never its value
    variables: tuple[str, ...] = ()  # unsetting these switches it off; with none, nothing can
    env: Mapping[str, str] = field(default_factory=dict)
    connection: str | None = None


@dataclass(kw_only=True)
class Findings:
    """What a detector found."""

    login: Login = "unknown"
    login_help: str = "Log in with the agent's own command."
    login_problem: Problem | None = None  # replaces the hub's words for a missing or unknown login
    free_without_login: bool = False  # with no login it sends the work to a free service
    credentials: list[Credential] = field(default_factory=list)  # in the order that a run prefers them
    connection_modes: list[str] = field(default_factory=list)  # the best first
    modes_without_bridge: tuple[str, ...] = ()  # those that cannot ask before a call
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
        lacks_feature=True,
    )


def missing_options(machine: Machine, impacts: Mapping[str, str], program: Program) -> list[Problem]:
    """`impacts` says what is lost without each of the features that a task can do without."""
    missing = machine.lacks(*impacts)
    impact = " ".join(impacts[feature] for feature in missing)
    return [missing_features(missing, impact, program)] if missing else []
