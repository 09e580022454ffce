"""What stands in an agent's way, each with its impact and how to mend it."""

import logging
import os
import shlex
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from adapters.detection import Problem
from adapters.discovery.locating import broken_copy, passes_through_shell, version_key
from adapters.host.system import WINDOWS
from hub.agents.inspection import Inspection
from hub.agents.logins import aimed_at, home_problem
from schemas.agents import Limits

NO_TASKS = "It cannot run tasks. You can still copy a brief for it: `aahub brief --copy`."


def problems_of(agent: Inspection, lost_login: Problem | None) -> list[Problem]:
    """What blocks comes first."""
    if not agent.starts:
        return [_with_other_copy(_start_problem(agent), agent)]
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
    return sorted(aimed, key=lambda found: (not found.error_class, found.guess))


def adapter_failed(error: Exception) -> Problem:
    """One faulty adapter must not hide the other agents."""
    logging.getLogger("aahub").debug("an adapter failed", exc_info=error)
    return Problem(
        reason=f"Its adapter failed with {type(error).__name__}.",
        impact=NO_TASKS,
        recovery="Run `aahub agents --debug`, and report it to the adapter's author.",
        error_class="unsupported",
    )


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
