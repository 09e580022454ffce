"""The options of a task's session. The server reads less of the user's set-up than the CLI's own UI."""

import re
from collections.abc import Mapping

from adapters.copilot.restrictions import user_files
from adapters.protocol import AgentRequest
from adapters.settings.files import read_json
from adapters.shapes import Json, as_dict, as_text, texts

_APPROVING = ("COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL")
_PROVIDER_TEXTS = "baseUrl type apiKey apiKeyCommand bearerToken wireApi transport modelId wireModel"


def environment(request: AgentRequest, options: Json) -> dict[str, str]:
    env = {name: value for name, value in request.launch.env.items() if name not in _APPROVING}
    # With a provider of the user's own, the server does not start without it.
    return env | {"COPILOT_MODEL": options["model"]} if {"provider", "model"} <= options.keys() else env


def session_options(request: AgentRequest) -> Json:
    env = request.launch.env
    settings = {key: value for path in user_files(env) for key, value in read_json(path).items()}
    provider = _provider(env)
    usual_model = None if request.resume and not provider else as_text(settings.get("model")) or None
    model = request.model or env.get("COPILOT_MODEL") or (provider or {}).get("modelId") or usual_model
    has_trusted_files = request.trusted and request.trusted_files
    options = {
        "clientName": "aahub",
        "workingDirectory": str(request.cwd),
        "streaming": True,
        "hooks": True,
        "requestPermission": True,
        "requestUserInput": request.ask is not None,
        # Left on, a repository's hooks run whether or not anyone trusts it.
        "enableFileHooks": request.trusted and request.access != "read",
        "enableConfigDiscovery": request.trusted,
        "trustWorkingDirectory": "session" if has_trusted_files and not request.resume else None,
        "model": model,
        "reasoningEffort": request.effort,
        "provider": provider,
        "sandboxConfig": sandbox if (sandbox := as_dict(settings.get("sandbox"))).get("enabled") else None,
        "disabledSkills": texts(settings.get("disabledSkills")) or None,
        "sessionId": request.resume,
    }
    return {key: value for key, value in options.items() if value is not None}


def _provider(env: Mapping[str, str]) -> Json | None:
    def value(key: str) -> str:
        return env.get("COPILOT_PROVIDER_" + re.sub("(?=[A-Z])", "_", key).upper(), "")

    if not value("baseUrl"):
        return None
    provider: Json = {key: value(key) for key in _PROVIDER_TEXTS.split() if value(key)}
    provider |= {
        key: int(value(key)) for key in ("maxPromptTokens", "maxOutputTokens") if value(key).isdecimal()
    }
    if version := value("azureApiVersion"):
        provider["azure"] = {"apiVersion": version}
    headers = (line.partition(":") for line in value("headers").replace("\\n", "\n").splitlines())
    return provider | {"headers": {name.strip(): text.strip() for name, colon, text in headers if colon}}
