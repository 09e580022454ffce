"""The one module that knows pydantic-ai. It is slow to import: get a `Client` from `model.connect`."""

import base64
import logging
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from adapters.protocol import Emit
from briefs.redact import redact
from hub.config.providers import PREDEFINED, ModelChoice
from hub.config.runtime_settings import Sampling
from hub.runtime.model import Answer, ModelMessage, Overflow, Prompt, Transient
from hub.runtime.request_log import RequestLog
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.events import Token
from schemas.task import Usage
from schemas.text import one_line, well_formed
from schemas.thread import Part, Reply, Returned, Said

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
warnings.filterwarnings("ignore", module=r"pydantic_ai|hub\.runtime\.sdk")  # they address programmers

UNKNOWN_LOCAL_WINDOW = 16_384
UNKNOWN_HOSTED_WINDOW = 128_000
CONNECT_SECONDS = 10

_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|prompt is too long|maximum context length"
    r"|exceeds? (the )?(available |maximum )?context|context (size|window|length) (has been |is )?exceeded",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r"n_ctx\W+(\d+)|maximum context length is (\d+)|tokens > (\d+) maximum|tokens allowed \((\d+)"
)


class Client:
    def __init__(self, choice: ModelChoice, key: str | None) -> None:
        self.choice = choice
        self.key = key
        settings = choice.settings
        self.log = RequestLog(key)
        self._http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(settings.timeout, connect=CONNECT_SECONDS),
            event_hooks={"request": [self.log.record]},
        )
        self._model = _model(choice, key, self._http)
        hosted = settings.base_url is None or choice.api in ("anthropic", "google")
        self.window = (
            settings.context_window
            or (self._model.context_window if hosted else None)  # a local server seldom offers the whole
            or (UNKNOWN_HOSTED_WINDOW if hosted else UNKNOWN_LOCAL_WINDOW)
        )
        known_to_see = choice.api != "openai-chat" and self._model.profile.get("supports_image_input", True)
        self.takes_images = known_to_see if settings.images is None else settings.images

    async def close(self) -> None:
        await self._http.aclose()

    async def stream(self, prompt: Prompt, emit: Emit) -> Answer:
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in prompt.tools
        ]
        try:
            async with model_request_stream(
                self._model,
                self.history(prompt),
                model_settings=self._settings(prompt),
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream:
                async for event in stream:
                    if token := _token(event):
                        emit(token)
                response = stream.get()
        except (errors.AgentRunError, errors.UserError, httpx2.HTTPError) as error:
            raise self._failure(error) from error
        except (AttributeError, TypeError, LookupError) as error:  # the SDKs trust the shape of what comes
            logging.getLogger("aahub").debug("an answer could not be read", exc_info=True)
            unreadable = errors.UnexpectedModelBehavior(f"its answer is not in the form of {self.choice.api}")
            raise self._failure(unreadable) from error
        self._check_ending(response)
        reply = Reply(parts=_parts(response), model=str(self.choice), provider=response.provider_name)
        return Answer(reply, _usage(response), cut_off=response.finish_reason == "length")

    def _check_ending(self, response: wire.ModelResponse) -> None:
        stated = (response.provider_details or {}).get("finish_reason")
        if response.finish_reason == "content_filter":
            recovery = "Reword the request, or use another model."
            raise HubError(f"{self.choice} declined to answer.", recovery=recovery, error_class="agent_error")
        if response.finish_reason == "error":
            message = f"{self.choice} ended its answer with an error ({stated})."
            raise Transient(message, recovery="Try again, or use another model.", error_class="agent_error")
        if not (response.finish_reason or stated) and self.choice.settings.require_finish_reason:
            raise Transient(
                f"The answer of {self.choice} broke off.",
                recovery="Try again. For a server that never says why it stops, see `require_finish_reason`.",
                error_class="network",
            )

    def _settings(self, prompt: Prompt) -> ModelSettings:
        settings = ModelSettings(max_retries=0, cache=prompt.cache)
        if limits := [
            limit for limit in (prompt.max_tokens, self.choice.settings.max_output_tokens) if limit
        ]:
            settings["max_tokens"] = min(limits)
        extra: dict[str, Any] = {}
        if prompt.thinking != "auto":
            settings["thinking"] = False if prompt.thinking == "off" else prompt.thinking
            if self.choice.api == "openai-chat" and not self._model.profile.get("supports_thinking"):
                extra = _local_thinking(self.choice, prompt.thinking)
        if prompt.sampling:
            self._sample(prompt.sampling, settings, extra)
        if extra:
            settings["extra_body"] = extra
        return settings

    def _sample(self, sampling: Sampling, settings: ModelSettings, extra: dict[str, Any]) -> None:
        """What an API does not know is left out, since it would refuse the request."""
        if sampling.temperature is not None:
            settings["temperature"] = sampling.temperature
        if sampling.top_p is not None:
            settings["top_p"] = sampling.top_p
        if self.choice.api == "openai-chat" and self.choice.provider != "openai":
            extra |= sampling.model_dump(include={"top_k", "min_p", "repeat_penalty"}, exclude_none=True)
            if given := sampling.chat_template_kwargs:
                extra["chat_template_kwargs"] = extra.get("chat_template_kwargs", {}) | given
        elif sampling.top_k is not None:
            settings["top_k"] = sampling.top_k
        if self.choice.api == "anthropic" and settings.keys() & {"temperature", "top_p", "top_k"}:
            settings["extra_headers"] = {"anthropic-version": "2023-06-01"}  # later ones take no sampling

    def history(self, prompt: Prompt) -> list[wire.ModelMessage]:
        history: list[wire.ModelMessage] = []
        for is_reply, run in groupby(prompt.messages, lambda message: isinstance(message, Reply)):
            messages = list(run)
            if is_reply:
                history += [_response(reply) for reply in messages if isinstance(reply, Reply)]
            else:
                history.append(wire.ModelRequest(self._request_parts(messages), instructions=prompt.system))
        return history

    def _request_parts(self, messages: Sequence[ModelMessage]) -> list[wire.ModelRequestPart]:
        """Results first, then one user message: many chat templates insist on alternating roles."""
        parts: list[wire.ModelRequestPart] = [
            wire.ToolReturnPart(result.name, self._content(result), result.call_id)
            for result in messages
            if isinstance(result, Returned)
        ]
        if said := [message.text for message in messages if isinstance(message, Said)]:
            parts.append(wire.UserPromptPart("\n\n".join(said)))
        return parts

    def _content(self, result: Returned) -> Any:
        if result.image is None or not self.takes_images:
            return result.text
        data = base64.b64decode(result.image.base64)
        return [result.text, wire.BinaryContent(data, media_type=result.image.media_type)]

    def _failure(self, error: Exception) -> HubError:
        body = getattr(error, "body", None)
        status = getattr(error, "status_code", None)
        said = _message_in(body) or str(error) or type(error).__name__
        said = one_line(redact(said.replace(self.key, "[key]") if self.key else said), 400).rstrip(".")
        message = f"{self.choice}: {said}{f' (HTTP {status})' if status else ''}."
        evidence = f"{body} {error}"
        if isinstance(error, errors.ModelContextWindowExceededError) or _OVERFLOW.search(evidence):
            stated = _STATED_WINDOW.search(evidence)
            return Overflow(message, int(next(filter(None, stated.groups()))) if stated else None)
        kind, error_class, recovery = self._classify(error, status)
        failure = kind(message, recovery=recovery, error_class=error_class)
        if isinstance(failure, Transient):
            failure.retry_after = getattr(error, "retry_after", None)
        return failure

    def _classify(self, error: Exception, status: int | None) -> tuple[type[HubError], str, str]:
        settings = self.choice.settings
        match error:
            case errors.ModelAuthenticationError():
                key = (
                    settings.api_key_env or f"the provider's `api_key_env` ({self.choice.provider} has none)"
                )
                return HubError, "auth", f"Check the key in {key}."
            case errors.ModelQuotaExceededError():
                return HubError, "quota", "Add credit with the provider, or use another model."
            case errors.ModelRateLimitError():
                return Transient, "quota", "Wait and try again, or use another model."
            case errors.ModelNotFoundError():
                return HubError, "agent_error", "Check the model's name and the provider's `base_url`."
            case errors.ModelConnectionError() | httpx2.HTTPError():
                where = redact(settings.base_url or self.choice.provider)
                return Transient, "network", f"Check that {where} is up and can be reached."
            case errors.UnexpectedModelBehavior() if settings.base_url:
                return Transient, "agent_error", "Try again, and check the provider's `base_url` and `api`."
            case errors.ModelRequestRejectedError() | errors.UserError():
                return HubError, "agent_error", "Check the provider's `api`, and that the model takes tools."
        kind = Transient if status is None or status >= 500 or status == 409 else HubError
        return kind, "agent_error", "Try again later, or use another model."


def _model(choice: ModelChoice, key: str | None, http: httpx2.AsyncClient) -> Model:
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
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(choice.name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http))
    return _openai_model(choice, key, http)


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
    if choice.provider in PREDEFINED and choice.provider != "openai":
        profile["openai_chat_supports_max_completion_tokens"] = False
    return OpenAIChatModel(choice.name, provider=provider, profile=profile)


