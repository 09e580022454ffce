"""The one way to run git: it takes no optional lock, and runs no hook, monitor or diff program."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from adapters.host.system import program_file
from schemas.errors import HubError

if TYPE_CHECKING:
    import subprocess  # a hook that judges a call seldom needs it

TIMEOUT_SECONDS = 600

_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.logAllRefUpdates=true",  # only a worktree's reflog shows a commit that its agent left behind
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "color.ui=false",
    "diff.autoRefreshIndex=false",  # `git diff` would rewrite the index, optional locks or not
    "gc.auto=0",
    "log.showSignature=false",
    "safe.bareRepository=explicit",
    "submodule.recurse=false",
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_PRINTS_DIFFS = {"diff", "diff-files", "diff-index", "diff-tree", "log", "show"}
# Set inside a git hook, where they would point every command at that hook's repository.
_INHERITED = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"),
    *("GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS", "GIT_LITERAL_PATHSPECS"),
}


def run_git(
    cwd: Path | str,
    *args: str,
    stdin: bytes | BinaryIO = b"",
    stdout: BinaryIO | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> "subprocess.CompletedProcess[bytes]":
    """Run git, whatever its exit code. Raises HubError if it is missing or hangs."""
    import subprocess

    program = _program()
    if args[0] in _PRINTS_DIFFS:
        args = (args[0], "--no-ext-diff", "--no-textconv", *args[1:])
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    if env and "GIT_INDEX_FILE" in env:  # or git would pass over files outside a sparse checkout's folders
        settings += ["-c", "core.sparseCheckout=false"]
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})}
    try:
        return subprocess.run(
            [program, "--no-pager", "-C", str(cwd), *settings, *args],
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise HubError(
            f"`git {args[0]}` did not end within {timeout:g} s in {cwd}.",
            recovery="Run `git status` there to see what holds it up.",
            error_class="git",
        ) from None


def git_bytes(
    cwd: Path | str,
    *args: str,
    stdin: bytes | BinaryIO = b"",
    stdout: BinaryIO | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> bytes:
    done = run_git(cwd, *args, stdin=stdin, stdout=stdout, env=env, timeout=timeout)
    if done.returncode:
        reason = " ".join(done.stderr.decode("utf-8", "replace").split())[-500:]
        raise HubError(
            f"`git {args[0]}` failed in {cwd}: {reason or f'exit code {done.returncode}'}",
            recovery="Fix what git reports, and try again.",
            error_class="git",
        )
    return done.stdout


def git(cwd: Path | str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    """What git printed, less the last newline. Raises HubError if it fails."""
    return git_bytes(cwd, *args, stdin=stdin, env=env).decode("utf-8", "replace").removesuffix("\n")


def git_paths(
    cwd: Path | str, *args: str, env: Mapping[str, str] | None = None, timeout: float = TIMEOUT_SECONDS
) -> list[str]:
    """The entries that a command with `-z` printed, as names that the file system takes."""
    entries = git_bytes(cwd, *args, env=env, timeout=timeout).split(b"\0")
    return [os.fsdecode(entry) for entry in entries if entry]


def try_git(cwd: Path | str, *args: str, timeout: float = TIMEOUT_SECONDS) -> str | None:
    """Like `git`, but None if git fails or is missing."""
    try:
        done = run_git(cwd, *args, timeout=timeout)
    except HubError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


class Status(NamedTuple):
    """`dirty` holds paths from the repository's top."""

    branch: str | None
    head: str | None
    dirty: list[str]


def status_of(cwd: Path, *, submodules: str, timeout: float = TIMEOUT_SECONDS) -> Status:
    """`submodules` is what to ignore in them. Raises HubError if git fails."""
    options = (
        "--porcelain=v2",
        "-z",
        "--branch",
        "--no-ahead-behind",
        "--no-renames",
        "--untracked-files=all",
    )
    headers, dirty = {}, []
    for entry in git_paths(cwd, "status", *options, f"--ignore-submodules={submodules}", timeout=timeout):
        if entry.startswith("# "):
            name, _, headers[name] = entry[2:].partition(" ")
        elif fields := _FIELDS_BEFORE_PATH.get(entry[0]):
            dirty.append(entry.split(" ", fields)[-1].rstrip("/"))
    branch, head = headers.get("branch.head"), headers.get("branch.oid")
    return Status(None if branch == "(detached)" else branch, None if head == "(initial)" else head, dirty)


def repository_root(cwd: Path | str) -> Path | None:
    root = try_git(cwd, "rev-parse", "--show-toplevel")
    return Path(root) if root else None


def head_commit(cwd: Path | str) -> str | None:
    """None before the first commit."""
    return try_git(cwd, "rev-parse", "--verify", "--quiet", "HEAD")


def _program() -> str:
    """Never a `git` of the project's own, which a relative entry in PATH, or Windows, would find."""
    import shutil

    name = program_file("git")
    for program in (Path(folder, name) for folder in os.get_exec_path()):
        if program.is_absolute() and shutil.which(str(program)):
            return str(program)
    raise HubError("git is not on PATH.", recovery="Install git, and try again.", error_class="git")
