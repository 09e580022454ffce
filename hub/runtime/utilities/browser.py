"""Starts, and talks to, the background process that keeps a headless Chromium open between commands.

Each task has a browser of its own, which ends with the task. Outside tasks there is one more.
"""

import hashlib
import json
import os
import socket
import subprocess
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from adapters.host.system import is_locked, own_group
from hub.config.paths import private_dir
from hub.internal import internal_command
from hub.task_marker import calling_tasks
from schemas.errors import HubError

GRACE_SECONDS = 10


def session_file() -> Path:
    """While the browser runs, this holds its port and token, and the file beside it is locked."""
    owner = os.environ.get("AAHUB_PW_SESSION") or ",".join(calling_tasks())
    return private_dir("browser") / f"{hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]}.json"


def is_running() -> bool:
    return is_locked(session_file().with_suffix(".lock"))


def start_browser() -> str:
    """Returns what to tell the user."""
    if is_running():
        return "The browser is already running."
    if not find_spec("playwright"):
        raise HubError(
            "`aahub pw` needs Playwright, which is an extra.",
            recovery="In aahub's clone, run: uv tool install --force '.[browser]'",
            error_class="not_installed",
        )
    from adapters.shell import MARKER

    command = internal_command("runtime.utilities.browser_server", str(session_file()))
    env = {name: value for name, value in os.environ.items() if name != MARKER}  # it outlasts this command
    process = subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        **own_group(),
    )
    assert process.stdout
    with process.stdout:
        return str(_result(process.stdout.readline()))


def send(action: str, *arguments: Any, timeout: float = 30) -> Any:
    """Run one of the server's actions. A page that hangs ends the browser, or nothing more could be done."""
    try:
        state = json.loads(session_file().read_bytes()) if is_running() else None
    except FileNotFoundError:
        state = None
    if state is None:
        raise HubError(
            "No browser is running.", recovery="Run `aahub pw start` first.", error_class="not_found"
        )
    message = {"token": state["token"], "action": action, "arguments": arguments, "timeout": timeout}
    try:
        with socket.create_connection(("127.0.0.1", state["port"]), timeout + GRACE_SECONDS) as connection:
            connection.sendall(json.dumps(message).encode() + b"\n")
            with connection.makefile("rb") as stream:
                return _result(stream.read())
    except TimeoutError:
        _end(state["pid"])
        raise HubError(
            f"The page did not answer within {timeout:g} s, so the browser was closed.",
            recovery="Run `aahub pw start` again.",
            error_class="timeout",
        ) from None
    except OSError:
        return _result(b"")


def _result(line: bytes) -> Any:
    if not line:
        raise HubError(
            "The browser ended unexpectedly.", recovery="Run `aahub pw start`.", error_class="crashed"
        )
    reply = json.loads(line)
    if "error" in reply:
        raise HubError(reply["error"], recovery=reply["recovery"], error_class=reply["class"])
    return reply["result"]


def _end(pid: int) -> None:
    from contextlib import suppress

    import psutil

    if is_running():  # the lock shows that the pid is still the server's
        with suppress(psutil.Error):
            server = psutil.Process(pid)
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.Error):
                    process.kill()
