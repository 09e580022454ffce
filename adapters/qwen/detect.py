"""Whether Qwen Code is usable, and who pays for it."""

from adapters.detection import Credential, Findings, Machine, Program, all_capabilities, missing_options
from adapters.qwen.native import home_folder, system_settings
from adapters.settings.files import read_dotenv, read_json, table_at
from adapters.settings.restrictions import merged
from adapters.shapes import as_text, dicts

PROGRAM = Program(
    name="qwen",
    install="npm install -g @qwen-code/qwen-code",
    npm_package="@qwen-code/qwen-code",
    tested_version="0.24.4",
    helps=(("--help",),),
    scratch_variables={"QWEN_HOME": True, "QWEN_RUNTIME_DIR": True},
)

# For each way to log in: its key, and what else must be set for the variables alone to select it.
_METHODS = {
    "openai": ("OPENAI_API_KEY", "OPENAI_MODEL", "OPENAI_BASE_URL"),
    "gemini": ("GEMINI_API_KEY", "GEMINI_MODEL"),
    "vertex-ai": ("GOOGLE_API_KEY", "GOOGLE_MODEL"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_MODEL", "ANTHROPIC_BASE_URL"),
}


def examine(machine: Machine) -> Findings:
    findings = Findings(
        login_help="Run `qwen` and use /auth, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL.",
        connection_modes=machine.modes({"acp": "--acp"}),
        capabilities=all_capabilities(),
        problems=missing_options(machine, {"--acp": "It cannot run a task."}, PROGRAM),
    )
    folder, project = home_folder(machine.env), machine.cwd / ".qwen"
    settings = merged(read_json(folder / "settings.json"), read_json(project / "settings.json"))
    settings = merged(settings, read_json(system_settings(machine.env)))
    env = table_at(settings, "env")
    for place in (machine.home, folder, project):
        env = env | read_dotenv(place / ".env")
    env = {"OPENAI_MODEL": machine.env.get("QWEN_MODEL") or env.get("QWEN_MODEL"), **env, **machine.env}
    auth = table_at(settings, "security", "auth")
    implied = next((method for method, names in _METHODS.items() if all(map(env.get, names))), "")
    method = as_text(auth.get("selectedType")) or implied
    keys = [as_text(each.get("envKey")) for each in dicts(table_at(settings, "modelProviders").get(method))]
    if key := next(filter(env.get, [*keys, *_METHODS.get(method, ())[:1]]), None):
        findings.credentials = [
            Credential(billing="subscription" if "PLAN" in key else "api_key", source=key)
        ]
    elif auth.get("apiKey"):
        findings.credentials = [Credential(billing="api_key", source="the key in its settings")]
    may_have_one = method not in ("", "qwen-oauth") or env.get("GOOGLE_MODEL")  # that free tier has closed
    findings.login = "present" if findings.credentials else "unknown" if may_have_one else "missing"
    return findings
