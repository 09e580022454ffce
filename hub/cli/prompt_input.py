"""A prompt from the command line and stdin, with its true author."""

import os
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from adapters.host.system import has_input
from hub.cli.output import note
from hub.tasks import findings, images
from hub.tasks.prompts import PROMPT_LIMIT, caller
from schemas.errors import HubError
from schemas.images import image_format
from schemas.task import PromptPart
from schemas.text import decode

STDIN_PATIENCE = 2.0


def read_request(argument: str | None, *, wait_for_stdin: bool = False) -> tuple[list[PromptPart], list[str]]:
    """The prompt, and the file of an image that was piped in beside it."""
    data = _read_stdin(wait=wait_for_stdin or argument == "-")
    if image_format(data) and argument not in (None, "-"):
        return _parts(argument, ""), [images.keep_image(data, "The piped image")]
    piped = decode(data)
    if image_format(data) or ("\0" in piped and "\ufffd" in piped):
        raise HubError(
            "An image was piped in where the prompt belongs."
            if image_format(data)
            else "What was piped in is neither text nor a PNG, JPEG, GIF or WebP image.",
            recovery="Give the prompt as an argument. Attach an image with --image, or name a file in it.",
        )
    return _parts(argument, piped), []


def _parts(argument: str | None, piped: str) -> list[PromptPart]:
    """`-` or no argument takes the prompt from stdin. Beside a prompt, stdin is attached as data."""
    if argument is None or argument == "-":
        return findings.attributed(piped)
    return findings.attributed(argument, piped) if argument.strip() else [PromptPart(caller(), argument)]


def _is_beside_a_review() -> bool:
    """In `aahub review | aahub ...` the pipe is silent for as long as the review takes."""
    import psutil

    for process in psutil.process_iter(["ppid"]):
        if process.info["ppid"] == os.getppid() and process.pid != os.getpid():
            with suppress(psutil.Error):
                words = (word for word in process.cmdline() if not word.startswith("-"))
                if any(Path(one).stem == "aahub" and two == "review" for one, two in pairwise(words)):
                    return True
    return False


def _read_stdin(*, wait: bool) -> bytes:
    if sys.stdin is None or (sys.stdin.isatty() and not wait):
        return b""
    try:
        os.read(0, 0)
    except OSError:  # `nohup` leaves one that is open only for writing
        return b""
    while not wait and not has_input(0, STDIN_PATIENCE):
        if not _is_beside_a_review() and not has_input(0, 0):
            note(f"Nothing came on stdin in {STDIN_PATIENCE:g} s, so it is ignored. --stdin waits for it.")
            return b""
    data = bytearray()
    told = wait
    while chunk := os.read(0, 1 << 16):
        data += chunk
        if len(data) > (limit := images.SIZE_LIMIT if image_format(bytes(data[:16])) else PROMPT_LIMIT):
            raise HubError(
                f"More than {limit:,} bytes were piped in.",
                recovery="Save the data in a file in the project, and name that file in the prompt.",
            )
        if not told and not has_input(0, STDIN_PATIENCE):
            note("Waiting for the end of stdin.")
            told = True
    return bytes(data)
