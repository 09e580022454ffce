"""A scratch machine: its own HOME, PATH, environment and git project."""

import atexit
import json
import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from tests import forked
from tests.support import clis
from tests.support.contract import check_output
from tests.support.platforms import require_posix
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE, wait_until

AAHUB = Path(sys.executable).with_name("aahub.exe" if os.name == "nt" else "aahub")
HOST_PATH = os.environ.get("PATH", os.defpath)
WINDOWS_ENV = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if name in os.environ}
TOOLS = """
    sh bash git node env cat ls echo printf true false test sleep touch mkdir rmdir rm cp mv ln chmod
    wc sort uniq cut tr tee sed awk grep find xargs diff dirname basename readlink realpath mktemp
    pwd head tail date seq yes uname id ps pgrep kill nohup setsid timeout stat dd printenv which
"""
_REPOSITORY = {}


@cache
def _host_tool(name):
    return clis.NODE if name == "node" else shutil.which(name, path=HOST_PATH)


def make_tools(folder):
    """Fill a folder for PATH with the chosen tools alone, so that no agent of this machine can be found."""
    folder.mkdir(parents=True, exist_ok=True)
    if os.name == "nt":
        return folder
    for found in filter(None, map(_host_tool, TOOLS.split())):
        (folder / Path(found).name).symlink_to(found)
    # A link to a virtual environment's python would lose that environment.
    for name in ("python", "python3"):
        _write_program(folder / name, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    return folder


def _write_program(path, text):
    path.unlink(missing_ok=True)  # never write through a link to a real tool
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)


