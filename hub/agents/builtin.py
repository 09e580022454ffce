"""Whether the built-in agent can run: it needs a model, and that model's key."""

from adapters.detection import Credential, Findings, Machine, Problem, all_capabilities
from hub.config.providers import choose_model
from hub.config.secrets import has_secret
from hub.config.settings import load_settings
from hub.version import VERSION
from schemas.errors import HubError

PROGRAM = None


def examine(machine: Machine) -> Findings:
    findings = Findings(
        version=VERSION,
        login="present",
        connection_modes=["built-in"],
        capabilities=all_capabilities(open_native_ui=False),
    )
    try:
        choice = choose_model(load_settings())
    except HubError as error:
        findings.login = "unknown"
        findings.login_problem = _problem(error)
        return findings
    if variable := next(filter(has_secret, choice.key_names), None):
        findings.credentials = [Credential(billing="api_key", source=variable)]
    elif choice.key_names:
        findings.login = "missing"
        findings.login_problem = _problem(choice.key_error("is not set"))
    return findings


def _problem(error: HubError) -> Problem:
    return Problem(
        reason=error.failure.message,
        impact="`aahub chat` and tasks on hub cannot start.",
        recovery=error.failure.recovery,
        error_class="auth" if error.failure.class_ == "auth" else "no_agent",
        guess=True,  # --model may name another model
        checked_by_run=True,
    )
