"""Opening an agent's own UI on this terminal."""

import signal
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from adapters.host.system import WINDOWS, terminal_restored
from adapters.protocol import ChoosesModel, Launch, NativeUI, ResumesAsLeft, reading_access
from adapters.registry import without_outer_sessions
from hub.agents.catalog import find_adapter
from hub.sessions.handoff_files import store_message
from schemas.errors import HubError

# Windows runs npm's shims through cmd.exe, which ends an argument at its first newline.
_LONGEST_ARGUMENT = 0 if WINDOWS else 60_000


def native_ui_of(agent: str) -> NativeUI:
    adapter = find_adapter(agent)
    if native := adapter.native:
        return native
    raise HubError(
        f"{adapter.label} has no interactive UI that aahub can open.",
        recovery=(
            f"Use `aahub run --from REF --agent {adapter.id}`, or `aahub chat --from REF` for the built-in "
            "agent."
        ),
        error_class="unsupported",
    )


def on_model(launch: Launch, model: str) -> Launch:
    native = native_ui_of(launch.agent)
    if isinstance(native, ChoosesModel) and (options := native.on_model(model, launch)):
        return replace(launch, ui_options=options)
    raise HubError(
        f"This {find_adapter(launch.agent).label}'s own screen cannot be opened on a model.",
        recovery="Name the agent alone, and choose the model there.",
        error_class="unsupported",
    )


def open_native_ui(
    launch: Launch,
    cwd: Path,
    message: str | None = None,
    resume: str | None = None,
    *,
    title: str = "",
    as_left: bool = False,
    record: Path | str | None = None,
    on_paste_needed: Callable[[str], None] = print,
) -> int:
    """Run the agent's own UI on this terminal until it ends, and return its exit code.

    Where the UI cannot safely be given the message, `on_paste_needed` gets it first.
    `title` is its first line, also where it only points to a file. The agent may read `record`.
    `as_left` resumes with no message, and with the access that the CLI itself would give.
    """
    native = native_ui_of(launch.agent)
    folders = [Path(record).parent] if record and Path(record).is_file() else []
    if message:
        to_paste = bool(resume) and not native.MESSAGE_ON_RESUME
        if not native.takes_as_text(message) or (not to_paste and len(message.encode()) > _LONGEST_ARGUMENT):
            message, folder = store_message(message)
            folders.append(folder)
        message = f"{title}\n\n{message}" if title else message
        if to_paste or not native.takes_as_text(message):
            on_paste_needed(message)
            message = None
    options, env = reading_access(native, folders, without_outer_sessions(launch.env))
    if as_left and resume and isinstance(native, ResumesAsLeft):
        options += native.resume_as_left(cwd=cwd, session_id=resume)
    else:
        options += native.arguments(cwd=cwd, message=message, resume=resume)
    return run_in_foreground([*launch.command, *launch.ui_options, *options], cwd, env | {"PWD": str(cwd)})


@terminal_restored()
def run_in_foreground(command: list[str], cwd: Path, env: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, cwd=cwd, env=env)
    except OSError as error:
        raise HubError(
            f"Cannot start {command[0]} in {cwd}: {error.strerror}.",
            recovery="Check that the folder exists, and see `aahub agents --refresh`.",
            error_class="not_installed",
        ) from None
    before = {
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
        signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),  # Ctrl-C is the UI's
    }
    try:
        code = process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code
