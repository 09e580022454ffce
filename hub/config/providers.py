"""From PROVIDER:NAME to where and how that model is reached."""

from dataclasses import dataclass

from hub.config.runtime_settings import Api, ProviderSettings, RuntimeSettings
from hub.config.secrets import get_secret
from schemas.errors import HubError

PREDEFINED: dict[str, dict[str, str]] = {
    "anthropic": {"api": "anthropic", "api_key_env": "ANTHROPIC_API_KEY"},
    "openai": {"api": "openai-responses", "api_key_env": "OPENAI_API_KEY"},
    "google": {"api": "google", "api_key_env": "GEMINI_API_KEY"},
    "ollama": {"api": "openai-chat", "base_url": "http://127.0.0.1:11434/v1"},
    "llamacpp": {"api": "openai-chat", "base_url": "http://127.0.0.1:8080/v1"},
}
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


def choose_model(settings: RuntimeSettings, wanted: str | None = None) -> ModelChoice:
    """The configured model, or `wanted`, which may leave out the configured provider."""
    known = sorted({*PREDEFINED, *settings.providers})
    if wanted and ":" not in wanted and settings.model:
        wanted = f"{settings.model.partition(':')[0]}:{wanted}"
    spelled = wanted or settings.model
    if not spelled:
        raise HubError(
            "The built-in agent has no model set.",
            recovery=f"Run `aahub config set model PROVIDER:NAME`, with one of: {', '.join(known)}.",
            error_class="no_agent",
        )
    provider, _, name = spelled.partition(":")
    if provider not in known or not name:
        raise HubError(
            f"The model {spelled!r} is not PROVIDER:NAME with a known provider.",
            recovery=f"Use one of {', '.join(known)}, or add [providers.{provider}] to the settings.",
            error_class="config",
        )
    own = settings.providers[provider].model_dump(exclude_none=True) if provider in settings.providers else {}
    merged = ProviderSettings.model_validate(PREDEFINED.get(provider, {}) | own)
    if merged.api is None or (provider not in PREDEFINED and merged.base_url is None):
        raise HubError(
            f"[providers.{provider}] needs both `api` and `base_url`.",
            recovery="Add them with `aahub config edit`; `api` is openai-chat for most local servers.",
            error_class="config",
        )
    return ModelChoice(provider, name, merged.api, merged)


def secret_names(settings: RuntimeSettings) -> set[str]:
    """The variables that hold a provider's key or an MCP server's token."""
    names = [
        *_VENDOR_SECRETS,
        *(provider.get("api_key_env") for provider in PREDEFINED.values()),
        *(provider.api_key_env for provider in settings.providers.values()),
        *(server.token_env for server in settings.mcp_servers.values()),
    ]
    return set(filter(None, names))
