"""All that is known of an agent: where it is, what it can do, and what stands in its way."""

import logging
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from adapters.detection import Findings, Machine, Probe, Problem, Program
from adapters.discovery.locating import Located, broken_copy, locate, passes_through_shell, version_key
from adapters.host.system import WINDOWS
from adapters.registry import Adapter
from hub.agents.billing import Payment, payment_for
from hub.agents.limits import current_limits
from hub.agents.logins import aimed_at, home_problem, secrets_problem
from hub.agents.probes import probes_of
from hub.config.accounts import account_key, environment, missing_secrets
from hub.config.settings import AgentSettings, load_settings
from schemas.agents import Capabilities, Limits
from schemas.ids import KeptVariables

NO_TASKS = "It cannot run tasks. You can still copy a brief for it: `aahub brief --copy`."


@dataclass(kw_only=True)
class Inspection:
    """`problems` are in the order of their weight: what blocks comes first."""

    adapter: Adapter
    settings: AgentSettings
    env: dict[str, str]
    program: Program | None = None
    located: Located | None = None
    namesake: Path | None = None  # another program that was found under its name
    probe: Probe | None = None
    findings: Findings = field(default_factory=Findings)
    payment: Payment = field(default_factory=Payment)
    limits: Limits | None = None
    problems: list[Problem] = field(default_factory=list)

    @property
    def version(self) -> str | None:
        return self.probe.version if self.probe else self.findings.version

    @property
    def is_found(self) -> bool:
        return self.program is None or self.located is not None

    @property
    def starts(self) -> bool:
        return self.is_found and not (self.probe and self.probe.failure)

    @property
    def is_blocked(self) -> bool:
        return any(problem.error_class for problem in self.problems)

    @property
    def lacks_feature(self) -> bool:
        return any(problem.lacks_feature for problem in self.problems)

    @property
    def connection(self) -> str:
        credential = self.payment.credential
        if self.settings.connection != "auto":
            return self.settings.connection
        if credential and credential.connection:
            return credential.connection
        best = next(iter(self.findings.connection_modes), "auto")
        return best if best in self.findings.modes_without_bridge else "auto"

    @property
    def connection_modes(self) -> list[str]:
        if not self.starts:
            return ["brief-only"]
        return [*self.findings.connection_modes, *(["cli"] if self.program else []), "brief-only"]

    @property
    def capabilities(self) -> Capabilities:
        can, modes = self.findings.capabilities, self.findings.connection_modes
        if not self.starts or self.connection == "brief-only":
            return Capabilities()
        if not modes:
            return Capabilities(open_native_ui=can.open_native_ui)
        if self.connection in self.findings.modes_without_bridge:
            return replace(can, permission_bridge=False)
        return can


def inspect(
    adapters: list[Adapter],
    *,
    refresh: bool = False,
    retry_failed: bool = False,
    cwd: Path | None = None,
    kept: KeptVariables | None = None,
) -> list[Inspection]:
    """Only the probes are cached, so a new login shows at once. A disabled agent is not started.

    With `retry_failed`, nothing is refused on the word of a cached probe.
    """
    settings, began = load_settings(), time.time()
    agents = [
        Inspection(adapter=adapter, settings=settings.agent(adapter.id), env=environment(adapter.id, kept))
        for adapter in adapters
    ]
    programs = {}
    for agent in agents:
        try:
            agent.program = _program(agent)
        except Exception as error:
            agent.problems.append(_adapter_failed(error))
        if agent.program:
            agent.located = locate(agent.program, os.environ, agent.settings.path)
            if agent.located and agent.program.is_probed and agent.settings.enabled:
                programs[agent.adapter.id] = (agent.program, agent.located)
    probes = probes_of(programs, timeout=settings.probe_timeout, refresh=refresh, retry_failed=retry_failed)
    for agent in agents:
        agent.probe = probes.get(agent.adapter.id)
        if agent.probe and agent.probe.is_another_program and agent.located:
            agent.namesake, agent.located, agent.probe = agent.located.path, None, None
        if not agent.problems:
            _examine(agent, cwd or _current_folder(), kept)
    return [
        inspect([agent.adapter], refresh=True, cwd=cwd, kept=kept)[0]
        if retry_failed and agent.lacks_feature and agent.probe and agent.probe.checked_at < began
        else agent
        for agent in agents
    ]


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path.home()


def _program(agent: Inspection) -> Program | None:
    if command := agent.settings.command:
        install = f"put `{command[0]}` on PATH"
        return Program(name=command[0], arguments=tuple(command[1:]), install=install)
    return agent.adapter.detect.PROGRAM


def _adapter_failed(error: Exception) -> Problem:
    """One faulty adapter must not hide the other agents."""
    logging.getLogger("aahub").debug("an adapter failed", exc_info=error)
    return Problem(
        reason=f"Its adapter failed with {type(error).__name__}.",
        impact=NO_TASKS,
        recovery="Run `aahub agents --debug`, and report it to the adapter's author.",
        error_class="unsupported",
    )


