"""Where the real CLIs are, and how each is pointed at the scripted model and kept off the network."""

import base64
import json
import os
import shlex
import shutil
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import tomlkit

from tests.support import copilot, pi, qwen

BIN = Path(__file__).parents[1] / "clis" / "node_modules" / ".bin"
COMMANDS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini", "opencode": "opencode"}
AGENTS = tuple(COMMANDS)
APIS = {
    "claude-code": "anthropic",
    "codex": "openai-responses",
    "gemini": "google",
    "opencode": "openai-chat",
}
SETTINGS = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}
DUMMY_KEY = "dummy-key-for-tests"
# Looked up once, before any test replaces PATH.
NODE = shutil.which("node", path=BIN.parents[1] / "node" / "bin") or shutil.which("node")
OPENCODE_VERSION = int(os.environ.get("AAHUB_TEST_OPENCODE", "1"))
# Both packages call their command `opencode`, so the link in BIN may be either's.
OPENCODE = {1: BIN.parent / "opencode-ai/bin/opencode.exe", 2: BIN.parent / "@opencode/cli/bin/opencode.exe"}

# Each CLI's own headless command, with everything allowed. The prompt goes to stdin.
BARE = {
    "claude-code": "-p --output-format stream-json --verbose"
    " --permission-mode acceptEdits --allowedTools Bash",
    "codex": "exec --json --skip-git-repo-check -s danger-full-access -",
    "gemini": "-o stream-json --skip-trust --approval-mode yolo",
    "opencode": "run --format json",
}


def why_missing():
    """Why the real CLIs cannot run here, or None."""
    if NODE is None:
        return "Node is not installed, and the real CLIs need it"
    if absent := [command for command in COMMANDS.values() if not (BIN / command).exists()]:
        return f"{', '.join(absent)} not installed: run `python3 scripts/test.py --install`"
    return None


def put_on_path(sandbox, agent, version=OPENCODE_VERSION):
    """`version` is OpenCode's."""
    command = sandbox.bin / COMMANDS.get(agent, agent)
    real = (OPENCODE[version] if agent == "opencode" else BIN / command.name).resolve(strict=True)
    if (agent, version) == ("opencode", 2):
        sandbox.program(command.name, without_service(real))
    else:
        command.unlink(missing_ok=True)
        command.symlink_to(real)


def without_service(real):
    """A script that starts OpenCode 2 only where it cannot start or call its background service.

    That has a fixed port, so it may be the user's own. A test can move the folder whose file switches it off.
    """
    return f"""
refuse() {{ echo "Refused: this could reach OpenCode's background service." >&2; exit 97; }}
for word; do case $word in service | --service | pair) refuse ;; esac; done
case $* in --version | --help) ;; *)
    file=${{OPENCODE_CONFIG_DIR-${{XDG_CONFIG_HOME:-$HOME/.config}}/opencode}}/service.json
    case $(command -p cat "$file") in *'"disabled": true'*) ;; *) refuse ;; esac ;;
esac
exec {shlex.quote(str(real))} "$@"
"""


def configure(agent, sandbox, model, **options):
    setups = {"claude-code": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode, "hub": _hub}
    setups["copilot"] = copilot.configure
    setups["pi"] = pi.configure
    setups["qwen"] = qwen.configure
    setups[agent](sandbox, model, **options)


def change_settings(sandbox, agent, /, **changes):
    """Replace keys in the user's JSON settings for a CLI, and return that file."""
    path = sandbox.home / SETTINGS[agent]
    return sandbox.write(path, json.dumps(json.loads(sandbox.read(path)) | changes))


def skip_first_run_screens(sandbox):
    """What a user of each CLI has long since answered."""
    project = str(sandbox.project)
    claude = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {project: {"hasTrustDialogAccepted": True}},
    }
    sandbox.write(sandbox.home / ".claude.json", json.dumps(claude))
    sandbox.write(sandbox.home / ".gemini/trustedFolders.json", json.dumps({project: "TRUST_FOLDER"}))
    if (codex := sandbox.home / SETTINGS["codex"]).exists():
        trusted = f'\n[projects.{json.dumps(project)}]\ntrust_level = "trusted"\n'
        sandbox.write(codex, codex.read_text(encoding="utf-8") + trusted)


def _claude(sandbox, model, subscription=False):
    sandbox.env |= {
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": str(sandbox.tmp),
        "DISABLE_AUTOUPDATER": "1",
    }


