"""An image from a prompt, by AI Horde or else Pollinations. The prompt leaves the machine."""

import base64
import binascii
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import anyio

from hub.config.files import write_atomically
from hub.config.secrets import get_secret
from hub.runtime.utilities.http import deadline, parse_url, request, service_url
from hub.version import VERSION
from schemas.errors import HubError
from schemas.images import image_format
from schemas.text import well_formed

HORDE_URL = "https://aihorde.net/api/v2"
POLLINATIONS_URL = "https://gen.pollinations.ai/image"
ANONYMOUS_POLLINATIONS_URL = "https://image.pollinations.ai/prompt"
MAX_IMAGE_BYTES = 30_000_000
MAX_PROMPT_LENGTH = 2_000
POLL_SECONDS = 2.0

_ANONYMOUS_HORDE_KEY = "0000000000"
_HORDE_STEP = 64

Report = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class ImageRequest:
    prompt: str
    width: int = 512
    height: int = 512
    seed: int | None = None


async def generate_image(wanted: ImageRequest, out: Path, *, report: Report, timeout: float = 120) -> None:
    """Write the image to `out`, in the format that the service chose. Each service gets `timeout` seconds."""
    if not 0 < len(wanted.prompt.strip()) <= MAX_PROMPT_LENGTH:
        raise HubError(
            f"A prompt needs 1 to {MAX_PROMPT_LENGTH:,} characters.", recovery="Describe the image briefly."
        )
    folder = next(each for each in out.absolute().parents if each.exists())
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise HubError(
            f"Cannot write an image to {out}.", recovery="Give --out a file name in a writable folder."
        )
    failures = []
    for service, generate in (("AI Horde", _from_horde), ("Pollinations", _from_pollinations)):
        report(f"The prompt leaves this machine: sending it to {service}, a public service.")
        try:
            with deadline(timeout, service):
                image = await generate(wanted, report)
            kind = _format_of(image, service)
        except HubError as error:
            failures.append(error.failure)
            report(error.failure.message)
            continue
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, image, new_mode=0o666)
        if out.suffix.lower().replace("jpg", "jpeg") != f".{kind}":
            report(f"{service} sent a {kind.upper()} image, and it was saved as it came.")
        return
    raise HubError(
        f"No image was made. {' '.join(failure.message for failure in failures)}",
        recovery=failures[-1].recovery,
        error_class=failures[-1].class_,
    )


def _format_of(image: bytes, service: str) -> str:
    if kind := image_format(image):
        return kind
    raise _failed(f"{service} sent something that is not an image.")


async def _from_horde(wanted: ImageRequest, report: Report) -> bytes:
    width, height = (
        max(1, round(side / _HORDE_STEP)) * _HORDE_STEP for side in (wanted.width, wanted.height)
    )
    if (width, height) != (wanted.width, wanted.height):
        report(f"AI Horde takes multiples of {_HORDE_STEP}, so the image will be {width}x{height}.")
    seed = {} if wanted.seed is None else {"seed": str(wanted.seed)}
    body = {
        "prompt": well_formed(wanted.prompt),
        "params": {"width": width, "height": height, "n": 1, **seed},
        "allow_downgrade": True,  # or a size that needs kudos is refused to a user who has none
    }
    accepted = await _horde("POST", "async", body)
    if not isinstance(accepted.get("id"), str):
        raise _failed("AI Horde did not take the request.")
    job = quote(accepted["id"], safe="")
    try:
        await _wait_in_queue(job, report)
    except BaseException:  # so that no volunteer works on an image that nobody waits for
        with anyio.move_on_after(2, shield=True), suppress(HubError):
            await _horde("DELETE", f"status/{job}")
        raise
    match await _horde("GET", f"status/{job}"):
        case {"generations": [{"censored": True}, *_]}:
            raise _failed("AI Horde's content filter withheld the image.")
        case {"generations": [{"img": str(image)}, *_]} if image.startswith("http"):
            return await _download(image, "AI Horde", "AI_HORDE_API_KEY", {})
        case {"generations": [{"img": str(image)}, *_]}:
            with suppress(binascii.Error, ValueError):
                return base64.b64decode(image)
    raise _failed("AI Horde finished without an image.")


async def _wait_in_queue(job: str, report: Report) -> None:
    shown = ""
    while True:
        try:
            state = await _horde("GET", f"check/{job}")
        except HubError as error:
            if error.failure.class_ != "quota":
                raise
            state = {}  # asked too often; the place in the queue is kept
        if state.get("faulted") or state.get("is_possible") is False:
            raise _failed("AI Horde has no worker that can make this image.")
        if state.get("done"):
            return
        waiting = f"queue position {state.get('queue_position')}, about {state.get('wait_time')} s"
        if state and (progress := "drawing" if state.get("processing") else waiting) != shown:
            report(f"AI Horde: {progress}")
            shown = progress
        await anyio.sleep(POLL_SECONDS)


async def _horde(method: str, path: str, body: Any = None) -> dict[str, Any]:
    key = (get_secret("AI_HORDE_API_KEY") or _ANONYMOUS_HORDE_KEY).strip()
    answer = await request(
        method,
        parse_url(f"{service_url('AAHUB_HORDE_URL', HORDE_URL)}/generate/{path}"),
        headers={"apikey": key, "Client-Agent": f"aahub:{VERSION}:unknown"},
        json=body,
        limit=MAX_IMAGE_BYTES,
    )
    answer.check("AI Horde", key_name="AI_HORDE_API_KEY")
    return answer.json


async def _from_pollinations(wanted: ImageRequest, report: Report) -> bytes:
    token = get_secret("POLLINATIONS_TOKEN")
    base = service_url("AAHUB_POLLINATIONS_URL", POLLINATIONS_URL if token else ANONYMOUS_POLLINATIONS_URL)
    seed = {} if wanted.seed is None else {"seed": wanted.seed}
    query = urlencode({"width": wanted.width, "height": wanted.height, "private": "true", **seed})
    url = f"{base}/{quote(well_formed(wanted.prompt), safe='')}?{query}"
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    return await _download(url, "Pollinations", "POLLINATIONS_TOKEN", headers)


async def _download(url: str, service: str, key_name: str, headers: dict[str, str]) -> bytes:
    answer = await request("GET", parse_url(url), headers=headers, limit=MAX_IMAGE_BYTES)
    answer.check(service, key_name=key_name)
    if answer.truncated:
        raise _failed(f"{service} sent over {MAX_IMAGE_BYTES:,} bytes.")
    return answer.body


def _failed(message: str) -> HubError:
    return HubError(
        message, recovery="Change the prompt or the size, or try again later.", error_class="network"
    )
