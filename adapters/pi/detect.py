"""Whether pi is usable, and who pays for it."""

from adapters.detection import Credential, Findings, Machine, Program, all_capabilities, missing_features
from adapters.pi.folders import agent_folder, user_settings
from adapters.providers import credentials_in_use, keys_by_provider, saved_login
from adapters.settings.files import read_json, table_at
from adapters.shapes import as_text

PROGRAM = Program(
    name="pi",
    install="npm install -g @earendil-works/pi-coding-agent",
    npm_package="@earendil-works/pi-coding-agent",
    tested_version="1.10.0",
    helps=(("--help",),),
    help_says="AI coding assistant",
    scratch_variables={"PI_CODING_AGENT_DIR": True, "PI_CODING_AGENT_SESSION_DIR": True},
    probe_env={"PI_OFFLINE": "1"},
)

_REQUIRED = ("--mode", "--extension", "--no-extensions", "--no-approve", "--session-dir", "--fork")
_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
    "google": ("GEMINI_API_KEY",),
    "github-copilot": ("COPILOT_GITHUB_TOKEN",),
    "vercel-ai-gateway": ("AI_GATEWAY_API_KEY",),
    "kimi-coding": ("KIMI_API_KEY",),
    **{name: (f"{name.upper()}_API_KEY",) for name in ("zai", "minimax", "together", "fireworks", "nvidia")},
}


def examine(machine: Machine) -> Findings:
    credentials = _credentials(machine)
    missing = machine.lacks(*_REQUIRED)
    return Findings(
        login="present" if credentials else "missing",
        login_help="Run `pi` and enter /login, or set a provider's key.",
        credentials=credentials,
        connection_modes=[] if missing else ["json-stream"],
        capabilities=all_capabilities(),
        problems=[missing_features(missing, "It cannot run tasks.", PROGRAM)] if missing else [],
    )


def _credentials(machine: Machine) -> list[Credential]:
    folder, by_provider = agent_folder(machine.env), keys_by_provider(machine.env, _KEYS)
    for name in (saved := read_json(folder / "auth.json")):
        by_provider[name] = [saved_login(name, table_at(saved, name).get("type"))]  # it wins over a key
    own = table_at(read_json(folder / "models.json"), "providers")
    return credentials_in_use(by_provider, own, as_text(user_settings(machine.env).get("defaultProvider")))
