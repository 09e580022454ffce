"""The pydantic-ai model for each wire format. Only the SDK that is needed is imported."""

import os
import ssl

import httpx2
from pydantic_ai.models import Model

from hub.config.providers import LOCAL_SERVERS, ModelChoice, is_local


def model_for(choice: ModelChoice, key: str | None, http: httpx2.AsyncClient) -> Model:
    key = key or "unused"  # without one, an SDK would send the vendor's key from the environment
    url = choice.settings.base_url
    if choice.api == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        url = url and url.rstrip("/").removesuffix("/v1")  # the SDK adds it
        return AnthropicModel(
            choice.name, provider=AnthropicProvider(api_key=key, base_url=url, http_client=http)
        )
    if choice.api == "google":
        return _google_model(choice, key, http)
    return _openai_model(choice, key, http)


def _google_model(choice: ModelChoice, key: str, http: httpx2.AsyncClient) -> Model:
    from google import genai
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    # The SDK also sets up clients that go unused, and raises over proxy and CA variables that it dislikes.
    unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    options = genai.types.HttpOptions(
        base_url=choice.settings.base_url,
        api_version=os.environ.get("GOOGLE_GENAI_API_VERSION") or "v1beta",
        timeout=int(choice.settings.timeout * 1000),
        httpx_async_client=http,
        client_args={"verify": unused, "trust_env": False},
        async_client_args={"ssl": unused},
    )
    client = genai.Client(vertexai=False, api_key=key, http_options=options)
    return GoogleModel(choice.name, provider=GoogleProvider(client=client))


def _openai_model(choice: ModelChoice, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    url = choice.settings.base_url
    provider = (
        OpenAIProvider(base_url=url, api_key=key, http_client=http)
        if url is None or choice.provider == "openai"
        else OpenAICompatibleProvider(choice.provider, base_url=url, api_key=key, http_client=http)
    )
    if choice.api == "openai-responses":
        return OpenAIResponsesModel(choice.name, provider=provider)
    profile = OpenAIModelProfile(
        openai_chat_streaming_requires_finish_reason=choice.settings.require_finish_reason
    )
    if choice.provider in LOCAL_SERVERS or (is_local(choice) and choice.provider != "openai"):
        # Ollama passes over the newer name, and OpenAI's reasoning models refuse the older.
        profile["openai_chat_supports_max_completion_tokens"] = False
    return OpenAIChatModel(choice.name, provider=provider, profile=profile)
