"""The files under a folder that a search opens: `grep -r`, `rg`, `find` and a CLI's own search tool."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from hub.git import git_paths
from hub.policy import globs, operands
from hub.policy.expansion import UNKNOWN, Site, Touched
from hub.policy.places import Place, locate
from hub.policy.read_only import cannot_write, has_option
from hub.policy.wrappers import FIND_ACTIONS
from schemas.errors import HubError
from schemas.text import decode

MAX_ENTRIES = 500_000
MAX_LINK_SEARCH = 200_000
LOOK_SECONDS = 5

_Keeps = Callable[[str, bool], bool]
"""Whether to go on with a path from the root, which may be a folder."""


def files_under(root: Place, keeps: _Keeps = lambda *_: True, *, follow: bool = False) -> Touched:
    """Nearest first, and not in `.git`."""
    left = MAX_ENTRIES
    folders = [""]
    for folder in folders:  # grows as it is walked
        with suppress(OSError), os.scandir(root.real / folder) as entries:
            for entry in entries:
                if (left := left - 1) < 0:
                    yield None
                    return
                name, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=follow)
                if entry.name == ".git" or not keeps(name, is_folder):
                    continue
                if is_folder:
                    folders.append(f"{name}/")
                elif follow:
                    yield locate(entry.path, root.workspace)
                else:
                    yield Place(path := Path(entry.path), path, root.workspace)


def trees(site: Site, names: list[str], left_out: Sequence[str] = ()) -> Touched:
    """These, with all that is in them. A link stands for itself, unless a slash follows its name."""

    def keeps(path: str, _: bool) -> bool:
        return not any(globs.matches(each.strip("/"), path.rpartition("/")[2]) for each in left_out)

    for name in dict.fromkeys(names):
        for tree in site.touched([name]):
            yield tree
            if tree and (name.endswith(("/", "/.")) or not os.path.islink(tree.written)):  # noqa: PTH114
                yield from files_under(tree, keeps)


def searched(program: str, arguments: list[str], site: Site) -> Touched:
    """Nothing for a `grep` that does not go into folders."""
    found = operands.split(program, arguments)
    is_grep = program.endswith("grep")
    if is_grep and not (
        has_option(arguments, "rR", "recursive dereference-recursive")
        or "recurse" in found.given("d", "directories")
    ):
        return
    follow = has_option(found.unknown, *(("RS", "dereference-recursive") if is_grep else ("L", "follow")))
    names = operands.searched_names(program, arguments) or ["."]
    if not site.knows(names):
        yield None
    for root in site.places(names):
        if os.path.isdir(root.real):  # noqa: PTH112
            keeps = _as_grep(found) if is_grep else _as_ripgrep(found, root.real, site.folders[0])
            yield from files_under(root, keeps, follow=follow)


def links_followed(program: str, arguments: list[str], site: Site) -> Touched:
    """Where the links lead that `grep -R`, or BSD's `grep -S`, may meet. Each comes before it is entered."""
    if not (program.endswith("grep") and has_option(arguments, "RS", "dereference-recursive")):
        return
    skipped = set(operands.split(program, arguments).given("exclude-dir"))
    folders = [place.real for place in site.places(operands.searched_names(program, arguments) or ["."])]
    seen, left = set(folders), MAX_LINK_SEARCH
    for folder in folders:  # grows as it is walked
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if (left := left - 1) < 0:
                    yield None
                    return
                real = None
                if entry.is_symlink():
                    yield (place := locate(entry.path, site.workspace))
                    real = place.real
                elif entry.is_dir():
                    real = Path(entry.path)
                if real and real not in seen and entry.name not in skipped:
                    seen.add(real)
                    folders.append(real)