@cache
def _deaf_socket():
    """It holds a port and never listens, so no other program can answer there."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    atexit.register(held.close)
    return held


def scratch_environment(root, tools):
    """A whole environment that knows only `root` and `tools`, and finds no model server of this machine."""
    host, port = _deaf_socket().getsockname()
    for name in ("home", "tmp"):
        (root / name).mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(root / "home"),
        "TMPDIR": str(root / "tmp"),
        "AAHUB_HOME": str(root / "aahub"),
        "AAHUB_SYSTEM_BIN_DIRS": "",
        "OLLAMA_HOST": f"{host}:{port}",
        "LLAMA_ARG_HOST": host,
        "LLAMA_ARG_PORT": str(port),
        "PATH": str(tools),
        "SHELL": str(tools / "bash"),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(root),
        **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
        **(_windows_environment(root, tools) if os.name == "nt" else {}),
    }


def _windows_environment(root, tools):
    """A program there needs the files beside it, so PATH has whole folders in place of links."""
    folders = [tools, AAHUB.parent, Path(_host_tool("git")).parent, Path(WINDOWS_ENV["COMSPEC"]).parent]
    return WINDOWS_ENV | {
        "PATH": os.pathsep.join(map(str, folders)),
        "USERPROFILE": str(root / "home"),
        "APPDATA": str(root / "home/AppData/Roaming"),
        "LOCALAPPDATA": str(root / "home/AppData/Local"),
        "TEMP": str(root / "tmp"),
        "USERNAME": "test",
    }


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def events(self):
        """One object for each line of stdout."""
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    def ok(self):
        assert self.code == 0, self
        return self

    def __repr__(self):
        return f"exit {self.code}\nstdout: {self.stdout[-3000:]}\nstderr: {self.stderr[-3000:]}"


class Sandbox:
    """With no `root`, it lives in a temporary folder that `close` removes."""

    opencode_version = None
    forks = False

    def __init__(self, root=None):
        self._temporary = root is None
        self.root = Path(root or tempfile.mkdtemp(prefix="aahub-")).resolve()
        self.home = self.root / "home"
        self.tmp = self.root / "tmp"
        self.aahub_home = self.root / "aahub"
        self.project = self.root / "project"
        self.bin = make_tools(self.root / "bin")
        self.env = scratch_environment(self.root, self.bin)
        self._started = []
        self._terminals = []
        if os.name != "nt":
            (self.bin / AAHUB.name).symlink_to(AAHUB)
        self.write("README.md", "# Project\n")
        self._start_repository()

    def _start_repository(self):
        """Git makes the first one. Writing its files again is several times quicker."""
        folder = self.project / ".git"
        if _REPOSITORY:
            for name, content in _REPOSITORY.items():
                if content is None:
                    (folder / name).mkdir(parents=True)
                else:
                    (folder / name).write_bytes(content)
            return
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "-m", "Start")  # leaves no passing lock
        paths = sorted([folder, *(path for path in folder.rglob("*") if path.suffix != ".sample")])
        _REPOSITORY.update(
            {path.relative_to(folder): path.read_bytes() if path.is_file() else None for path in paths}
        )

    def install(self, agent, model, **options):
        """Put a real CLI on PATH, or set up "hub", to talk to `model` alone."""
        if agent != "hub":
            require_posix("the real CLIs' set-up")
            clis.put_on_path(self, agent, options.get("version", clis.OPENCODE_VERSION))
            self.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost,::1"}
            # A login shell would take the machine's PATH from /etc/profile.
            for profile in (".profile", ".zprofile"):
                self.write(self.home / profile, f"export PATH={shlex.quote(self.env['PATH'])}\n")
        clis.configure(agent, self, model, **options)

    def program(self, name, text):
        """Put a script on PATH. Without a `#!` line it is a shell script."""
        require_posix("a script on PATH")
        _write_program(self.bin / name, text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        return self.bin / name

    def write(self, path, content):
        """Write text or bytes; a relative path is in the project."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, path):
        return (self.project / path).read_text(encoding="utf-8")

    def sql(self, statement, *values):
        """Run it on aahub's database, and return the rows."""
        with closing(sqlite3.connect(self.aahub_home / "aahub.db", timeout=PATIENCE)) as db, db:
            return db.execute(statement, values).fetchall()

    def git(self, *args, cwd=None):
        return self.run("git", *args, cwd=cwd).ok().stdout

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message)

    def aahub(self, *args, schema=None, **options):
        """Run the installed command. JSON output must fit its schema; `schema=False` skips that."""
        result = self._run_aahub(args, **options)
        if schema is not False:
            try:
                check_output([str(arg) for arg in args], result.stdout, schema)
            except json.JSONDecodeError:
                raise AssertionError(f"The output is not JSON: {result}") from None
        return result

    def _run_aahub(self, args, *, input=None, env=None, cwd=None, timeout=PATIENCE):
        place = self._place(env, cwd)
        if not (self.forks and input is None and forked.is_like_a_start(place["env"])):
            return self.run(AAHUB, *args, input=input, env=env, cwd=cwd, timeout=timeout)
        code, out, err = forked.run([str(arg) for arg in (AAHUB, *args)], **place, timeout=timeout)
        return Result(code, out.decode(errors="replace"), err.decode(errors="replace"))

    def waiting_task(self, task_id):
        """The task as `tasks show` gives it, once it has a request pending. It must not end first."""

        def look():
            if self.sql("SELECT 1 FROM tasks WHERE id = ? AND status IN ('queued', 'running')", task_id):
                return None  # starting aahub for each look would take a whole core
            task = self.aahub("tasks", "show", task_id, "--json").ok().json
            assert not task["ended_at"], task
            return task if task["status"] == "waiting" and task["pending"] else None

        return wait_until(look, f"a request of the task {task_id}")

    def bare(self, agent, prompt, *args, **options):
        """Run a CLI by itself with everything allowed, which leaves a real stored session."""
        return self.cli(agent, *clis.BARE[agent].split(), *args, input=prompt, **options)

    def cli(self, agent, *args, env=None, **options):
        """Run a CLI's own command."""
        once = {"GEMINI_CLI_NO_RELAUNCH": "true"} if agent == "gemini" else {}  # or it loads itself twice
        return self.run(clis.COMMANDS[agent], *args, env=once | (env or {}), **options)

    def run(self, *argv, input=None, env=None, cwd=None, timeout=PATIENCE):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        process = self.start(*argv, env=env, cwd=cwd, stdin=stdin, encoding=None)
        data = input.encode() if isinstance(input, str) else input
        try:
            out, err = process.communicate(data, timeout)
        except subprocess.TimeoutExpired as late:
            raise AssertionError(f"{argv} ran for {timeout} s: {late.stdout!r} {late.stderr!r}") from None
        return Result(process.returncode, out.decode(errors="replace"), err.decode(errors="replace"))

    def popen(self, *args, **options):
        """Start `aahub` and return its Popen, with text pipes for stdout and stderr."""
        return self.start(AAHUB, *args, **options)

    def start(self, *argv, env=None, cwd=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = pipes | {"encoding": "utf-8", "start_new_session": True} | options
        process = subprocess.Popen([str(arg) for arg in argv], **self._place(env, cwd), **options)
        self._started.append(process)
        return process

    def terminal(self, *args, env=None, cwd=None, program=AAHUB, **options):
        """Start `aahub` on a pseudo-terminal."""
        require_posix("a pseudo-terminal")
        place = self._place({"TERM": "xterm-256color"} | (env or {}), cwd)
        terminal = Terminal([str(arg) for arg in (program, *args)], **place, **options)
        self._started.append(terminal.process)
        self._terminals.append(terminal)
        return terminal

    def _place(self, env, cwd):
        """In `env`, None removes a variable."""
        folder = self.project / (cwd or "")
        merged = self.env | {"PWD": folder} | (env or {})
        return {
            "cwd": folder,
            "env": {name: str(value) for name, value in merged.items() if value is not None},
        }

    def processes(self, where=lambda process: True):
        """The live processes that were started in this sandbox, and their descendants.

        Ask about one in `where`: it may end at any moment, and psutil then raises.
        """
        found = {}
        started = {process.pid for process in self._started if process.poll() is None}
        me = psutil.Process()
        born = me.create_time()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process == me or process.create_time() < born:
                    continue
                if process.pid in started or self._owns(process):
                    found |= {each.pid: each for each in (process, *process.children(recursive=True))}
        return [process for process in found.values() if _is_alive(process, where)]

    def _owns(self, process):
        if process.environ().get("HOME") == str(self.home):
            return True
        # After `env -i` only the folder tells. A person's own shell in there has a HOME.
        return "HOME" not in process.environ() and Path(process.cwd()).is_relative_to(self.root)

    def close(self):
        for _ in range(5):
            if not (left := self.processes()):
                break
            for process in left:
                with suppress(psutil.Error):
                    process.kill()
        for process in self._started:
            with suppress(BrokenPipeError), process:  # closes its pipes and reaps it
                pass
        for terminal in self._terminals:
            terminal.close()
        if self._temporary:
            shutil.rmtree(self.root, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _is_alive(process, where):
    try:
        return process.status() != psutil.STATUS_ZOMBIE and where(process)
    except psutil.Error:
        return False