def _codex(sandbox, model, default_model=False, subscription=False):
    sandbox.env["LOCAL_KEY"] = DUMMY_KEY
    provider = {
        "name": "local",
        "base_url": f"{model.url}/v1",
        "env_key": "LOCAL_KEY",
        "wire_api": "responses",
    }
    config = {
        "model": "scripted",
        "model_provider": "local",
        "check_for_update_on_startup": False,
        "allow_login_shell": False,
        "analytics": {"enabled": False},
        "features": {"plugins": False, "shell_snapshot": False},
        "model_providers": {"local": provider},
    }
    if default_model:  # the first of its bundled models, which calls its tools from JavaScript
        del config["model"]
    if subscription:
        _log_in_to_chatgpt(sandbox, model)
        del provider["env_key"]
        provider |= {"name": "OpenAI", "requires_openai_auth": True}
        provider |= {"stream_max_retries": 0, "request_max_retries": 0}
        config["chatgpt_base_url"] = f"{model.url}/backend-api"
        config["features"] |= {"apps": False, "enable_request_compression": False}
    sandbox.write(sandbox.home / SETTINGS["codex"], tomlkit.dumps(config))


def _log_in_to_chatgpt(sandbox, model):
    account = {"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "plus"}
    claims = {"https://api.openai.com/auth": account}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.dummy"
    tokens = {"id_token": token, "access_token": token, "refresh_token": DUMMY_KEY, "account_id": "account"}
    auth = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    sandbox.write(sandbox.home / ".codex/auth.json", json.dumps(auth))
    sandbox.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/oauth/token"
    anywhere = dict.fromkeys(("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT")
    model.pages |= {
        "/accounts/check": (200, {"accounts": [{"id": "account", **anywhere}]}),
        "/oauth/token": (200, tokens),
    }


def _gemini(sandbox, model, subscription=False):
    sandbox.env |= {
        "GEMINI_API_KEY": DUMMY_KEY,
        "GOOGLE_GEMINI_BASE_URL": model.url,
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(sandbox.root / "etc/gemini-cli/settings.json"),
        "GEMINI_FORCE_FILE_STORAGE": "true",
    }
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "gemini-2.5-flash"},
    }
    if subscription:  # as far as the check of the account, which `model.pages` answers
        del sandbox.env["GEMINI_API_KEY"]
        sandbox.env |= {
            "GOOGLE_GENAI_USE_GCA": "true",
            "GOOGLE_CLOUD_ACCESS_TOKEN": DUMMY_KEY,
            "CODE_ASSIST_ENDPOINT": model.url,
        }
        settings["security"]["auth"]["selectedType"] = "oauth-personal"
        sandbox.write(sandbox.home / ".gemini/oauth_creds.json", json.dumps({"access_token": DUMMY_KEY}))
    sandbox.write(sandbox.home / SETTINGS["gemini"], json.dumps(settings))


def _opencode(sandbox, model, version=OPENCODE_VERSION):
    """One config serves both versions."""
    sandbox.opencode_version = version
    switches = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    sandbox.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": DUMMY_KEY},
        "models": {"scripted": {}},
    }
    config = {
        "$schema": "https://opencode.ai/config.json",
        "model": "local/scripted",
        "enabled_providers": ["local"],
        "provider": {"local": provider},
    }
    folder = sandbox.write(sandbox.home / SETTINGS["opencode"], json.dumps(config)).parent
    sandbox.write(folder / "service.json", '{"disabled": true}')  # see `without_service`
    # These more than halve each start. Without them it reads a catalogue of every vendor's models,
    # optimises code for a long life, and tries again to install its package for plugins.
    sandbox.env["OPENCODE_MODELS_PATH"] = str(sandbox.write(folder / "no-models.json", "{}"))
    sandbox.env["BUN_JSC_useDFGJIT"] = "0"
    (folder / "node_modules").mkdir(exist_ok=True)
    installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    sandbox.write(folder / "package-lock.json", json.dumps(installed))


def _hub(sandbox, model, api="openai-chat", context_window=200_000):
    sandbox.env["LOCAL_KEY"] = DUMMY_KEY
    path = sandbox.aahub_home / "config.toml"
    config = tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    config["model"] = "local:scripted"
    config.setdefault("providers", {})["local"] = {
        "api": api,
        "base_url": model.base_url(api),
        "api_key_env": "LOCAL_KEY",
        "context_window": context_window,
    }
    sandbox.write(path, tomlkit.dumps(config))