def found_by_find(arguments: list[str], site: Site) -> list[str]:
    """What `find` would act on. It is asked, with `-print0` for each action, if that can only read."""
    import subprocess

    words = ["find"]
    rest = iter(arguments)
    for word in rest:
        if word in FIND_ACTIONS:
            list(takewhile(lambda each: each not in (";", "+"), rest))
        words += ["-depth"] * (word == "-delete")
        words.append("-print0" if word in (*FIND_ACTIONS, "-delete", "-print") else word)
    if "-print0" not in words:
        starts = (
            i for i, each in enumerate(words) if each[:1] in ("-", "(", "!") and each not in ("-L", "-H")
        )
        start = next(starts, len(words))
        words = [*words[:start], *(["(", *words[start:], ")"] if words[start:] else []), "-print0"]
    programs = (Path(folder, "find") for folder in os.get_exec_path())
    program = next((each for each in programs if each.is_absolute() and each.is_file()), None)
    only_reads = "-printf" not in words and cannot_write([word for word in words if word != "-L"])
    if not (program and only_reads and site.knows(words)):
        return [UNKNOWN]
    names = []
    for folder in filter(Path.is_dir, site.folders):
        command = [str(program), *map(os.path.expanduser, words[1:])]
        try:
            done = subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=LOOK_SECONDS)
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return [UNKNOWN]
        names += [str(folder / os.fsdecode(name)) for name in done.stdout.split(b"\0") if name]
    return names


def _as_grep(found: operands.Arguments) -> _Keeps:
    filters = [
        (option == "include", value) for option, value in found.values if option in ("include", "exclude")
    ]
    skipped = [each.rstrip("/") for each in found.given("exclude-dir")]

    def keeps(path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        if is_folder:
            return not any(globs.matches(each, name) for each in skipped)
        for includes, pattern in reversed(filters):
            if _may_include(pattern, path) if includes else globs.matches(pattern, name):
                return includes
        return not (filters and filters[0][0])

    return keeps


def _as_ripgrep(found: operands.Arguments, root: Path, start: Path) -> _Keeps:
    """A glob outweighs the ignore files, and they outweigh that a name is hidden."""
    patterns = found.given("g", "glob", "iglob")
    only_these = any(not each.startswith("!") for each in patterns)
    short = "".join(each for each in found.unknown if not each.startswith("--"))
    unrestricted = short.count("u") + found.unknown.count("--unrestricted")
    sees_ignored = unrestricted or any(each.startswith("--no-ignore") for each in found.unknown)
    sees_hidden = unrestricted > 1 or "." in short or "--hidden" in found.unknown
    ignored = set() if sees_ignored else _ignored(root)
    unignored = cache(_unignored)
    types = set(found.given("t", "type"))
    prefix = f"{root.relative_to(start).as_posix()}/".removeprefix("./") if root.is_relative_to(start) else ""

    def keeps(path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        for pattern in reversed(patterns):
            if not pattern.startswith("!"):
                if _may_include(pattern, prefix + path) or _may_include(pattern, path):
                    return True
            elif _is_named_by(pattern[1:], prefix + path, is_folder):
                return False
        if only_these and not is_folder:
            return False
        by_type = not is_folder and (types & {"sh", "all"} or (types and "." in name[1:]))
        if path not in ignored and (sees_hidden or by_type or not name.startswith(".")):
            return True
        return any(
            _is_named_by(line, (root / path).relative_to(folder).as_posix(), is_folder)
            for folder in (root / path).parents
            for line in unignored(folder)
        )

    return keeps


def _may_include(pattern: str, path: str) -> bool:
    """In doubt it does. To git, which some search tools use, `*` takes in slashes."""
    pattern, path = pattern.lower().removeprefix("./").lstrip("/"), path.lower()
    try:
        return (
            "\\" in pattern
            or globs.matches(pattern, path)
            or globs.file_glob(pattern, at_any_depth=True)(path)
        )
    except ValueError:
        return True


def _is_named_by(pattern: str, path: str, is_folder: bool) -> bool:
    """As by a line of `.gitignore`."""
    try:
        pattern = pattern.removesuffix("/") if is_folder else pattern
        matcher = globs.file_glob(pattern.removeprefix("/"), at_any_depth="/" not in pattern)
        return not pattern.startswith("./") and matcher(path)
    except ValueError:
        return False


def _ignored(root: Path) -> set[str]:
    """Nothing where git cannot tell."""
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        return {name.rstrip("/") for name in git_paths(root, "ls-files", *options, timeout=LOOK_SECONDS)}
    except HubError:
        return set()


def _unignored(folder: Path) -> list[str]:
    """What follows a `!` in its ignore files. Ripgrep searches that even if it is hidden."""
    lines: list[str] = []
    for file in filter(os.path.isfile, (folder / name for name in (".gitignore", ".ignore", ".rgignore"))):
        with suppress(OSError):
            lines += decode(file.read_bytes()).splitlines()
    return [line[1:].strip().replace("\\", "") for line in lines if line[:1] == "!" and line[1:].strip()]
