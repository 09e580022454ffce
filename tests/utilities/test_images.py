import base64
import json

import pytest

from hub.runtime.utilities import images
from hub.runtime.utilities.images import ImageRequest, generate_image
from schemas.errors import HubError

WEBP = b"RIFF\0\0\0\0WEBPVP8 "
JPEG = b"\xff\xd8\xff\xe0"
SUBMIT, CHECK, STATUS = (f"/horde/generate/{step}" for step in ("async", "check/j1", "status/j1"))


@pytest.fixture
def generate(site, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "POLL_SECONDS", 0)

    async def run(prompt="cat", timeout=60):
        lines = []
        await generate_image(
            ImageRequest(prompt, seed=7), tmp_path / "a.webp", report=lines.append, timeout=timeout
        )
        return (tmp_path / "a.webp").read_bytes(), "\n".join(lines)

    return run


@pytest.mark.slow
def test_the_command_shows_the_queue_and_saves_the_image(site, sandbox):
    site.on(SUBMIT, {"id": "j1", "kudos": 10}, 202)
    site.on(CHECK, {"done": False, "is_possible": True, "queue_position": 12, "wait_time": 40})
    site.on(CHECK, {"done": True})
    site.on(STATUS, {"generations": [{"img": site.on("/r2/a.webp", WEBP), "censored": False}]})
    done = sandbox.aahub(
        "gen", "a cat", "--out", "designs/a.png", "--width", "500", "--seed", "0", env=site.env
    ).ok()
    assert (sandbox.project / "designs/a.png").read_bytes() == WEBP and done.stdout == "designs/a.png\n"
    for said in ("leaves this machine", "queue position 12", "512x512", "WEBP"):
        assert said in done.stderr
    assert json.loads(site.requests[0].body) == {
        "prompt": "a cat",
        "params": {"width": 512, "height": 512, "n": 1, "seed": "0"},
        "allow_downgrade": True,
    }
    assert (site.requests[0].headers["apikey"], site.requests[-1].headers["apikey"]) == ("0000000000", None)


@pytest.mark.anyio
async def test_a_rate_limited_check_keeps_its_place(site, generate):
    site.on(SUBMIT, {"id": "j1"}, 202)
    site.on(CHECK, {"message": "10 per second"}, 429)
    site.on(CHECK, {"done": True})
    site.on(STATUS, {"generations": [{"img": base64.b64encode(WEBP).decode()}]})
    assert (await generate())[0] == WEBP


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("check", "status", "said", "cancelled"),
    [
        ({"is_possible": False}, {}, "no worker", True),
        ({"faulted": True}, {}, "no worker", True),
        ({"done": True}, {"generations": [{"img": "AAAA", "censored": True}]}, "content filter", False),
        ({"done": True}, {"generations": []}, "without an image", False),
    ],
)
async def test_pollinations_takes_over(site, generate, monkeypatch, check, status, said, cancelled):
    monkeypatch.setenv("POLLINATIONS_TOKEN", "dummy")
    site.on(SUBMIT, {"id": "j1"}, 202)
    site.on(CHECK, check)
    site.on(STATUS, status)
    site.on("/pollinations/a%2Fb%3F%20%23c", JPEG)
    image, shown = await generate("a/b? #c")
    assert image == JPEG and said in shown and "sending it to Pollinations" in shown
    assert ("DELETE" in [request.command for request in site.requests]) == cancelled
    assert "seed=7" in site.requests[-1].path
    assert [request.headers["Authorization"] for request in site.requests[-2:]] == [None, "Bearer dummy"]


@pytest.mark.anyio
async def test_when_both_fail_the_old_file_stays(site, generate, tmp_path):
    (tmp_path / "a.webp").write_bytes(b"old")
    site.on(SUBMIT, {"message": "Needs more kudos", "rc": "KudosUpfront"}, 403)
    site.on("/pollinations/cat", "<html>Busy</html>")
    with pytest.raises(HubError, match=r"Needs more kudos.*not an image"):
        await generate()
    assert (tmp_path / "a.webp").read_bytes() == b"old"


@pytest.mark.anyio
async def test_a_service_that_never_answers_is_given_up(site, generate):
    site.on(SUBMIT, None)
    site.on("/pollinations/cat", None)
    with pytest.raises(HubError, match=r"AI Horde did not finish.*Pollinations did not finish"):
        await generate(timeout=0.2)
