"""A web page as text, within limits of size, time and redirects."""

import codecs
import ipaddress
import math
import re
import socket
import warnings
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urljoin

import anyio
import httpx2

from hub.network import proxy_for
from hub.runtime.utilities.http import Answer, deadline, parse_url, request
from schemas.errors import HubError
from schemas.text import decode, one_line, printable

MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5

_REDIRECTS = (301, 302, 303, 307, 308)
_NOT_CONTENT = ["script", "style", "noscript", "template", "svg", "nav", "footer", "iframe", "img", "title"]
_TEXT_TYPE = re.compile(r"text/.*|.*[/+](json|xml|javascript|yaml|x-yaml|toml|x-sh)|")
_CHARSET = re.compile(r"charset=[\"']?([\w-]+)", re.IGNORECASE)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class Hop:
    """An address that is about to be fetched. `private`: it is on this machine or a local network."""

    url: str
    private: bool
    redirected: bool


@dataclass(frozen=True, slots=True)
class Page:
    """`url` is where the redirects ended."""

    url: str
    text: str
    truncated: bool


async def webfetch(
    url: str,
    *,
    permit: Callable[[Hop], Awaitable[bool]],
    max_characters: int = 50_000,
    timeout: float = 30,
) -> Page:
    """`permit` is awaited before each request, redirects included. Its time does not count."""
    target = parse_address(url)
    with deadline(timeout, target.host) as scope:
        for redirects in range(MAX_REDIRECTS + 1):
            addresses = await _look_up(target)
            private = any(map(is_private, addresses))
            remaining, scope.deadline = scope.deadline - anyio.current_time(), math.inf
            if not await permit(Hop(str(target), private, redirects > 0)):
                raise HubError(
                    f"Fetching {target} was not allowed{', as it is a private address' if private else ''}.",
                    recovery="Use another address, or ask the user.",
                    error_class="denied",
                )
            scope.deadline = anyio.current_time() + remaining
            answer = await _get(target, addresses)
            if answer.status not in _REDIRECTS or "location" not in answer.headers:
                break
            target = parse_url(_absolute(str(target), answer.headers["location"]))
        else:
            raise HubError(
                f"{url} redirects more than {MAX_REDIRECTS} times.",
                recovery="Use another address.",
                error_class="network",
            )
        if answer.status >= 300:
            raise HubError(
                f"{target} answered {answer.status}.", recovery="Check the address.", error_class="network"
            )
        text = await anyio.to_thread.run_sync(_as_text, answer, str(target), abandon_on_cancel=True)
    return Page(str(target), text[:max_characters], answer.truncated or len(text) > max_characters)


def parse_address(url: str) -> httpx2.URL:
    return parse_url(url.strip() if "://" in url else f"https://{url.strip()}")


def is_plainly_private(host: str) -> bool:
    """Whether the host is known to be private without a DNS look-up."""
    try:
        return is_private(host)
    except ValueError:
        return host == "localhost"


def is_private(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        embedded = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    return not ip.is_global or ip.is_multicast


async def _look_up(url: httpx2.URL) -> list[str]:
    try:
        found = await anyio.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        if proxy_for(url):  # behind some proxies only they can look names up
            return []
        raise HubError(
            f"Cannot find the host {url.host}.",
            recovery="Check the address and the network.",
            error_class="network",
        ) from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def _get(url: httpx2.URL, addresses: list[str]) -> Answer:
    """Connect only to the addresses that were judged: a second DNS look-up could give another."""
    headers = {"Accept": "text/markdown, text/html, text/plain;q=0.9, */*;q=0.5"}
    *others, last = [None] if proxy_for(url) else addresses
    for address in others:
        try:
            return await request("GET", url, headers=headers, limit=MAX_BYTES, address=address)
        except HubError as error:
            if not isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise
    return await request("GET", url, headers=headers, limit=MAX_BYTES, address=last)


def _as_text(answer: Answer, url: str) -> str:
    content_type = answer.headers.get("content-type", "")
    kind = content_type.partition(";")[0].strip().lower()
    text = _decoded(answer.body, content_type)
    if not _TEXT_TYPE.fullmatch(kind) or "\0" in text[:2_000]:
        raise HubError(
            f"{url} is {one_line(kind) or 'binary'}, not text.", recovery="Fetch a page or a text file."
        )
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        text = _markdown(text, url)
    return printable(text).strip()


def _decoded(body: bytes, content_type: str) -> str:
    named = _CHARSET.search(content_type) or _CHARSET.search(body[:1_024].decode("latin-1"))
    if named and not body.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return body.decode(named[1], "replace")
        except (LookupError, UnicodeError):
            pass
    return decode(body)


def _markdown(html: str, url: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    with warnings.catch_warnings(action="ignore"):  # it warns of pages that look like XML or a file name
        page = BeautifulSoup(html, "html.parser")
    title = page.title.get_text().strip() if page.title else ""
    for element in page.find_all(_NOT_CONTENT):
        element.extract()
    for link in page.find_all("a", href=True):
        link["href"] = _absolute(url, str(link["href"]))
    content = page.find("main") or page
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(content)
    except (RecursionError, ValueError):
        text = content.get_text("\n", strip=True)
    return re.sub(r"\n{3,}", "\n\n", f"{title}\n\n{text}")


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError:
        return link
