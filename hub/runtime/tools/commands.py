"""A conversation's shell commands: those that run in the background, and the files that hold their output."""

import hashlib
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from adapters.protocol import WorkingFolder
from adapters.shell import ShellResult
from hub.policy.places import real_path
from hub.runtime.tools.base import ToolError
from schemas.text import one_line, printable

MOST_IN_BACKGROUND = 8
MOST_SAVED = 20
START_SECONDS = 3
QUIET_SECONDS = 0.7
_TAIL = 8_000


class Output:
    """Both streams as they come. A file that would pass `limit` bytes loses its older half."""

    def __init__(self, path: Path, limit: int, hide_keys: Callable[[str], str]) -> None:
        self.path = path
        self.tail = ""
        self.is_saved = self.is_whole = True
        self._limit = limit
        self._hide_keys = hide_keys
        self.discard()
        self.add("")

    def add(self, text: str) -> None:
        self.tail = (self.tail + text)[-_TAIL:]
        try:
            with self.path.open("ab") as file:
                file.write(self._cleaned(text).encode())
                size = file.tell()
            if size > self._limit:
                self.is_whole = False
                kept = self.path.read_bytes()[-(self._limit // 2) :]
                self.path.write_bytes(b"[Earlier output was dropped.]\n" + kept)
        except OSError:  # a full disk must not stop the command
            self.is_saved = False

    def last_lines(self, count: int) -> list[str]:
        """As a terminal would have left them: of a progress bar, only its last state."""
        lines = self.tail.split("\n")[len(self.tail) == _TAIL and "\n" in self.tail.rstrip() :]
        shown = (self._cleaned(line.rstrip("\r").rpartition("\r")[2]) for line in lines)
        return [line for line in shown if line.strip()][-count:]

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _cleaned(self, text: str) -> str:
        return printable(self._hide_keys(text).replace("\r\n", "\n").replace("\r", "\n"))


class Job:
    """A command in the background. `ending` is set once all that it started has ended."""

    def __init__(self, command: str, output: Output) -> None:
        self.command = command
        self.output = output
        self.pid = 0
        self.ending: ShellResult | OSError | None = None

    def started(self, pid: int) -> None:
        self.pid = pid

    async def settled(self) -> None:
        """Wait until it has ended or has had its say, so that a server's address or failure is seen."""
        while not self.pid and self.ending is None:
            await anyio.sleep(0.01)
        seen, since = "", anyio.current_time()
        with anyio.move_on_after(START_SECONDS):
            while self.ending is None and not (seen and anyio.current_time() - since > QUIET_SECONDS):
                await anyio.sleep(0.05)
                if seen != self.output.tail:
                    seen, since = self.output.tail, anyio.current_time()


class Commands:
    """The jobs end with `group`. `open_folder` lets the model read a folder unasked."""

    def __init__(self, group: TaskGroup, open_folder: Callable[[WorkingFolder], None]) -> None:
        self.jobs: dict[str, Job] = {}
        """Those that still run, by their command."""
        self.latest: Output | None = None
        """Of the command that runs now, or that the present call has run."""
        self.folder: Path | None = None
        self._group = group
        self._open_folder = open_folder
        self._saved: dict[Path, Output] = {}

    def path_for(self, command: str, *, background: bool) -> Path:
        """The same for the same command, or no two of its results would be seen to be alike."""
        if self.folder is None:  # not among aahub's own folders, which are closed to tools
            self.folder = real_path(Path(tempfile.mkdtemp(prefix="aahub-")))
            self._open_folder(WorkingFolder(self.folder))
        name = hashlib.sha256(command.encode(errors="replace")).hexdigest()[:6]
        return self.folder / f"{'job' if background else 'out'}-{name}.log"

    def keep(self, output: Output) -> None:
        self._saved.pop(output.path, None)
        self._saved[output.path] = output
        if len(self._saved) > MOST_SAVED:
            self._saved.pop(next(iter(self._saved))).discard()

    def start(self, job: Job, run: Callable[[], Awaitable[ShellResult]]) -> None:
        if len(self.jobs) >= MOST_IN_BACKGROUND:
            raise ToolError(f"{len(self.jobs)} commands run in the background already. Stop one first.")

        async def follow() -> None:
            try:
                job.ending = await run()
                job.output.add(f"\n[exit code {job.ending.exit_code}]\n")
            except OSError as error:
                job.ending = error
            finally:
                del self.jobs[job.command]
            self.keep(job.output)

        self._saved.pop(job.output.path, None)
        self.jobs[job.command] = job
        self._group.start_soon(follow)

    def describe_jobs(self) -> str:
        """For the model, which thereby hears when one ends, and still knows of them after a compaction."""
        lines = [
            f"`{one_line(job.command)}`: process {job.pid}, output in {job.output.path}"
            for job in self.jobs.values()
        ]
        return "\n".join(["Running in the background:", *lines]) if lines else ""

    def remove_files(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
