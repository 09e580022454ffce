"""Why a request to a model failed, and whether to send it again."""

import re
import shlex

import httpx2
from pydantic_ai import exceptions as errors

from adapters.driver.api_errors import says_overflow
from briefs.redact import redact
from hub.config.providers import LOCAL_SERVERS, ModelChoice
from hub.network import RouteError, cause_of, proxy_failure, proxy_for
from hub.runtime.model import Overflow, ThinkingRefused, Transient
from schemas.errors import HubError
from schemas.text import one_line

_STATED_WINDOW = re.compile(
    r"n_ctx\W+(\d+)|maximum context length is (\d+)|tokens > (\d+) maximum|tokens allowed \((\d+)"
)
_UNKNOWN_EFFORT = re.compile(
    r"reasoning[_ .]effort|invalid (?:reasoning|think) value|think value .* not supported"
    r"|not support thinking",
    re.IGNORECASE,
)
# llama.cpp and Ollama give most of these as HTTP 500, though the same request can never pass.
_FIXES = {
    r"requires --jinja": "Restart llama-server with --jinja.",
    r"does not support tools": "Use a model that takes tools: `ollama show NAME` lists its capabilities.",
    r"--enable-auto-tool-choice": "Restart vLLM with --enable-auto-tool-choice and a --tool-call-parser.",
    r"image input is not supported": "Restart llama-server with the model's --mmproj, or send no image.",
    r"Jinja Exception|Unable to generate parser for this template": (
        "The model's chat template refuses this request. Give the server one that takes tools "
        "(llama-server: --chat-template-file), or use another model."
    ),
    r"requires more system memory": "Use a smaller model or window, or free some memory.",
}
_HOW_TO_START = {"ollama": " `ollama serve` starts it.", "llamacpp": " `llama-server -m FILE` starts it."}


def failure_of(error: Exception, choice: ModelChoice, key: str | None) -> HubError:
    body = getattr(error, "body", None)
    status = getattr(error, "status_code", None)
    if route := cause_of(error, RouteError) or _gateway_failure(status, choice):
        kind = Transient if route.may_pass else HubError
        return kind(f"{choice}: {route}", recovery=route.recovery, error_class="network")
    said = _message_in(body) or str(error) or type(error).__name__
    said = one_line(redact(said.replace(key, "[key]") if key else said), 400).rstrip(".")
    message = f"{choice}: {said}{f' (HTTP {status})' if status else ''}."
    evidence = f"{body} {error}"
    if isinstance(error, errors.ModelContextWindowExceededError) or says_overflow(evidence):
        stated = _STATED_WINDOW.search(evidence)
        return Overflow(message, int(next(filter(None, stated.groups()))) if stated else None)
    if status not in (401, 403, 429) and _UNKNOWN_EFFORT.search(evidence):
        recovery = "Run `aahub config set thinking auto`, and give no --effort."
        return ThinkingRefused(message, recovery=recovery, error_class="agent_error")
    if fix := _known_fix(evidence, choice):
        return HubError(message, recovery=fix, error_class="agent_error")
    kind, error_class, recovery = _classify(error, status, choice)
    failure = kind(message, recovery=recovery, error_class=error_class)
    if isinstance(failure, Transient):
        failure.retry_after = getattr(error, "retry_after", None)
    return failure


def _known_fix(evidence: str, choice: ModelChoice) -> str | None:
    if choice.provider in LOCAL_SERVERS and re.search(r"model \S+ not found", evidence):
        if choice.provider == "ollama":
            return f"Run `ollama pull {shlex.quote(choice.name)}`, or take a name from `ollama list`."
        return f"Take a name from {redact(choice.settings.base_url or '')}/models."
    return next((fix for refusal, fix in _FIXES.items() if re.search(refusal, evidence)), None)


def _gateway_failure(status: int | None, choice: ModelChoice) -> RouteError | None:
    """Without TLS there is no tunnel, so a proxy that cannot reach the model answers in its place."""
    if status not in (502, 503, 504):
        return None
    url = httpx2.URL(choice.settings.base_url or "")
    proxy = proxy_for(url) if url.scheme == "http" else None
    return proxy_failure(url.host, proxy, f"HTTP {status}") if proxy else None


def _classify(error: Exception, status: int | None, choice: ModelChoice) -> tuple[type[HubError], str, str]:
    settings = choice.settings
    match error:
        case errors.ModelAuthenticationError():
            key = settings.api_key_env or f"the provider's `api_key_env` ({choice.provider} has none)"
            return HubError, "auth", f"Check the key in {key}."
        case errors.ModelQuotaExceededError():
            return HubError, "quota", "Add credit with the provider, or use another model."
        case errors.ModelRateLimitError():
            return Transient, "quota", "Wait and try again, or use another model."
        case errors.ModelNotFoundError():
            return HubError, "agent_error", "Check the model's name and the provider's `base_url`."
        case errors.ModelConnectionError() | httpx2.HTTPError():
            where = redact(settings.base_url or choice.provider)
            start = _HOW_TO_START.get(choice.provider, "")
            return Transient, "network", f"Check that {where} is up and can be reached.{start}"
        case errors.UnexpectedModelBehavior() if settings.base_url:
            return Transient, "agent_error", "Try again, and check the provider's `base_url` and `api`."
        case errors.ModelRequestRejectedError() | errors.UserError():
            return HubError, "agent_error", "Check the provider's `api`, and that the model takes tools."
    kind = Transient if status is None or status >= 500 or status == 409 else HubError
    return kind, "agent_error", "Try again later, or use another model."


def _message_in(body: object) -> str | None:
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    return body if isinstance(body, str) else None