def _local_thinking(choice: ModelChoice, level: str) -> dict[str, Any]:
    """For a model that pydantic-ai does not know. llama.cpp leaves the switch to the chat template."""
    if choice.provider == "llamacpp":
        return {"chat_template_kwargs": {"enable_thinking": level != "off"}}
    return {"reasoning_effort": {"off": "none", "minimal": "low"}.get(level, level)}


def _token(event: object) -> Token | None:
    match event:
        case wire.PartStartEvent(part=wire.TextPart(content=text)) if text:
            return Token(text=text)
        case wire.PartDeltaEvent(delta=wire.TextPartDelta(content_delta=text)) if text:
            return Token(text=text)
        case wire.PartStartEvent(part=wire.ThinkingPart(content=text)) if text:
            return Token(text=text, thinking=True)
        case wire.PartDeltaEvent(delta=wire.ThinkingPartDelta(content_delta=thought)) if thought:
            return Token(text=thought, thinking=True)
    return None


def _parts(response: wire.ModelResponse) -> list[Part]:
    parts = []
    for given in response.parts:
        match given:
            case wire.TextPart() if given.content.strip():
                part = Part(kind="text", text=given.content)
            case wire.ThinkingPart():
                part = Part(kind="thinking", text=given.content, signature=given.signature)
            case wire.ToolCallPart():
                text = given.args if isinstance(given.args, str) else to_json(given.args or {})
                name = re.sub(r"[^A-Za-z0-9_-]", "_", given.tool_name)[:64]  # providers refuse any other
                part = Part(kind="call", text=text, call_id=given.tool_call_id, name=name or "_")
            case _:
                continue
        part.text = well_formed(part.text)
        part.id, part.provider, part.details = given.id, given.provider_name, given.provider_details
        parts.append(part)
    return parts


def _response(reply: Reply) -> wire.ModelResponse:
    parts: list[wire.ModelResponsePart] = []
    for part in reply.parts:
        own: dict[str, Any] = {
            "id": part.id,
            "provider_name": part.provider,
            "provider_details": part.details,
        }
        if part.kind == "text":
            parts.append(wire.TextPart(part.text, **own))
        elif part.kind == "thinking":
            parts.append(wire.ThinkingPart(part.text, signature=part.signature, **own))
        else:  # servers refuse a history with broken arguments in it
            parts.append(wire.ToolCallPart(part.name, part.arguments() or {}, part.call_id, **own))
    name = reply.model and reply.model.partition(":")[2]
    return wire.ModelResponse(parts, model_name=name, provider_name=reply.provider, timestamp=reply.at)


def _usage(response: wire.ModelResponse) -> Usage:
    used = response.usage
    usage = Usage(
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
    )
    if response.provider_name in ("anthropic", "openai", "google"):
        with suppress(LookupError, ValueError):  # a model without a known price
            usage.cost_usd = float(response.cost().total_price)
    return usage


def _message_in(body: object) -> str | None:
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    return body if isinstance(body, str) else None
