"""One HTTP request with a limit on its answer's size, and failures in the user's terms."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2

from hub.network import RouteError, Transport
from hub.version import VERSION
from schemas.codec import parse_json
from schemas.errors import HubError
from schemas.text import one_line


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: httpx2.Headers
    body: bytes
    truncated: bool

    @property
    def json(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            data = parse_json(self.body)
        except ValueError:
            return {}
        return data if isinstance(data, dict) else {}

    def check(self, service: str, *, key_name: str) -> None:
        if 200 <= self.status < 300:
            return
        error = self.json.get("error") or self.json
        detail = error.get("message", "") if isinstance(error, dict) else error
        reason = one_line(str(detail), 200).rstrip(".") or "no reason given"
        message = f"{service} answered {self.status}: {reason}."
        if self.status in (402, 429):
            wait = self.headers.get("retry-after", "")
            when = f"in {wait} s" if wait.isdecimal() else "later"
            raise HubError(message, recovery=f"Try again {when}, or set {key_name}.", error_class="quota")
        if self.status == 401:
            raise HubError(message, recovery=f"Set {key_name} to a valid key.", error_class="auth")
        raise HubError(message, recovery="Change the request, or try again later.", error_class="network")


def service_url(variable: str, default: str) -> str:
    return (os.environ.get(variable) or default).rstrip("/")


def parse_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and "%" not in url.host and (url.port or 0) < 65_536:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise HubError(
        f"{one_line(text, 200)!r} is not a web address.", recovery="Give an http:// or https:// URL."
    )


@contextmanager
def deadline(seconds: float, service: str) -> Iterator[anyio.CancelScope]:
    with anyio.move_on_after(seconds) as scope:
        yield scope
    if scope.cancelled_caught:
        raise HubError(
            f"{service} did not finish within {seconds:g} s.",
            recovery="Try again later.",
            error_class="timeout",
        )


async def request(
    method: str,
    url: httpx2.URL,
    *,
    limit: int,
    headers: dict[str, str] | None = None,
    json: Any = None,
    address: str | None = None,
) -> Answer:
    """Follows no redirect and has no timeout: use `deadline`. `address` is used in place of a look-up."""
    sent = {"User-Agent": f"aahub/{VERSION}", "Accept-Encoding": "gzip", **(headers or {})}
    if not all(value.isascii() and value.isprintable() for value in sent.values()):
        raise HubError(f"The key for {url.host} has characters that no key has.", recovery="Set it again.")
    target, extensions = url, {}
    if address:
        sent["Host"] = url.netloc.decode()
        target, extensions = url.copy_with(host=address), {"sni_hostname": url.raw_host.decode()}
    try:
        transport = Transport(direct=bool(address))
        async with (
            httpx2.AsyncClient(transport=transport, timeout=httpx2.Timeout(None, connect=10)) as client,
            client.stream(method, target, headers=sent, json=json, extensions=extensions) as response,
        ):
            if response.headers.get("content-encoding", "gzip").lower() not in ("gzip", "identity", ""):
                raise ValueError("it used a compression that was not asked for")
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > limit:
                    break
            return Answer(response.status_code, response.headers, bytes(body[:limit]), len(body) > limit)
    except RouteError as error:
        raise error.for_user() from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise HubError(
            f"Cannot get an answer from {url.host}: {one_line(str(error), 200) or type(error).__name__}.",
            recovery="Check the address and the network.",
            error_class="network",
        ) from error
