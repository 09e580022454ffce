"""Who pays for a CLI that can use many providers at once."""

from collections.abc import Iterable, Mapping
from itertools import chain

from adapters.detection import Credential
from schemas.text import one_line

ByProvider = dict[str, list[Credential]]

_KEYS = {
    "amazon-bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
    "moonshotai": ("MOONSHOT_API_KEY",),
    **{
        name: (f"{name.upper()}_API_KEY",)
        for name in (
            *("anthropic", "openai", "openrouter", "opencode", "cerebras", "deepseek", "groq", "mistral"),
            "xai",
        )
    },
}


def keys_by_provider(env: Mapping[str, str], own: Mapping[str, tuple[str, ...]]) -> ByProvider:
    """`own` has the variables of the providers on which the CLIs do not agree."""
    return {
        name: [Credential(billing="api_key", source=found[0], variables=found)]
        for name, variables in {**_KEYS, **own}.items()
        if (found := tuple(filter(env.get, variables)))
    }


def saved_login(provider: str, kind: object) -> Credential:
    source = f"the saved {one_line(provider)} login"
    return Credential(billing="subscription" if kind == "oauth" else "api_key", source=source)


def credentials_in_use(logins: ByProvider, configured: Iterable[str], usual: str) -> list[Credential]:
    """Those of the provider that it would use. A `configured` one may need no login."""
    for name in configured:
        logins.setdefault(name, [Credential(billing="unknown", source=f"the provider {one_line(name)}")])
    if chosen := logins.get(usual):
        return chosen
    # It may take any of them, so a key that could be a stray one comes first.
    found = sorted(chain(*logins.values()), key=lambda credential: not credential.variables)
    if len({credential.billing for credential in found}) > 1 and not found[0].variables:
        return [Credential(billing="unknown", source="one of its saved logins")]
    return found
