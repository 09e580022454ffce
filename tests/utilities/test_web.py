import gzip
import json

import anyio
import pytest

from hub.runtime.utilities.web_search import web_search
from hub.runtime.utilities.webfetch import MAX_BYTES, Hop, is_private, webfetch
from schemas.errors import HubError

pytestmark = pytest.mark.anyio

FOUND = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "Title: Ü\nURL: u"}]}}
PAGE = """<html><head><meta charset="windows-1252"><title>Café</title><script>secret()</script></head>
<body><nav>Menu</nav><main><h1>Guide</h1><p>Call <a href="api">snake_case</a>.</p><pre>x = 1</pre></main>"""


async def yes(hop):
    return True


@pytest.mark.parametrize(
    "body",
    [
        FOUND,
        f': ping\r\n\r\ndata: {{"method": "log"}}\r\n\r\nevent: message\r\ndata: {json.dumps(FOUND)}\r\n\r\n',
    ],
)
async def test_search_reads_both_forms_and_sends_a_key_only_if_there_is_one(site, monkeypatch, body):
    site.on("/exa", body)
    assert await web_search('a "b"', results=3) == "Title: Ü\nURL: u"
    monkeypatch.setenv("EXA_API_KEY", "dummy\n")
    await web_search("c")
    assert json.loads(site.requests[0].body)["params"] == {
        "name": "web_search_exa",
        "arguments": {"query": 'a "b"', "numResults": 3},
    }
    assert [request.headers["Authorization"] for request in site.requests] == [None, "Bearer dummy"]


@pytest.mark.parametrize(
    ("status", "body", "kind", "said"),
    [
        (429, {"error": {"code": -32000, "message": "Limit hit"}}, "quota", "in 7 s, or set EXA_API_KEY"),
        (401, {"error": "Bad key"}, "auth", "Bad key"),
        (502, "<html>", "network", "502"),
        (200, "<html>", "network", "could not be read"),
        (200, {"error": {"code": -32602, "message": "No such tool"}}, "network", "No such tool"),
        (
            200,
            {"result": {"isError": True, "content": [{"text": "Search error"}]}},
            "network",
            "Search error",
        ),
    ],
)
async def test_a_failed_search_says_why(site, status, body, kind, said):
    site.on("/exa", body, status, Retry_After="7")
    with pytest.raises(HubError) as raised:
        await web_search("a")
    failure = raised.value.failure
    assert failure.class_ == kind and said in failure.message + failure.recovery


async def test_a_page_becomes_markdown_and_every_hop_is_offered(site):
    end = site.on("/docs/page", PAGE.encode("cp1252"), Content_Type="text/html")
    start = site.on("/old", status=302, Location="/docs/page")
    hops = []

    async def permit(hop):
        hops.append(hop)
        return True

    page = await webfetch(start, permit=permit)
    assert page.text == f"Café\n\n# Guide\n\nCall [snake_case]({site.url}/docs/api).\n\n```\nx = 1\n```"
    assert hops == [Hop(start, private=True, redirected=False), Hop(end, private=True, redirected=True)]
    assert (page.url, page.truncated) == (end, False)


async def test_a_refused_redirect_is_not_requested(site):
    async def first_only(hop):
        return not hop.redirected

    with pytest.raises(HubError, match="private address"):
        await webfetch(site.on("/a", status=307, Location="/b"), permit=first_only)
    assert [request.path for request in site.requests] == ["/a"]


async def test_it_connects_to_the_address_that_was_judged(site, monkeypatch):
    async def look_up(*_, **__):
        return [(0, 0, 0, "", ("127.0.0.1", 0))]

    monkeypatch.setattr(anyio, "getaddrinfo", look_up)
    site.on("/a", "text")
    host = f"docs.localhost:{site.server_port}"
    assert (await webfetch(f"http://{host}/a", permit=yes)).text == "text"
    assert site.requests[0].headers["Host"] == host


async def test_a_proxy_is_used(site, monkeypatch):
    async def unknown(*args, **options):
        raise OSError

    monkeypatch.setattr(anyio, "getaddrinfo", unknown)  # only the proxy knows the name
    monkeypatch.setenv("http_proxy", site.url)
    site.on("http://made-up.test/a", "through the proxy")
    assert (await webfetch("http://made-up.test/a", permit=yes)).text == "through the proxy"


def test_private_addresses():
    assert all(
        map(is_private, ("127.0.0.2", "10.1.2.3", "100.64.0.1", "::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"))
    )
    assert not any(map(is_private, ("93.184.216.34", "::ffff:93.184.216.34", "2606:2800::1")))


async def test_large_and_deep_pages_are_cut_or_flattened(site):
    large = site.on("/large", gzip.compress(b"a" * 5 * MAX_BYTES), Content_Encoding="gzip")
    page = await webfetch(large, permit=yes, max_characters=10 * MAX_BYTES)
    assert (len(page.text), page.truncated) == (MAX_BYTES, True)
    deep = site.on("/deep", "<div>" * 3_000 + "bottom", Content_Type="text/html")
    assert (await webfetch(deep, permit=yes)).text == "bottom"


async def test_what_cannot_be_fetched_says_why(site):
    cases = {
        site.on("/loop", status=301, Location="/loop"): "more than 5 times",
        site.on("/file", status=301, Location="file:///a.txt"): "not a web address",
        site.on("/pdf", b"%PDF", Content_Type="application/pdf"): "not text",
        f"{site.url}/missing": "404",
        "http://127.0.0.1:port": "not a web address",
    }
    for url, said in cases.items():
        with pytest.raises(HubError, match=said):
            await webfetch(url, permit=yes)
    with pytest.raises(HubError, match="did not finish"):
        await webfetch(site.on("/slow", None), permit=yes, timeout=0.2)


async def test_the_time_limit_stops_while_the_user_is_asked(site):
    async def unhurried(hop):
        return anyio.current_effective_deadline() == float("inf")

    assert (await webfetch(site.on("/a", "text"), permit=unhurried)).text == "text"
