"""ls, glob, grep and outline."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from hub.config.paths import own_dirs
from hub.git import git_paths
from hub.policy.globs import file_glob
from hub.policy.places import locate, real_path
from hub.regex import compile_linear
from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from hub.runtime.tools.context import ToolContext
from hub.runtime.tools.files import read_bytes
from hub.runtime.tools.text_files import parse_text
from hub.runtime.tools.workspace import Workspace
from schemas.errors import HubError
from schemas.text import one_line
from schemas.thread import Returned

SEARCH_SECONDS = 30
LONGEST_MATCH_LINE = 300
_SKIPPED_FOLDERS = {".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__"}


class LsArguments(Arguments):
    path: str = "."


@tool(LsArguments)
def ls(context: ToolContext, args: LsArguments) -> Action:
    """List a folder."""
    path = context.workspace.locate(args.path)

    def names() -> Iterator[str]:
        with os.scandir(path) as entries:
            yield from sorted(entry.name + "/" * os.path.isdir(entry) for entry in entries)  # noqa: PTH112

    return _listing(path, names, "[The folder is empty.]")


class GlobArguments(Arguments):
    pattern: str
    path: str = "."


@tool(GlobArguments)
def glob(context: ToolContext, args: GlobArguments) -> Action:
    """Find files, as src/**/*.ts."""
    workspace = context.workspace
    fixed = re.match(r"(?:[^*?[{/]*/)*", args.pattern)
    start = fixed[0] if fixed else ""
    folder = workspace.locate(os.path.join(args.path, start))  # noqa: PTH118
    wanted = glob_matcher(args.pattern[len(start) :], at_any_depth=not start)
    action = _listing(
        folder, lambda: map(workspace.show, _files(workspace, folder, wanted)), "No file matches."
    )
    if os.path.isabs(start):  # noqa: PTH117 - the policy would take a virtual root for the real one
        action.args = {"pattern": f"./{args.pattern[len(start) :]}", "path": str(folder)}
    return action


class GrepArguments(Arguments):
    pattern: str
    path: str = "."
    glob: str = "*"
    ignore_case: bool = False


@tool(GrepArguments)
def grep(context: ToolContext, args: GrepArguments) -> Action:
    """Search in files by regex."""
    workspace = context.workspace
    path = workspace.locate(args.path)
    pattern = _compile(f"(?m{'i' * args.ignore_case}){args.pattern}")
    wanted = glob_matcher(args.glob, at_any_depth="/" not in args.glob)

    def matches() -> Iterator[str]:
        skipped, is_folder = [], path.is_dir()
        for file in _files(workspace, path, wanted) if is_folder else [path]:
            try:
                content = parse_text(read_bytes(file, context.settings.max_file_bytes))
            except (ToolError, OSError):
                if not is_folder:
                    raise
                skipped += [workspace.show(file)] * workspace.may_search(file)
                continue
            data = content.text.replace("\r\n", "\n").encode(errors="replace") if content else b""
            if data and pattern.search(data) and workspace.may_search(file):
                name = workspace.show(file)
                yield from (f"{name}:{number}: {line}" for number, line in _matching_lines(pattern, data))
        if skipped:
            yield f"[Too large or unreadable, so not searched: {one_line(', '.join(skipped), 300)}]"

    return _listing(path, matches, "No match.")


class OutlineArguments(Arguments):
    path: str


@tool(OutlineArguments)
def outline(context: ToolContext, args: OutlineArguments) -> Action:
    """List a file's signatures."""
    path = context.workspace.locate(args.path)

    async def run(room: Room) -> Returned:
        from hub.runtime.utilities.outline import outline as outline_of

        return Returned(
            text=room.fit(await anyio.to_thread.run_sync(outline_of, path, abandon_on_cancel=True))
        )

    return Action(run=run, paths=[str(path)])


def _matching_lines(pattern: Any, data: bytes) -> Iterator[tuple[int, str]]:
    number, position = 1, 0
    while position < len(data) and (found := pattern.search(data, position)):
        start = max(position, data.rfind(b"\n", position, found.start()) + 1)
        if start == len(data):
            return
        number += data.count(b"\n", position, start)
        end = data.find(b"\n", start)
        end = len(data) if end < 0 else end
        if end - start > LONGEST_MATCH_LINE:
            left = max(start, found.start() - LONGEST_MATCH_LINE // 3)
            yield number, f"…{data[left : min(end, left + LONGEST_MATCH_LINE)].decode(errors='ignore')}…"
        else:
            yield number, data[start:end].decode()
        number, position = number + 1, end + 1


def _compile(pattern: str) -> Any:
    try:
        return compile_linear(pattern.encode())
    except ValueError as error:
        raise ToolError(f"Bad pattern: {error}. There is no lookaround or backreference.") from None


def glob_matcher(pattern: str, *, at_any_depth: bool) -> Callable[[str], bool]:
    try:
        return file_glob(pattern, at_any_depth=at_any_depth)
    except ValueError as error:
        raise ToolError(f"Bad pattern: {error}.") from None


def _files(workspace: Workspace, folder: Path, wanted: Callable[[str], bool]) -> Iterator[Path]:
    """A link is followed only to a file that is within the search or the workspace."""
    if not folder.is_dir():
        raise ToolError(f"There is no folder {workspace.show(folder)}.")
    top = real_path(folder)
    own = tuple(f"{real_path(each)}{os.sep}" for each in own_dirs())
    deadline = time.monotonic() + SEARCH_SECONDS
    for name in _names(folder):
        if time.monotonic() > deadline:
            raise TimeoutError
        if wanted(name):
            target = real_path(top / name)
            within = target.is_relative_to(top) or target.is_relative_to(workspace.root)
            closed = str(target).startswith(own) and locate(str(target), workspace.root).is_aahubs
            if within and (not closed or workspace.is_record(target)) and os.path.isfile(target):  # noqa: PTH113
                yield folder / name


def _names(folder: Path) -> Iterator[str]:
    """Outside a repository, and in a folder that git ignores, it walks."""
    listed: list[str] = []
    with suppress(HubError):
        paths = git_paths(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        listed = sorted(set(paths) - {"./"})
    for name in listed:
        inner = folder / name
        if (inner / ".git").exists() and not inner.is_symlink():  # a submodule, or a repository within
            yield from (f"{name.rstrip('/')}/{each}" for each in _names(inner))
        else:
            yield name
    for parent, folders, files in () if listed else os.walk(folder):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        inside = Path(parent).relative_to(folder)
        yield from ((inside / name).as_posix() for name in sorted(files))


def _listing(path: Path, lines: Callable[[], Iterable[str]], nothing: str) -> Action:
    def collect(room: Room) -> Returned:
        kept, used, note = [], 0.0, ""
        try:
            for line in lines():
                if (used := used + room.share(f"{line}\n")) > 1:
                    note = "[More was left out. Narrow the search.]"
                    break
                kept.append(line)
        except TimeoutError:
            note = f"[Stopped after {SEARCH_SECONDS} s. Narrow the search.]"
        return Returned(text="\n".join([*kept, note]).rstrip("\n") or nothing, truncated=bool(note))

    async def run(room: Room) -> Returned:
        return await anyio.to_thread.run_sync(collect, room, abandon_on_cancel=True)

    return Action(run=run, paths=[str(path)])
