import os
import shutil

import pytest

from hub.runtime.utilities import browser
from hub.runtime.utilities.shims import write_shims
from schemas.errors import HubError
from tests.support.sandbox import HOST_PATH
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

PAGE = """<title>Form</title><input id="name"><button onclick="greet()">Go</button>
<script>function greet() { console.log("clicked"); setTimeout(() => document.body.insertAdjacentHTML(
"beforeend", `<p id="out">Hello ${document.querySelector("#name").value}</p>`), 100) }</script>"""


@pytest.fixture
def pw(sandbox, site):
    pytest.importorskip("playwright")
    chromium = shutil.which("chromium", path=HOST_PATH) or pytest.skip("Chromium is not installed")
    (sandbox.bin / "chromium").symlink_to(chromium)
    sandbox.env["all_proxy"] = site.url  # whatever Chromium asks for by itself stays on this machine
    sandbox.env["TMPDIR"] = "/tmp"  # it makes a socket there, whose path must be short
    shim = write_shims(sandbox.root / "shims") / "pw"
    return lambda *arguments, **options: sandbox.run(shim, *arguments, **options)


def test_a_page_stays_open_between_commands(pw, sandbox, site):
    url = site.on("/form", PAGE, Content_Type="text/html")
    assert "aahub pw start" in pw("title").stderr
    assert "is running" in pw("start").ok().stdout
    assert pw("goto", url).ok().stdout == f"200 {url} Form\n"
    pw("fill", "#name", "-Zoë $(x)").ok()
    pw("click", "text=Go").ok()
    pw("waitForSelector", "#out", "5000").ok()
    assert pw("textContent", "#out").ok().stdout == "Hello -Zoë $(x)\n"
    assert pw("evaluate", "--body", "const a = await 1; return {a} // note").ok().stdout == '{"a": 1}\n'
    assert "only the fields" in pw("evaluate", "--body", "const a = {}; a.a = a; return a").stderr
    assert "--body" in pw("evaluate", "return 1").stderr
    assert "log: clicked" in pw("console").ok().stdout
    pw("screenshot", "shots/a.png").ok()
    assert (sandbox.project / "shots/a.png").read_bytes().startswith(b"\x89PNG")
    missing = pw("waitForSelector", "#none", "200")
    assert missing.code == 124 and "#none" in missing.stderr and "200ms" in missing.stderr
    assert pw("title", env={"AAHUB_TASK": "another"}).code == 2
    pw("stop").ok()
    wait_until(lambda: not sandbox.processes())


def test_a_page_that_hangs_ends_the_browser(pw, sandbox, monkeypatch):
    pw("start").ok()
    os.environ.update(sandbox.env)
    monkeypatch.setattr(browser, "GRACE_SECONDS", 0)
    with pytest.raises(HubError, match="browser was closed"):
        browser.send("evaluate", "new Promise(() => {})", timeout=0.5)
    wait_until(lambda: not browser.is_running())


def test_a_missing_chromium_is_named(sandbox):
    pytest.importorskip("playwright")
    failed = sandbox.aahub("pw", "start", env={"AAHUB_CHROMIUM": sandbox.root / "missing"})
    assert failed.code == 3 and "AAHUB_CHROMIUM" in failed.stderr
