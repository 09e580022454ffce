"""From PROVIDER:NAME to where and how that model is reached."""

import ipaddress
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from hub.config.runtime_settings import Api, ProviderSettings, RuntimeSettings
from hub.config.secrets import get_secret
from schemas.errors import HubError

PREDEFINED: dict[str, dict[str, str]] = {
    "anthropic": {"api": "anthropic", "api_key_env": "ANTHROPIC_API_KEY"},
    "openai": {"api": "openai-responses", "api_key_env": "OPENAI_API_KEY"},
    "google": {"api": "google", "api_key_env": "GEMINI_API_KEY"},
    "ollama": {"api": "openai-chat"},
    "llamacpp": {"api": "openai-chat"},
}
LOCAL_SERVERS = ("ollama", "llamacpp")
MOST_NAMED = 8
_VENDOR_SECRETS = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_API_KEY")


@dataclass(frozen=True)
class ModelChoice:
    provider: str
    name: str
    api: Api
    settings: ProviderSettings

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def key_names(self) -> list[str]:
        """The secrets that may hold its key; none for a provider that needs no key."""
        name = self.settings.api_key_env
        if (self.provider, name) == ("google", "GEMINI_API_KEY"):
            return ["GEMINI_API_KEY", "GOOGLE_API_KEY"]
        return [name] if name else []

    def find_key(self) -> str | None:
        if not self.key_names:
            return None
        key = next(filter(None, map(get_secret, self.key_names)), "").strip()
        if not key:
            raise self.key_error("is not set")
        if not (key.isascii() and key.isprintable()):
            raise self.key_error("holds characters that no key has")
        return key

    def key_error(self, problem: str) -> HubError:
        name = self.settings.api_key_env
        return HubError(
            f"The provider {self.provider} needs a key, and {name} {problem}.",
            recovery=f"Export {name}, or run `aahub config set-secret {name}`.",
            error_class="auth",
        )


class NoModel(HubError):
    """`offered` are the models that local servers have, where they were asked."""

    def __init__(self, settings: RuntimeSettings, offered: Sequence[str] = ()) -> None:
        known = ", ".join(sorted({*PREDEFINED, *settings.providers}))
        message = "The built-in agent has no model set."
        recovery = f"Run `aahub config set model PROVIDER:NAME`, with one of: {known}."
        if offered:
            more = f" and {len(offered) - MOST_NAMED} more" if len(offered) > MOST_NAMED else ""
            message += f" Your local servers have {', '.join(offered[:MOST_NAMED])}{more}."
            recovery = f"Run `aahub config set model {shlex.quote(offered[0])}`, or name one with --model."
        super().__init__(message, recovery=recovery, error_class="no_agent")
        self.offered = offered


def choose_model(settings: RuntimeSettings, wanted: str | None = None) -> ModelChoice:
    """The configured model, or `wanted`, which may leave out the configured provider."""
    known = sorted({*PREDEFINED, *settings.providers})
    if wanted and ":" not in wanted and settings.model:
        wanted = f"{settings.model.partition(':')[0]}:{wanted}"
    spelled = wanted or settings.model
    if not spelled:
        raise NoModel(settings)
    provider, _, name = spelled.partition(":")
    if provider not in known or not name:
        raise HubError(
            f"The model {spelled!r} is not PROVIDER:NAME with a known provider.",
            recovery=f"Use one of {', '.join(known)}, or add [providers.{provider}] to the settings.",
            error_class="config",
        )
    own = settings.providers[provider].model_dump(exclude_none=True) if provider in settings.providers else {}
    if provider in LOCAL_SERVERS and "base_url" not in own:
        own["base_url"] = _address_of(provider)
    merged = ProviderSettings.model_validate(PREDEFINED.get(provider, {}) | own)
    if merged.api is None or (provider not in PREDEFINED and merged.base_url is None):
        raise HubError(
            f"[providers.{provider}] needs both `api` and `base_url`.",
            recovery="Add them with `aahub config edit`; `api` is openai-chat for most local servers.",
            error_class="config",
        )
    return ModelChoice(provider, name, merged.api, merged)


def _address_of(server: str) -> str:
    """Where the server's own variables put it."""
    names = ["OLLAMA_HOST"] if server == "ollama" else ["LLAMA_ARG_HOST", "LLAMA_ARG_PORT"]
    host, *port = (os.environ.get(name, "").strip().strip("\"'") for name in names)
    with suppress(ValueError):
        host = f"[{ipaddress.IPv6Address(host)}]"
    with suppress(ValueError):
        url = urlsplit(host if "://" in host else f"//{host}")
        usual = {"http": 80, "https": 443, "": 11434 if server == "ollama" else 8080}.get(url.scheme)
        number = int(port[0]) if any(port) else url.port or usual
        name = (
            {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(url.hostname) or url.hostname or ""
        )
        if usual and number and 0 < number < 65_536 and not host.endswith(".sock") and " " not in host:
            name = f"[{name}]" if ":" in name else name
            return f"{url.scheme or 'http'}://{name}:{number}{url.path.rstrip('/').removesuffix('/v1')}/v1"
    raise HubError(
        f"No host and port can be read from {' and '.join(names)}.",
        recovery=f"Correct that, or run `aahub config set providers.{server}.base_url http://HOST:PORT/v1`.",
        error_class="config",
    )


def is_local(choice: ModelChoice) -> bool:
    """Whether the model is served from this machine or its network, and so by one GPU."""
    host = urlsplit(choice.settings.base_url or "").hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(host) and (
            "." not in host or host.endswith((".local", ".localhost", ".lan", ".internal"))
        )


def secret_names(settings: RuntimeSettings) -> set[str]:
    """The variables that hold a provider's key or an MCP server's token."""
    names = [
        *_VENDOR_SECRETS,
        *(provider.get("api_key_env") for provider in PREDEFINED.values()),
        *(provider.api_key_env for provider in settings.providers.values()),
        *(server.token_env for server in settings.mcp_servers.values()),
    ]
    return set(filter(None, names))
