"""Proxies and certificates. Every server is on loopback, and only the proxy sees the made-up name."""

import os
import select
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from socketserver import StreamRequestHandler, ThreadingTCPServer

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hub.config.providers import ModelChoice
from hub.config.runtime_settings import ProviderSettings
from hub.network import CA_VARIABLES, proxy_for
from hub.runtime.model import Prompt, Transient
from hub.runtime.sdk.client import Client
from hub.runtime.utilities.http import request
from hub.schedules.checks.http import observe
from hub.schedules.checks.probe import Probe
from hub.schedules.service_environment import carried_variables
from schemas.errors import HubError
from schemas.schedule import WatchConfig
from schemas.thread import Said
from tests.schedules.site import Site

pytestmark = pytest.mark.anyio

NAME = "made-up.test"
APIS = ("openai-chat", "openai-responses", "anthropic", "google")


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A certificate that signs itself, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={NAME}"), timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.DNSName(NAME), x509.DNSName("localhost")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    encoding = serialization.Encoding.PEM
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = tmp_path_factory.mktemp("tls") / "ca.pem"
    path.write_bytes(certificate.public_bytes(encoding) + private)
    return path


def with_tls(server, pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server


class Tunnel(StreamRequestHandler):
    """Leads every request to the server's `target` port, or answers with its `refusal`."""

    def handle(self):
        self.server.seen.append(b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b"")).decode())
        self.wfile.write(f"HTTP/1.1 {self.server.refusal or '200 OK'}\r\nContent-Length: 0\r\n\r\n".encode())
        if self.server.refusal:
            self.rfile.read()
            return
        self.relay()

    def relay(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65_536):
                other[ready].sendall(data)


class Socks(Tunnel):
    def handle(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0])

        self.rfile.read(1), counted(), self.wfile.write(b"\5\2")  # it wants a login
        self.rfile.read(1), counted(), counted(), self.wfile.write(b"\1\0")
        self.rfile.read(4), self.server.seen.append(counted().decode()), self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        self.relay()


class NotSocks(StreamRequestHandler):
    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")


@pytest.fixture
def proxy(request, pem, monkeypatch):
    scheme = getattr(request, "param", "http")
    handler = Socks if scheme.startswith("socks") else Tunnel
    with with_tls(Site(), pem) as site, ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        if scheme == "https":
            with_tls(server, pem)
        site.on("/", "page")
        server.daemon_threads, server.seen, server.refusal, server.target = True, [], None, site.server_port
        server.place = f"localhost:{server.server_address[1]}"
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hush@{server.place}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def reach(user, url):
    if user == "tool":
        return (await request("GET", httpx2.URL(url), limit=100)).status
    if user == "watch":
        probe = Probe(config=WatchConfig(kind="http", target=url), spec=None, timeout=30)
        return (await observe(probe)).state.status
    client = Client(ModelChoice("mine", "m", user, ProviderSettings(api=user, base_url=url)), "dummy")
    try:
        return await client.stream(
            Prompt(system="Be brief.", messages=[Said(author="user", text="Hi")]), lambda event: None
        )
    finally:
        await client.close()