def _examine(agent: Inspection, cwd: Path, kept: KeptVariables | None) -> None:
    features = frozenset(agent.probe.features) if agent.probe and agent.probe.features else None

    def examine(env: dict[str, str]) -> Findings:
        return agent.adapter.detect.examine(Machine(env=env, cwd=cwd, features=features))

    try:
        agent.findings = examine(agent.env)
        if _wants_a_key(agent) and (env := environment(agent.adapter.id, kept, any_key=True)) != agent.env:
            agent.env, agent.findings = env, examine(env)
        lost_login = _lost_login(agent, kept, examine)
    except Exception as error:
        agent.problems.append(_adapter_failed(error))
        return
    agent.payment = payment_for(agent.adapter.id, agent.findings.credentials, agent.settings.billing)
    # A subscription's quota says nothing about the key that the user chose in its place.
    kinds = {credential.billing for credential in agent.findings.credentials}
    if not (agent.settings.billing == "api_key" and "subscription" in kinds):
        agent.limits = current_limits(account_key(agent.adapter.id, agent.env), agent.findings.limits)
    if not agent.starts:
        agent.problems = [_with_other_copy(_start_problem(agent), agent)]
        return
    problems = [
        home_problem(agent.adapter.id, agent.settings, agent.env, agent.findings.login_help),
        lost_login,
        _connection_problem(agent),
        agent.payment.problem,
        _quota_problem(agent.limits),
        *(
            _with_other_copy(found, agent) if found.lacks_feature else found
            for found in agent.findings.problems
        ),
        _login_problem(agent),
        _version_problem(agent),
        _shim_problem(agent),
    ]
    aimed = (aimed_at(found, agent.adapter, agent.env) for found in problems if found)
    agent.problems = sorted(aimed, key=lambda found: (not found.error_class, found.guess))


def _wants_a_key(agent: Inspection) -> bool:
    """Whether a key that is kept from it would take the place of no login that the user means it to use."""
    findings = agent.findings
    return findings.login == "missing" or bool(findings.login_problem) or agent.settings.billing == "api_key"


def _lost_login(
    agent: Inspection, kept: KeptVariables | None, examine: Callable[[dict[str, str]], Findings]
) -> Problem | None:
    """A secret that it was made with and lacks now, unless that played no part."""
    name, variables = agent.adapter.id, agent.adapter.variables
    if not (kept and variables and (missing := missing_secrets(name, kept))):
        return None
    addresses = variables.addresses_in(name for name, value in kept[agent.adapter.cli].items() if value != "")
    if set(missing) <= set(variables.secrets):
        if agent.settings.like and not addresses and not _wants_a_key(agent):
            return None
        then, now = (
            payment_for(name, findings.credentials, agent.settings.billing).credential
            for findings in (examine(agent.env | dict.fromkeys(missing, "set")), agent.findings)
        )
        if then == now:
            return None
    return secrets_problem(missing, addresses, agent.env)


def _start_problem(agent: Inspection) -> Problem:
    assert agent.program
    name, install = agent.adapter.id, agent.program.at(agent.probe.version if agent.probe else None).install
    error_class = "not_installed"
    if agent.probe and agent.probe.node_problem:
        reason = f"{agent.probe.node_problem}. {agent.probe.failure}"
        recovery = "Install Node 20 or newer, then run `aahub agents --refresh`."
    elif agent.probe and agent.probe.timed_out:
        reason, error_class = str(agent.probe.failure), "no_agent"
        recovery = (
            "Run that yourself to see why, or raise `probe_timeout`. Then run `aahub agents --refresh`."
        )
    elif agent.probe:
        reason, error_class = str(agent.probe.failure), "no_agent"
        recovery = f"Reinstall it ({install}), then run `aahub agents --refresh`."
    elif agent.namesake:
        reason = f"By its `--help`, {agent.namesake} is another program of that name"
        recovery = f"Install it ({install}), and run `aahub agents set-path {name} PATH`."
    elif broken := broken_copy(agent.program, os.environ, agent.settings.path):
        if os.path.exists(broken):  # noqa: PTH110 - never raises
            reason, recovery = f"{broken} is not executable", f"Run `chmod +x {_quoted(broken)}`."
        else:
            reason = f"{broken} is a link to {broken.readlink()}, which is gone"
            recovery = (
                f"Remove the link and reinstall it ({install}), or run `aahub agents set-path {name} PATH`."
            )
    elif agent.settings.path:
        reason = f"The configured path {agent.settings.path} is gone, or is not a program"
        recovery = f"Run `aahub agents set-path {name} PATH`, or `aahub config unset agents.{name}.path`."
    else:
        reason = f"`{agent.program.name}` was not found on PATH or in the usual places"
        recovery = f"Install it ({install}), or run `aahub agents set-path {name} PATH`."
    return Problem(
        reason=f"{reason.rstrip('.')}.", impact=NO_TASKS, recovery=recovery, error_class=error_class
    )


