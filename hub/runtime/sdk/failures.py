"""Why a request to a model failed, and whether to send it again."""

import re

import httpx2
from pydantic_ai import exceptions as errors

from adapters.driver.api_errors import says_overflow
from briefs.redact import redact
from hub.config.providers import ModelChoice
from hub.network import RouteError, cause_of, proxy_failure, proxy_for
from hub.runtime.model import Overflow, Transient
from schemas.errors import HubError
from schemas.text import one_line

_STATED_WINDOW = re.compile(
    r"n_ctx\W+(\d+)|maximum context length is (\d+)|tokens > (\d+) maximum|tokens allowed \((\d+)"
)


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
    kind, error_class, recovery = _classify(error, status, choice)
    failure = kind(message, recovery=recovery, error_class=error_class)
    if isinstance(failure, Transient):
        failure.retry_after = getattr(error, "retry_after", None)
    return failure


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
            return Transient, "network", f"Check that {where} is up and can be reached."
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
