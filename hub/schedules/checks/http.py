"""A page. Its body is hashed or searched in memory, and never stored."""

import hashlib
import time
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import anyio
import httpx2

from hub.network import RouteError, Transport
from hub.schedules.checks.probe import (
    MAX_CONTENT,
    Observation,
    Probe,
    check_failed,
    excerpt,
    fingerprint,
    was_and_now,
)
from hub.schedules.checks.selection import select
from hub.version import VERSION
from schemas.errors import HubError
from schemas.schedule import WatchConfig, WatchState
from schemas.text import decode

MAX_REDIRECTS = 5
_HEADERS = {"User-Agent": f"aahub/{VERSION}", "Accept-Encoding": "gzip, deflate"}


def check_url(text: str) -> None:
    try:
        url = httpx2.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65_536
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise HubError(
            f"{excerpt(text, 200)!r} is not an http or https URL.",
            recovery="Give a whole address, such as https://example.com. For a file, use --watch-file.",
        )


async def observe(probe: Probe) -> Observation:
    deadline = time.monotonic() + probe.timeout
    try:
        # A client for each check, so that no watch sends another's cookies or waits for its connection.
        async with (
            httpx2.AsyncClient(transport=Transport(), timeout=None, headers=_HEADERS) as client,
            aclosing(await _follow(client, probe)) as response,
        ):
            return await _read(response, probe, deadline)
    except RouteError as error:
        raise error.for_user() from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, OverflowError) as error:
        reason = excerpt(str(error), 200).rstrip(".") or type(error).__name__
        if isinstance(error, httpx2.ConnectError):
            host = excerpt(error.request.url.netloc.decode("ascii", "replace"), 100)
            raise check_failed(f"Cannot connect to {host}: {reason}.") from None
        raise check_failed(f"The request failed: {reason}.") from None


async def _follow(client: httpx2.AsyncClient, probe: Probe) -> httpx2.Response:
    request = client.build_request(probe.config.method, probe.config.target)
    for _ in range(MAX_REDIRECTS + 1):
        for name in ("If-None-Match", "If-Modified-Since"):
            request.headers.pop(name, None)
        if probe.previous and probe.memo.get("url") == fingerprint(str(request.url)):
            request.headers.update(probe.memo.get("validators", {}))
        response = await client.send(request, stream=True)
        if response.next_request is None:
            return response
        await response.aclose()
        request = response.next_request
        try:
            check_url(str(request.url))
        except HubError as error:
            raise check_failed(f"A redirect was refused: {error}") from None
    raise check_failed(f"The page redirects more than {MAX_REDIRECTS} times.")


async def _read(response: httpx2.Response, probe: Probe, deadline: float) -> Observation:
    previous, status, memo = probe.previous, response.status_code, {}
    asked = {"if-none-match", "if-modified-since"} & set(response.request.headers)
    if probe.config.compare == "status":
        state = WatchState(fingerprint=fingerprint(str(status)), status=status)
    elif status == 304 and previous and asked:
        state, memo = previous, probe.memo
    elif response.is_success:
        state, memo = await _content_state(response, probe.config, deadline), _validators(response)
    else:
        raise check_failed(f"The server answered HTTP {status}.")
    if previous is None or previous.fingerprint == state.fingerprint:
        return Observation(state=state, memo=memo)
    return Observation(state=state, change=_describe(probe.config, previous, state), memo=memo)


async def _content_state(response: httpx2.Response, config: WatchConfig, deadline: float) -> WatchState:
    digest, body, size, status = hashlib.sha256(), bytearray(), 0, response.status_code
    async for chunk in response.aiter_bytes():
        size += len(chunk)
        if size > MAX_CONTENT:
            raise check_failed(f"The page is over {MAX_CONTENT // 2**20} MiB.", "Watch a smaller page.")
        if config.compare == "hash":
            digest.update(chunk)
        else:
            body += chunk
    if config.compare == "hash":
        return WatchState(fingerprint=digest.hexdigest(), status=status, summary=f"{size:,} bytes")
    text = _text(bytes(body), response.charset_encoding)
    picked = await anyio.to_thread.run_sync(select, config, text, deadline, abandon_on_cancel=True)
    return WatchState(fingerprint=picked.fingerprint, status=status, summary=picked.summary)


def _describe(config: WatchConfig, previous: WatchState, state: WatchState) -> str:
    page = excerpt(str(httpx2.URL(config.target).copy_with(userinfo=b"")), 300)
    if config.compare == "status":
        return f"The HTTP status of {page} went from {previous.status} to {state.status}."
    part = f"What {excerpt(config.select, 200)} selects in" if config.select else "The content of"
    return f"{part} {page} changed.{was_and_now(previous, state)}"


def _text(body: bytes, charset: str | None) -> str:
    if charset:
        with suppress(LookupError, UnicodeError):
            return body.decode(charset, "replace")
    return decode(body)


def _validators(response: httpx2.Response) -> dict[str, Any]:
    """They hold only for the address that gave them."""
    validators = {"If-None-Match": response.headers.get("etag"), "If-Modified-Since": _settled_date(response)}
    usable = {name: value for name, value in validators.items() if value and value.isascii()}
    return {"url": fingerprint(str(response.url)), "validators": usable} if usable else {}


def _settled_date(response: httpx2.Response) -> str | None:
    """Last-Modified counts whole seconds: a page fetched in that same second may change again unseen."""
    modified, sent = response.headers.get("last-modified"), response.headers.get("date")
    try:
        settled = not sent or parsedate_to_datetime(modified or "") < parsedate_to_datetime(sent)
    except (ValueError, TypeError):
        return None
    return modified if settled else None
