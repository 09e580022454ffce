"""One model: its settings, and a streamed request to it."""

import logging
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_jsonable_python

from adapters.protocol import Emit
from hub.config.providers import LOCAL_SERVERS, ModelChoice, is_local
from hub.config.runtime_settings import Sampling
from hub.network import Transport
from hub.runtime.cuts import CutWatch
from hub.runtime.model import Answer, Prompt, Transient
from hub.runtime.request_log import RequestLog
from hub.runtime.sdk.failures import failure_of
from hub.runtime.sdk.messages import history, parts_of, token_of, usage_of
from hub.runtime.sdk.providers import model_for
from hub.runtime.thinking import ThoughtStream, with_thought_apart
from hub.runtime.window import Window
from schemas.errors import HubError
from schemas.thread import Reply

UNKNOWN_LOCAL_WINDOW = 16_384
UNKNOWN_HOSTED_WINDOW = 128_000
CONNECT_SECONDS = 10


class Client:
    def __init__(self, choice: ModelChoice, key: str | None) -> None:
        self.choice = choice
        self.key = key
        settings = choice.settings
        self.log = RequestLog(key)
        self._http = httpx2.AsyncClient(
            transport=Transport(),
            timeout=httpx2.Timeout(settings.timeout, connect=CONNECT_SECONDS),
            event_hooks={"request": [self.log.record]},
        )
        self._model = model_for(choice, key, self._http)
        hosted = settings.base_url is None or choice.api in ("anthropic", "google")
        # A local server seldom offers the model's whole window.
        assumed = (self._model.context_window or UNKNOWN_HOSTED_WINDOW) if hosted else UNKNOWN_LOCAL_WINDOW
        self.window = Window(choice, assumed)
        self.cuts = CutWatch() if choice.provider in LOCAL_SERVERS or is_local(choice) else None
        self.refused_thinking = set[str]()
        self._splits_thoughts = not hosted
        self._began_in_thought = False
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
        thoughts = ThoughtStream(emit, is_expected=self._began_in_thought and prompt.thinking != "off")
        show = thoughts.take if self._splits_thoughts else emit
        try:
            async with model_request_stream(
                self._model,
                history(prompt, images=self.takes_images, in_results=self.choice.api != "openai-chat"),
                model_settings=self._settings(prompt),
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream:
                async for event in stream:
                    if token := token_of(event):
                        show(token)
                response = stream.get()
        except (errors.AgentRunError, errors.UserError, httpx2.HTTPError) as error:
            raise failure_of(error, self.choice, self.key) from error
        except (AttributeError, TypeError, LookupError) as error:  # the SDKs trust the shape of what comes
            logging.getLogger("aahub").debug("an answer could not be read", exc_info=True)
            unreadable = errors.UnexpectedModelBehavior(f"its answer is not in the form of {self.choice.api}")
            raise failure_of(unreadable, self.choice, self.key) from error
        self._check_ending(response)
        thoughts.end()
        if prompt.thinking != "off":
            self._began_in_thought = thoughts.was_split
        parts = with_thought_apart(parts_of(response)) if self._splits_thoughts else parts_of(response)
        reply = Reply(parts=parts, model=str(self.choice), provider=response.provider_name)
        reply.details = to_jsonable_python(response.provider_details, fallback=str)
        return Answer(reply, usage_of(response), cut_off=response.finish_reason == "length")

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
        if prompt.thinking != "auto" and prompt.thinking not in self.refused_thinking:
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


def _local_thinking(choice: ModelChoice, level: str) -> dict[str, Any]:
    """For a model that pydantic-ai does not know. llama.cpp leaves the switch to the chat template."""
    if choice.provider == "llamacpp":
        return {"chat_template_kwargs": {"enable_thinking": level != "off"}}
    return {"reasoning_effort": {"off": "none", "minimal": "low"}.get(level, level)}
