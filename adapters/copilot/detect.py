"""Whether Copilot CLI is usable, and who pays for it."""

from adapters.copilot.account import TOKENS
from adapters.copilot.native import home_folder
from adapters.detection import Credential, Findings, Machine, Program, all_capabilities
from adapters.settings.files import is_on, read_json

PROGRAM = Program(
    name="copilot",
    install="npm install -g @github/copilot",
    npm_package="@github/copilot",
    tested_version="1.0.102",
    version_flag="--binary-version",  # `--version` and `--help` first unpack 235 MB
)


def examine(machine: Machine) -> Findings:
    env = machine.env
    findings = Findings(
        login_help="Run `copilot login`.", connection_modes=["server"], capabilities=all_capabilities()
    )
    # It does not take a classic personal token.
    token = next((name for name in TOKENS if env.get(name) and not env[name].startswith("ghp_")), None)
    if env.get("COPILOT_PROVIDER_BASE_URL"):
        findings.credentials = [Credential(billing="api_key", source="COPILOT_PROVIDER_BASE_URL")]
    elif is_on(env, "COPILOT_OFFLINE"):
        findings.login = "missing"
        findings.login_help = "Set COPILOT_PROVIDER_BASE_URL, or unset COPILOT_OFFLINE."
    elif token or read_json(home_folder(env) / "config.json").get("loggedInUsers"):
        findings.credentials = [Credential(billing="subscription", source=token or "the saved GitHub login")]
    if findings.credentials:  # with none, it may still have a login of `gh`
        findings.login = "present"
    return findings
