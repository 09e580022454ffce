"""A command's exit code and output."""

import difflib
import os
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import anyio

from adapters.host import system
from adapters.shell import ShellResult, run_shell
from hub.schedules.checks.orphans import guarded, under_a_parent
from hub.schedules.checks.probe import Observation, Probe, check_failed, excerpt, fingerprint, was_and_now
from hub.schedules.checks.sandbox import find_sandbox
from hub.schedules.checks.selection import select
from hub.task_marker import MARKERS
from schemas.schedule import WatchState

MAX_OUTPUT = 2**20
_OUTPUT_KEPT = 8_000
_COULD_NOT_RUN = (126, 127, 9009)  # the shell's codes, and that of cmd.exe
# Apple's git, make and cc start through xcrun, whose cache file has a new name each time.
_XCRUN_NOISE = re.compile(
    r"^[\w+.-]+: error: couldn't \w+ cache file '[^'\n]*/xcrun_db[^\n]*\n?", re.MULTILINE
)
_KEPT_VARIABLES = {
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", *MARKERS),
    *("SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
}


async def observe(probe: Probe) -> Observation:
    config, previous = probe.config, probe.previous
    deadline = time.monotonic() + probe.timeout
    result = await _run(probe)
    code = result.exit_code
    lines = [f"The result of this command changed: {excerpt(config.target, 300)}"]
    if previous and previous.status != code:
        lines.append(f"Its exit code went from {previous.status} to {code}.")
    change = "\n".join(lines)
    if code in _COULD_NOT_RUN:
        raise check_failed(f"The command could not run (exit {code}): {excerpt(result.stderr, 200)}")
    if config.compare == "status":
        return Observation(state=WatchState(fingerprint=fingerprint(str(code)), status=code), change=change)
    if result.truncated:
        raise check_failed("The command printed over 1 MiB.", "Pipe it through tail, grep or sha256sum.")
    if config.compare != "hash":
        text = result.stdout if config.compare == "jsonpath" else result.stdout + result.stderr
        picked = await anyio.to_thread.run_sync(select, config, text, deadline, abandon_on_cancel=True)
        summary = picked.summary or await anyio.to_thread.run_sync(excerpt, text, 300)
        state = WatchState(
            fingerprint=fingerprint(str(code), picked.fingerprint), status=code, summary=summary
        )
        return Observation(state=state, change=change + was_and_now(previous, state))
    digest = fingerprint(str(code), result.stdout, result.stderr)
    if previous and previous.fingerprint == digest:
        return Observation(state=previous, memo=probe.memo)
    output = await anyio.to_thread.run_sync(excerpt, result.stdout + result.stderr, _OUTPUT_KEPT)
    state = WatchState(fingerprint=digest, status=code, summary=excerpt(output, 300))
    change += _difference(str(probe.memo.get("output", "")), output)
    return Observation(state=state, change=change, memo={"output": output})


def _difference(before: str, after: str) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))[2:]
    changed = "\n".join(line for line in lines if not line.startswith("@@"))
    return f"\nLines removed (-) and added (+):\n{excerpt(changed, 1_500)}" if changed else ""


async def _run(probe: Probe) -> ShellResult:
    sandbox = await anyio.to_thread.run_sync(find_sandbox)
    with tempfile.TemporaryDirectory(prefix="aahub-watch-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        env = {name: value for name, value in os.environ.items() if name.upper() in _KEPT_VARIABLES}
        env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)) | {"GIT_OPTIONAL_LOCKS": "0"}
        command = system.shell_arguments(probe.config.target, env.get("PATH"))
        if isinstance(command, list):
            command = under_a_parent(sandbox.wrap(command, scratch) if sandbox else command)
        try:
            with guarded(scratch) as marker:
                result = await run_shell(
                    command,
                    cwd=Path(probe.spec.cwd),
                    env=env | marker,
                    timeout=None,
                    limit=MAX_OUTPUT,
                    stop_at_limit=probe.config.compare != "status",
                )
        except OSError as error:
            raise check_failed(f"The command could not start: {error.strerror} ({error.filename}).") from None
    if sandbox and result.exit_code and sandbox.failed(result.stderr):
        raise check_failed(f"The sandbox could not start: {excerpt(result.stderr, 200)}")
    return replace(result, stdout=_steady(result.stdout, scratch), stderr=_steady(result.stderr, scratch))


def _steady(output: str, scratch: Path) -> str:
    """Without the random names that only the way of running it puts there, which would pass for a change."""
    return _XCRUN_NOISE.sub("", output).replace(str(scratch), "$TMPDIR")