def _connection_problem(agent: Inspection) -> Problem | None:
    chosen, credential = agent.settings.connection, agent.payment.credential
    back_to_auto = f"Run `aahub config set agents.{agent.adapter.id}.connection auto`."
    if chosen == "brief-only":
        reason = "Its connection is set to brief-only."
        return Problem(reason=reason, impact=NO_TASKS, recovery=back_to_auto, only_if_named=True)
    if chosen not in ("auto", *agent.connection_modes):
        reason = (
            f"The configured connection `{chosen}` is not there: it has {', '.join(agent.connection_modes)}."
        )
        return Problem(reason=reason, impact=NO_TASKS, recovery=back_to_auto, error_class="unsupported")
    if credential and credential.connection and chosen not in ("auto", "cli", credential.connection):
        reason = f"The configured connection `{chosen}` cannot use {credential.source}."
        return Problem(reason=reason, impact=NO_TASKS, recovery=back_to_auto, error_class="unsupported")
    forced = credential if chosen == "auto" and credential and credential.connection else None
    if agent.connection in agent.findings.modes_without_bridge and (forced or chosen != "auto"):
        return Problem(
            reason=f"{f'With {forced.source} it' if forced else 'It'} runs over {agent.connection}, "
            "which cannot ask before a call.",
            impact="A call that needs your approval cannot be made.",
            recovery=agent.findings.login_help if forced else back_to_auto,
        )
    return None


def _quota_problem(limits: Limits | None) -> Problem | None:
    if not (limits and limits.spent):
        return None
    until = ""
    if limits.resets_at:
        is_near = (limits.resets_at - datetime.now(UTC)).days < 6
        until = limits.resets_at.astimezone().strftime(f" until {'%a' if is_near else '%d %b'} %H:%M %Z")
    return Problem(
        reason=f"Its quota is spent{until}.",
        impact="Tasks will fail before the reset, so it is not picked automatically.",
        recovery=f"Wait for the reset{'' if until else ' or add credit'}, "
        "or name an agent with `--agent` or `--to`.",
        only_if_named=True,
    )


def _login_problem(agent: Inspection) -> Problem | None:
    findings = agent.findings
    if findings.login_problem:
        return findings.login_problem
    if agent.payment.dropped and agent.payment.credential is None:
        return Problem(
            reason=f"Billing is set to {agent.settings.billing}, and no such login was found.",
            impact=f"{', '.join(agent.payment.dropped)} is kept from it, so a task may find no login.",
            recovery=f"Log in that way, or change it with `aahub agents billing {agent.adapter.id}`.",
            error_class="auth",
            guess=not findings.free_without_login,
        )
    if findings.login == "missing" and not any(problem.error_class for problem in findings.problems):
        return Problem(
            reason="No login was found.",
            impact="Its tasks would fail, so it is not picked. If you name it, it is tried anyway.",
            recovery=findings.login_help,
            error_class="auth",
            guess=True,
        )
    if findings.login == "unknown" and not any(problem.error_class for problem in findings.problems):
        return Problem(
            reason="Its login is unknown: it may be in a keychain or a cloud account.",
            impact="A task fails if it is not logged in.",
            recovery=f"Nothing, if it works. Otherwise: {findings.login_help}",
        )
    return None


def _version_problem(agent: Inspection) -> Problem | None:
    program = agent.program.at(agent.version) if agent.program else None
    if not (program and agent.probe and (tested := program.tested_version)):
        return None
    if agent.version is None:
        reason = "Its version is unknown: `--version` printed none."
    elif program.helps and not agent.probe.features:
        reason = "What it can do is unknown: `--help` listed no flags."
    elif version_key(agent.version) < version_key(tested):
        reason = f"Version {agent.version} is older than the tested {tested}."
    else:
        return None
    problem = Problem(
        reason=reason,
        impact="It can be used, but may not behave as aahub expects.",
        recovery=f"Update it: {program.install}",
    )
    return _with_other_copy(problem, agent)


def _with_other_copy(problem: Problem, agent: Inspection) -> Problem:
    """An installer may update a copy that this one hides, which would change nothing."""
    if not (agent.located and agent.located.shadowed):
        return problem
    use_other = f"aahub agents set-path {agent.adapter.id} {_quoted(agent.located.shadowed[0])}"
    hint = f"{agent.located.path} hides another copy: to use that one, run `{use_other}`."
    return replace(problem, recovery=f"{problem.recovery.rstrip('.')}. {hint}")


def _quoted(path: Path) -> str:
    return f'"{path}"' if WINDOWS else shlex.quote(str(path))


def _shim_problem(agent: Inspection) -> Problem | None:
    if not (agent.located and passes_through_shell(agent.located.command)):
        return None
    return Problem(
        reason="It starts through a batch file that aahub cannot see past.",
        impact="cmd.exe reads its arguments, so text cannot be given to it there.",
        recovery=f"Point at the program itself: `aahub agents set-path {agent.adapter.id} PATH`.",
    )
