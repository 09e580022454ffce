"""All that is known of an agent: where it is, what it can do, and what stands in its way."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from adapters.detection import Findings, Probe, Problem, Program
from adapters.discovery.locating import Located
from adapters.registry import Adapter
from hub.agents.billing import Payment
from hub.config.settings import AgentSettings
from schemas.agents import Capabilities, Limits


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
