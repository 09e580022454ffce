"""The way out for aahub's own requests: which proxy, which certificates, and which of them failed."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx2

from schemas.errors import HubError
from schemas.text import one_line

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
)

_Error = TypeVar("_Error", bound=BaseException)


class RouteError(httpx2.ConnectError):
    """A proxy or a certificate is at fault. It is an httpx2 error so that the SDKs pass it on as a cause."""

    def __init__(self, message: str, recovery: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.recovery = recovery
        self.may_pass = may_pass

    def for_user(self) -> HubError:
        return HubError(str(self), recovery=self.recovery, error_class="network")


@dataclass(frozen=True)
class Proxy:
    address: str
    source: str
    """The variable that names it."""

    def url(self) -> httpx2.URL:
        with suppress(httpx2.InvalidURL, ValueError):
            url = httpx2.URL(self.address if "://" in self.address else f"http://{self.address}")
            if url.scheme == "socks":  # as GNOME's settings write it
                url = url.copy_with(scheme="socks5")
            cut_in_password = "@" in f"{url.raw_path!r}{url.fragment}"
            known = url.scheme in ("http", "https", "socks5", "socks5h")
            if known and url.host and (url.port or 0) < 65_536 and not cut_in_password:
                return url
        raise RouteError(
            f"{self.source} is not the address of an http, https or socks5 proxy.",
            "Set it to http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, the password percent-encoded.",
        )

    def __str__(self) -> str:
        return f"the proxy {self.url().netloc.decode()} ({self.source})"


def proxy_for(url: httpx2.URL) -> Proxy | None:
    proxies = getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    address = proxies.get(scheme, "")
    if not address.strip() or _is_this_machine(url.host) or proxy_bypass(url.host):
        return None
    if any(_exempts(entry, url) for entry in re.findall(r"[^,\s]+", proxies.get("no", "").lower())):
        return None
    names = (
        name for name, value in os.environ.items() if (name.lower(), value) == (f"{scheme}_proxy", address)
    )
    return Proxy(address.strip(), next(names, "the system's proxy setting"))


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        ip = ipaddress.ip_address(host)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        return ip.is_loopback or ip.is_unspecified
    return f".{host}".rstrip(".").endswith(".localhost")


def _exempts(entry: str, url: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY covers `url`. The standard library knows no ranges, ports or `*.`."""
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removeprefix(f"{url.scheme}://").rstrip("/").lstrip("*.")
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = url.port or (443 if url.scheme == "https" else 80)
    return entry == "*" or any(f".{form}".endswith(f".{name}") for form in (host, f"{host}:{port}"))


@dataclass(frozen=True)
class _Trust:
    context: ssl.SSLContext
    unreadable: list[str]


def _trust() -> _Trust:
    return _load_trust(tuple((name, os.environ[name]) for name in CA_VARIABLES if os.environ.get(name)))


@cache
def _load_trust(variables: tuple[tuple[str, str], ...]) -> _Trust:
    """OpenSSL's two variables replace the system's authorities, and the others add to them.

    A path that cannot be read matters only once a certificate is refused, and is named then.
    """
    replaced = any(name.startswith("SSL_") for name, _ in variables)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if replaced else httpx2.create_ssl_context()
    unreadable = []
    for name, value in variables:
        for part in filter(None, value.split(os.pathsep)) if name == "SSL_CERT_DIR" else [value]:
            try:
                path = Path(part).expanduser()
                if path.is_dir():
                    context.load_verify_locations(capath=path)
                else:
                    context.load_verify_locations(cafile=path)
            except (OSError, RuntimeError):
                unreadable.append(f"{name} names {part}, where no PEM certificate can be read.")
    return _Trust(context, unreadable)


class Transport(httpx2.AsyncBaseTransport):
    """Chooses the route for each request, since a redirect may change it. `direct` uses no proxy."""

    def __init__(self, *, direct: bool = False) -> None:
        self._direct = direct
        self._routes: dict[tuple[str, Proxy | None], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        proxy = None if self._direct else proxy_for(url)
        if (url.scheme, proxy) not in self._routes:
            self._routes[url.scheme, proxy] = _route(url.scheme, proxy)
        host = request.extensions.get("sni_hostname") or url.host
        try:
            response = await self._routes[url.scheme, proxy].handle_async_request(request)
        except Exception as error:  # httpx2 lets those of ssl and socksio through as they are
            if refusal := cause_of(error, ssl.SSLCertVerificationError):
                raise _certificate_failure(host, proxy, refusal) from error
            if proxy:
                raise proxy_failure(host, proxy, str(error) or type(error).__name__) from error
            raise
        if proxy and response.status_code == 407:
            await response.aclose()
            raise proxy_failure(host, proxy, "407 Proxy Authentication Required")
        return response

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()


def _route(scheme: str, proxy: Proxy | None) -> httpx2.AsyncHTTPTransport:
    through = None
    if proxy:
        url = proxy.url()
        through = httpx2.Proxy(url, ssl_context=_trust().context if url.scheme == "https" else None)
    context = _trust().context if scheme == "https" else _unused_context()
    return httpx2.AsyncHTTPTransport(proxy=through, verify=context)


@cache
def _unused_context() -> ssl.SSLContext:
    """For plain HTTP. To load the certificates takes time, and so does a new context for each request."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def proxy_failure(host: str, proxy: Proxy, reason: str) -> RouteError:
    message = f"Cannot reach {host} through {proxy}: {one_line(reason, 200).rstrip('.')}."
    if reason.startswith("407"):
        return RouteError(message, f"Put your login in {proxy.source}: http://USER:PASSWORD@HOST:PORT.")
    recovery = f"Check {proxy.source} and that the proxy lets {host} through, or add {host} to NO_PROXY."
    return RouteError(message, recovery, may_pass=not reason.startswith("403"))


def _certificate_failure(host: str, proxy: Proxy | None, error: ssl.SSLCertVerificationError) -> RouteError:
    reason = one_line(getattr(error, "verify_message", None) or str(error), 200).rstrip(".")
    whose = f"{host}, or of {proxy}," if proxy else host
    recovery = (
        "Check the address and this machine's clock."
        if re.search("expired|not yet valid|mismatch", reason)
        else "If your network has its own authority, set NODE_EXTRA_CA_CERTS to the path of its PEM file."
    )
    return RouteError(
        " ".join([f"The certificate of {whose} was refused: {reason}.", *_trust().unreadable]), recovery
    )


def cause_of(error: BaseException | None, kind: type[_Error]) -> _Error | None:
    while error is not None and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error
