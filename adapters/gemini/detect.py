"""Whether Gemini CLI is usable, and who pays for it."""

from pathlib import Path

from adapters.detection import (
    Credential,
    Findings,
    Machine,
    Problem,
    Program,
    all_capabilities,
    missing_features,
)
from adapters.gemini.failures import WITHOUT_GOOGLE_LOGIN
from adapters.gemini.login import dotenv_file, method_from, selected_method
from adapters.gemini.native import home_folder
from adapters.settings.files import is_on, read_dotenv, size_of

PROGRAM = Program(
    name="gemini",
    install="npm install -g @google/gemini-cli",
    npm_package="@google/gemini-cli",
    tested_version="0.72.0",
    helps=(("--help",),),
    scratch_variables={"GEMINI_CLI_HOME": True},
    probe_env={"GEMINI_CLI_NO_RELAUNCH": "true"},
)

_KEY = Credential(billing="api_key", source="GEMINI_API_KEY", variables=("GEMINI_API_KEY",))
_GOOGLE = Credential(
    billing="subscription", source="the saved Google login", env={"GOOGLE_GENAI_USE_GCA": "true"}
)
_PERSONAL_LOGIN = Problem(
    reason="Its Google login has no Cloud project, and Google stopped serving personal logins in June 2026.",
    impact="Its tasks would be refused, so it is not picked. If you name it, it is tried anyway.",
    recovery=WITHOUT_GOOGLE_LOGIN,
    only_if_named=True,
)


def examine(machine: Machine) -> Findings:
    findings = Findings(
        login_help="Set GEMINI_API_KEY, or run `gemini` and sign in with a Code Assist licence.",
        connection_modes=["acp", "json-stream"],
        modes_without_bridge=("json-stream", "cli"),
        capabilities=all_capabilities(),
    )
    if machine.lacks("--acp") and machine.lacks("--experimental-acp"):
        findings.connection_modes.remove("acp")
        findings.problems.append(missing_features(["--acp"], "It cannot ask before a call.", PROGRAM))
    if machine.lacks("--output-format"):
        findings.connection_modes.remove("json-stream")
    if missing := machine.lacks("--policy"):
        findings.capabilities.permission_bridge = False
        findings.problems.append(missing_features(missing, "It can run only with `full` access.", PROGRAM))
    _judge_login(findings, machine)
    return findings


def _judge_login(findings: Findings, machine: Machine) -> None:
    env = read_dotenv(dotenv_file(machine.env, machine.cwd)) | dict(machine.env)
    selected = selected_method(machine.env)
    has_google = size_of(home_folder(machine.env) / "oauth_creds.json") > 2
    has_project = env.get("GOOGLE_CLOUD_PROJECT") or env.get("GOOGLE_CLOUD_PROJECT_ID")
    method = selected or method_from(env)
    match method:
        case "oauth-personal":
            if has_google or size_of(Path(env.get("GOOGLE_APPLICATION_CREDENTIALS", ""))):
                findings.credentials = [Credential(billing="subscription", source=_GOOGLE.source)]
            elif not is_on(env, "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE"):
                findings.login = "missing"
        case "gemini-api-key" if env.get("GEMINI_API_KEY"):
            # A method that was selected in Gemini's own settings wins over any variable.
            if selected:
                findings.credentials = [Credential(billing="api_key", source=_KEY.source)]
            else:
                findings.credentials = [_KEY, _GOOGLE] if has_google and has_project else [_KEY]
        case "vertex-ai":
            if env.get("GOOGLE_API_KEY"):
                findings.credentials = [Credential(billing="api_key", source="GOOGLE_API_KEY, for Vertex AI")]
            elif not any(map(env.get, ("GOOGLE_CLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"))):
                findings.login = "missing"
                findings.login_help = "Set GOOGLE_API_KEY, or GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION."
        case None if has_google:
            findings.credentials = [_GOOGLE]
        case None:
            findings.login = "missing"
    if findings.credentials:
        findings.login = "present"
    if method in ("oauth-personal", None) and findings.login != "missing" and not has_project:
        findings.login_problem = _PERSONAL_LOGIN
