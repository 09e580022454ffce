"""Looking at agents: locate each program, probe it, and examine its login and its quota."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from adapters.detection import Findings, Machine, Problem, Program
from adapters.discovery.locating import locate
from adapters.registry import Adapter
from hub.agents.billing import payment_for
from hub.agents.inspection import Inspection
from hub.agents.limits import current_limits
from hub.agents.logins import secrets_problem
from hub.agents.probes import probes_of
from hub.agents.problems import adapter_failed, problems_of
from hub.config.accounts import account_key, environment, missing_secrets
from hub.config.settings import load_settings
from schemas.ids import KeptVariables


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
            agent.problems.append(adapter_failed(error))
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
        agent.problems.append(adapter_failed(error))
        return
    agent.payment = payment_for(agent.adapter.id, agent.findings.credentials, agent.settings.billing)
    # A subscription's quota says nothing about the key that the user chose in its place.
    kinds = {credential.billing for credential in agent.findings.credentials}
    if not (agent.settings.billing == "api_key" and "subscription" in kinds):
        agent.limits = current_limits(account_key(agent.adapter.id, agent.env), agent.findings.limits)
    agent.problems = problems_of(agent, lost_login)


def _wants_a_key(agent: Inspection) -> bool:
    """Whether it may have a key that its account goes without: it has no login, or is billed by key."""
    findings = agent.findings
    return findings.login == "missing" or bool(findings.login_problem) or agent.settings.billing == "api_key"


def _lost_login(
    agent: Inspection, kept: KeptVariables | None, examine: Callable[[dict[str, str]], Findings]
) -> Problem | None:
    """A secret that was set when the task was made is unset now, and it chose the login or the server."""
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