@pytest.mark.parametrize(
    ("url", "no_proxy", "direct"),
    [
        *(
            (f"http://{host}:8", "", True)
            for host in ("localhost", "a.localhost", "127.1.2.3", "[::1]", "0.0.0.0")
        ),
        ("http://localhost.test", "", False),
        *(
            ("https://a.b.test", entry, True)
            for entry in ("b.test", ".b.test", "*.B.test", "x, *", "x b.test:443")
        ),
        *(
            ("https://a.b.test", entry, False)
            for entry in ("", ",", ".", "x.a.b.test", "b.test:80", "10.0.0.0/8")
        ),
        ("https://ab.test", "b.test", False),
        ("http://10.1.2.3", "10.0.0.0/8", True),
        ("http://10.1.2.3", "10.2.0.0/16,fd00::/8", False),
        ("http://[fd00::1]", "fd00::/8", True),
    ],
)
def test_what_goes_past_the_proxy(monkeypatch, url, no_proxy, direct):
    monkeypatch.setenv("all_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(httpx2.URL(url)) is None) == direct


@pytest.mark.parametrize("api", APIS)
@pytest.mark.slow
async def test_a_prompt_for_this_machine_stays_here(api, model, proxy, monkeypatch):
    proxy.refusal = "403 Forbidden"
    monkeypatch.setenv("HTTP_PROXY", proxy.place)
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")
    monkeypatch.setenv("SSL_CERT_FILE", "gone.pem")
    await reach(api, model.base_url(api))
    assert model.requests and not proxy.seen


@pytest.mark.parametrize("proxy", ["http", "https"], indirect=True)
@pytest.mark.parametrize("variable", [name for name in CA_VARIABLES if name != "SSL_CERT_DIR"])
async def test_each_variable_brings_an_authority(variable, proxy, pem, monkeypatch):
    monkeypatch.setenv(variable, str(pem))
    assert [await reach(user, f"https://{NAME}/") for user in ("tool", "watch")] == [200, 200]
    assert f"CONNECT {NAME}:443" in proxy.seen[0] and "Basic bWU6aHVzaA==" in proxy.seen[0]
    assert carried_variables()[variable] == str(pem)


@pytest.mark.parametrize("user", ["tool", "watch", *APIS])
async def test_a_failure_names_the_proxy_or_the_certificate(user, proxy, monkeypatch):
    async def fails(*words, scheme="https"):
        with pytest.raises(HubError) as caught:
            await reach(user, f"{scheme}://{NAME}/")
        failure = caught.value.failure
        assert failure.class_ == "network" and "hush" not in str(failure)
        assert all(word in str(failure) for word in words), failure
        return caught.value

    monkeypatch.setenv("CURL_CA_BUNDLE", "gone.pem")
    assert not isinstance(await fails(f"certificate of {NAME}", "CURL_CA_BUNDLE names gone.pem"), Transient)
    proxy.refusal = "407 Proxy Authentication Required"
    for scheme in ("http", "https"):
        await fails(proxy.place, "Put your login in ALL_PROXY", scheme=scheme)
    proxy.refusal = "502 Bad Gateway"
    await fails(proxy.place, "502")
    if user in APIS:
        assert isinstance(await fails(proxy.place, "502", scheme="http"), Transient)
    monkeypatch.setenv("https_proxy", "me:hush@127.0.0.1:1")
    await fails("proxy 127.0.0.1:1 (https_proxy)")
    for address in (
        "http://me:hush/@127.0.0.1:1",
        "http://localhost:1#hush@127.0.0.1:1",
        "ftp://127.0.0.1:1",
    ):
        monkeypatch.setenv("https_proxy", address)
        await fails("https_proxy is not the address")


@pytest.mark.parametrize("proxy", ["socks5", "socks5h", "socks"], indirect=True)
async def test_a_socks_proxy_is_used_and_named_when_it_fails(proxy, pem, monkeypatch):
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(pem))
    assert [await reach(user, f"https://{NAME}/") for user in ("tool", "watch")] == [200, 200]
    assert proxy.seen == [NAME, NAME]

    proxy.RequestHandlerClass = NotSocks
    for user in ("tool", "watch", "anthropic"):
        with pytest.raises(HubError, match=f"the proxy {proxy.place}") as caught:
            await reach(user, f"https://{NAME}/")
        assert caught.value.failure.class_ == "network"


async def test_a_folder_of_authorities_is_read(proxy, pem, tmp_path, monkeypatch):
    # OpenSSL finds a certificate by the hash of its subject.
    (tmp_path / "39859d77.0").write_bytes(pem.read_bytes())
    monkeypatch.setenv("SSL_CERT_DIR", f"gone{os.pathsep}{tmp_path}")
    assert await reach("tool", f"https://{NAME}/") == 200
