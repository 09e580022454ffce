"""A prompt from the command line and stdin, with its true author."""

import os
import sys

from adapters.host.system import has_input
from hub.cli.output import note
from hub.tasks.prompts import PROMPT_LIMIT, as_data, caller
from schemas.errors import HubError
from schemas.task import PromptPart
from schemas.text import decode

STDIN_PATIENCE = 2.0


def read_prompt(argument: str | None, *, wait_for_stdin: bool = False) -> list[PromptPart]:
    """`-` or no argument takes the prompt from stdin. Beside a prompt, stdin is attached as data."""
    piped = _read_stdin(wait=wait_for_stdin or argument == "-")
    if argument is None or argument == "-":
        return [PromptPart(caller(), piped)] if piped.strip() else []
    parts = [PromptPart(caller(), argument)]
    return [*parts, as_data(piped, "Piped input")] if piped.strip() and argument.strip() else parts


def _read_stdin(*, wait: bool) -> str:
    if sys.stdin is None or (sys.stdin.isatty() and not wait):
        return ""
    try:
        os.read(0, 0)
    except OSError:  # `nohup` leaves one that is open only for writing
        return ""
    if not wait and not has_input(0, STDIN_PATIENCE):
        note(f"Nothing came on stdin in {STDIN_PATIENCE:g} s, so it is ignored. --stdin waits for it.")
        return ""
    data = bytearray()
    told = wait
    while chunk := os.read(0, 1 << 16):
        data += chunk
        if len(data) > PROMPT_LIMIT:
            raise HubError(
                f"More than {PROMPT_LIMIT:,} bytes were piped in.",
                recovery="Save the data in a file in the project, and name that file in the prompt.",
            )
        if not told and not has_input(0, STDIN_PATIENCE):
            note("Waiting for the end of stdin.")
            told = True
    return decode(bytes(data))
