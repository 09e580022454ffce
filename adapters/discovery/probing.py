"""Asking CLIs for their version and flags: side by side, under a timeout, and writing nothing of theirs."""

import re
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import anyio

from adapters.detection import Probe, Program
from adapters.discovery.locating import Located, package_version, version_key
from adapters.host.folders import named_folder
from adapters.shell import ShellResult, run_shell
from schemas.text import one_line, printable

_VERSION = re.compile(r"(?<![\d.])\d{1,9}\.\d{1,9}\.\d{1,9}(?:-[0-9A-Za-z.]{1,30})?")
_FLAG = re.compile(r"(?<![\w-])--[a-zA-Z][\w-]*+")
_OLDEST_NODE = 20
# Version managers keep their tools under folders that a probe is pointed away from.
_MANAGER_FOLDERS = {
    "MISE_DATA_DIR": ("XDG_DATA_HOME", ".local/share", "mise"),
    "MISE_CONFIG_DIR": ("XDG_CONFIG_HOME", ".config", "mise"),
}


@dataclass
class _Failed(Exception):
    cause: str
    timed_out: bool = False


def probe_all(
    programs: Mapping[str, tuple[Program, Located]], env: Mapping[str, str], *, scratch: Path, timeout: float
) -> dict[str, Probe]:
    """Blocks. It has a thread of its own, so it may be called from inside an event loop."""
    probes: dict[str, Probe] = {}
    stop = threading.Event()

    async def probe_one(name: str, program: Program, located: Located) -> None:
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            probes[name] = await _Prober(program, located, env, Path(folder), timeout).probe()

    async def probe_each() -> None:
        async with anyio.create_task_group() as group:
            for name, (program, located) in programs.items():
                group.start_soon(probe_one, name, program, located)
            while len(probes) < len(programs) and not stop.is_set():
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()

    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(anyio.run, probe_each).result()
        finally:
            stop.set()  # on Ctrl-C, which the probes' own process groups do not get
    return probes


def features_in(help_text: str, program: str) -> set[str]:
    """The long flags and the subcommands that a help text lists."""
    text = printable(help_text)
    commands = re.search(r"(?ms)^(?:Commands:|SUBCOMMANDS)\n(.*?)(?:^\S|\Z)", text)
    rows = re.findall(rf"(?m)^  (?:{re.escape(program)} )?([a-z][\w|-]*)", commands[1] if commands else "")
    return set(_FLAG.findall(text)) | {name for row in rows for name in row.split("|")} - {program}


class _Prober:
    def __init__(
        self, program: Program, located: Located, env: Mapping[str, str], folder: Path, timeout: float
    ) -> None:
        self.program, self.located, self.folder, self.timeout = program, located, folder, timeout
        managers = {
            name: str(named_folder(env, base, default) / below)
            for name, (base, default, below) in _MANAGER_FOLDERS.items()
        }
        self.env = {**managers, **env, **program.probe_env, "PATH": located.search_path, "NO_COLOR": "1"}
        for name, exists in {"TMPDIR": True, "TEMP": True, "TMP": True, **program.scratch_variables}.items():
            self.env[name] = str(folder if exists else folder / "absent")

    async def probe(self) -> Probe:
        packages = (each.npm_package for each in (self.program, self.program.earlier) if each)
        probe = Probe(
            version=next(filter(None, (package_version(self.located, it) for it in packages)), None)
        )
        is_known = bool(probe.version) or not self.program.help_says
        try:
            if probe.version is None:
                found = _VERSION.search(await self._output((self.program.version_flag or "--version",)))
                probe.version = found[0] if found else None
            features = set[str]()
            for arguments in self.program.helps:
                subcommand = arguments[0] if len(arguments) > 1 else None
                if subcommand is None or subcommand in features:
                    text = await self._output(arguments)
                    is_known = is_known or self.program.help_says in text
                    listed = features_in(text, self.program.name)
                    features |= listed | {f"{subcommand} {name}" for name in listed if subcommand}
            probe.features = sorted(features)
        except _Failed as failed:
            probe.failure, probe.timed_out = failed.cause, failed.timed_out
            if not failed.timed_out:
                probe.node_problem = await self._node_problem(failed.cause)
        probe.is_another_program = not (is_known or probe.timed_out or probe.node_problem)
        return probe

    async def _run(self, command: list[str]) -> ShellResult:
        return await run_shell(command, cwd=self.folder, env=self.env, timeout=self.timeout, limit=200_000)

    async def _output(self, arguments: tuple[str, ...]) -> str:
        shown = f"`{self.program.name} {' '.join(arguments)}`"
        try:
            result = await self._run([*self.located.command, *arguments])
        except OSError as error:
            cause = "its interpreter is missing" if isinstance(error, FileNotFoundError) else error.strerror
            raise _Failed(f"{shown} could not start: {cause}") from None
        if result.exit_code is None:
            raise _Failed(f"{shown} timed out after {self.timeout:g} s", timed_out=True)
        if result.exit_code:
            end = f"exited {result.exit_code}" if result.exit_code > 0 else f"got signal {-result.exit_code}"
            line = _most_useful_line(result.stderr or result.stdout)
            raise _Failed(f"{shown} {end}: {line}" if line else f"{shown} {end}")
        return f"{result.stdout}\n{result.stderr}"

    async def _node_problem(self, cause: str) -> str | None:
        try:
            with self.located.target.open("rb") as file:
                first_line = file.readline(200)
            if not (first_line.startswith(b"#!") and b"node" in first_line) and "node" not in cause.lower():
                return None
            if self.located.node is None:
                return "It needs Node, and no `node` was found"
            found = _VERSION.search((await self._run([str(self.located.node), "--version"])).stdout)
        except OSError:
            return None
        if found and version_key(found[0]) < (_OLDEST_NODE,):
            return f"Node {found[0]} is too old for it"
        return None


def _most_useful_line(output: str) -> str:
    """A stack trace ends in frames and a version, so a line that names an error comes first."""
    lines = [line for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"\s*\w*error\b", line[:80], re.IGNORECASE)]
    return one_line((errors or lines[::-1] or [""])[0], 2000)
