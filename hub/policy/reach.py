"""The files that a command line reads or changes, whether it names them or finds them."""

import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, takewhile
from pathlib import Path

from adapters.tool_calls import patch_paths
from hub.policy import operands
from hub.policy.command_line import CommandLine
from hub.policy.expansion import MAX_NAMES, UNKNOWN, Site, Touched, variables_of
from hub.policy.git_call import GitCall
from hub.policy.git_changed import changed_by
from hub.policy.git_shown import listed_by, shown_by
from hub.policy.places import MAX_FILES, Place, locate
from hub.policy.read_only import LOOK_UP, NO_FILES, READERS, has_option
from hub.policy.searches import files_under, found_by_find, searched, trees
from hub.policy.shell import Command, Word
from hub.policy.wrappers import FIND_ACTIONS, FOUND

MAX_SECONDS = 20
MAX_PATCH_BYTES = 10_000_000

_NAMES_ONLY = {"ls", "stat", "du", "find", "tree", "test", "[", "cd", "realpath", "readlink"}
_READ_TREES = {"cp", "mv", "rsync", "scp", "tar", "zip", "diff"}
_READ_OPERANDS = READERS | _READ_TREES | operands.SEARCHERS
_READ_OPERANDS |= {"awk", "less", "more", "bat", "base64", "xxd", "hexdump", "strings", "paste", "dd"}
_PASS_NAMES_ON = {"grep", "egrep", "head", "tail", "sort", "uniq"}
_DRY_RUN = {"--check", "--dry-run", "--stat", "--numstat", "--cached"}
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_LISTING = re.compile(r"\$\(((?:find|rg --files|git ls-files|git diff --name-only)(?: [^$`|;&()<>\n]*)?)\)")
_IN_PATCH = re.compile(
    r'^(?:--- |\+\+\+ |(?:rename|copy) (?:from|to) )"?([^\t\r\n"]+)|^diff --git (\S+) (\S+)', re.M
)


@dataclass(frozen=True, slots=True)
class _Step:
    """A command with its arguments expanded. With `xargs` they are `doubtful`: it may get fewer."""

    command: Command
    arguments: list[str]
    site: Site
    git: GitCall | None
    doubtful: bool


class Reach:
    def __init__(self, line: CommandLine) -> None:
        self._line = line
        self._deadline = time.monotonic() + MAX_SECONDS

    def read(self) -> Touched:
        return self._touched(_read_by)

    def written(self) -> Touched:
        yield from self._touched(_written_by)
        writes_files = any(command.writes for command in self._line.everything.commands)
        yield from self._touched(partial(_patched_by, unwritten=not writes_files))

    def _touched(self, by: Callable[[_Step], Touched]) -> Touched:
        try:
            for step in takewhile(self._is_in_time, self._steps):
                yield from _marked(by(step), step.doubtful)
        except OSError:  # such as a name that is too long to look up
            yield None
        if self._line.everything.opaque or not self._is_in_time(None):
            yield None

    def _is_in_time(self, _: object) -> bool:
        return time.monotonic() < self._deadline

    @cached_property
    def _steps(self) -> list[_Step]:
        commands = self._line.everything.commands
        site = Site(self._line.workspace, (self._line.start,), variables_of(commands))
        steps: list[_Step] = []
        subcommands = set[str]()
        found, doubtful = [UNKNOWN], False
        for command in takewhile(self._is_in_time, commands):
            words = [each for word in command.words[1:] for each in _substituted(word, site)]
            names, program = site.expanded(words), command.program
            if program == "for" and len(words) > 1 and (name := words[0].text) in site.variables:
                others = [each for each in site.variables[name] if each not in command.words[3:]]
                site = replace(site, variables={**site.variables, name: others + words[2:]})
            is_fed = any(FOUND in name for name in names)
            arguments = [each for name in names for each in _filled(name, found)]
            git = GitCall(arguments, site, subcommands) if program == "git" else None
            subcommands |= {git.subcommand} if git else set()
            if program == "find" and set(FIND_ACTIONS) & set(names):
                found, doubtful = found_by_find(arguments, site), False
            elif program in ("xargs", "parallel", "fd"):
                is_piped = program == "xargs" and not (command.reads or command.stdin or "-a" in names)
                found, doubtful = _listed_by(steps) if is_piped else [UNKNOWN], True
            steps.append(_Step(command, arguments, site, git, is_fed and doubtful))
            site = self._site_after(steps)
        return steps

    def _site_after(self, steps: list[_Step]) -> Site:
        command, arguments, site = steps[-1].command, steps[-1].arguments, steps[-1].site
        if command.program == "popd" or (command.program == "cd" and arguments == ["-"]):
            return replace(site, folders=tuple(dict.fromkeys(f for step in steps for f in step.site.folders)))
        if command.program not in ("cd", "pushd", "env"):
            return site
        found = operands.split(command.program, arguments)
        targets = found.given("C", "chdir") if command.program == "env" else found.operands or ["~"]
        script = self._line.script
        surely = (
            script.plain
            and command.program == "cd"
            and any(command is each for each in script.commands)
            and (len(steps) == 1 or not re.search(r"[;\n]|\|\|", self._line.text))
            and all(place.real.is_dir() for place in site.places(targets))
        )
        for target in targets:
            site = site.entering(target, surely=surely and len(targets) == 1)
        return site


def _substituted(word: Word, site: Site) -> list[Word]:
    """The names that `$(git ls-files)` and its like stand for. Any other word stays."""
    found = word.dynamic and not word.quoted and _LISTING.fullmatch(word.text)
    if not found or site.lost or len(site.folders) > 1:
        return [word]
    (folder,) = site.folders
    names = _listed_by(Reach(CommandLine(found[1], site.workspace, folder))._steps)
    if len(names) >= MAX_NAMES or not site.knows(names):
        return [word]
    return [Word(piece) for name in names for piece in os.path.relpath(name, folder).split()]


def _filled(name: str, found: list[str]) -> list[str]:
    if FOUND not in name:
        return [name]
    name = name.removesuffix(UNKNOWN) if name.count("$") == 1 else name
    return [name.replace(FOUND, each) for each in found[:MAX_FILES]] + [UNKNOWN] * (len(found) > MAX_FILES)


def _listed_by(steps: list[_Step]) -> list[str]:
    """The names that may come down the pipe from these commands."""
    for step in reversed(steps):
        program, arguments = step.command.program, step.arguments
        if program == "find" and not set(FIND_ACTIONS) & set(arguments):
            return found_by_find(arguments, step.site)
        if step.git:
            places = listed_by(step.git)
        elif program == "rg" and "--files" in arguments:
            places = searched(program, arguments, step.site)
        elif program in operands.SEARCHERS and has_option(arguments, "l", "files-with-matches"):
            places = _read_by(step)
        elif (
            program in _PASS_NAMES_ON
            and not operands.names_read(program, arguments)
            and not has_option(arguments, "oR" + "r" * (program != "sort"))
        ):
            continue
        else:
            break
        files = (place for place in islice(places, MAX_FILES + 1) if not (place and place.real.is_dir()))
        return [str(place.written) if place else UNKNOWN for place in files]
    return [UNKNOWN]


def _marked(places: Touched, doubtful: bool) -> Touched:
    return (place and replace(place, doubtful=True) for place in places) if doubtful else places


def _read_by(step: _Step) -> Touched:
    program, arguments, site = step.command.program, step.arguments, step.site
    yield from site.touched(site.expanded(step.command.reads))
    if step.git:
        yield from shown_by(step.git)
        return
    if program in NO_FILES | LOOK_UP | _NAMES_ONLY or (program == "rg" and "--files" in arguments):
        return
    if program in ("ag", "ack"):  # searches whose filters are not known here
        yield None
    names = operands.names_read(program, arguments)
    if program not in _READ_OPERANDS:
        yield from (place for place in site.places(names) if os.path.lexists(place.written))
        return
    if program in _READ_TREES:
        found = operands.split(program, arguments)
        for folder in found.given("C", "directory"):
            site = site.entering(folder, surely=True)
        names = operands.trees_read(program, arguments)
        yield from trees(site, names, found.given("exclude", "x"))
    else:
        yield from site.touched(names)
    if program in operands.SEARCHERS:
        yield from searched(program, arguments, site)
    for word in step.command.words[1:]:  # in zsh, and in bash with `globstar`
        if word.glob and "**/" in word.text:
            folder, _, pattern = word.text.partition("**/")
            yield from _marked(searched("rg", ["-u", "-g", f"**/{pattern}", "", folder or "."], site), True)


def _written_by(step: _Step) -> Touched:
    program, arguments, site = step.command.program, step.arguments, step.site
    yield from site.touched([name for name in site.expanded(step.command.writes) if name not in _STREAMS])
    if step.git:
        yield from changed_by(step.git)
        site = step.git.site
    if program == "find" and "-delete" in arguments:
        yield from site.touched(found_by_find(arguments, site))
    changes = operands.changes(program, arguments)
    yield from site.touched([name for name in changes.files if name not in _STREAMS])
    yield from trees(site, changes.trees)
    if changes.target and changes.target not in _STREAMS:
        yield from _copies(site, changes.sources, changes.target)


def _copies(site: Site, sources: list[str], name: str) -> Touched:
    if not site.knows([name]):
        yield None
    for target in site.places([name]):
        into_folder = bool(sources) and os.path.isdir(target.real)  # noqa: PTH112
        if not into_folder:
            yield target
        elif not site.knows(sources):
            yield None
        for source in sources:
            # `Path` would drop the last part of `src/.`, which names no new folder.
            copy = target.written / (source.rstrip("/").rpartition("/")[2] if into_folder else "")
            yield locate(str(copy), site.workspace)
            for original in site.places([source]):
                for file in files_under(original):
                    inner = copy / file.real.relative_to(original.real) if file else None
                    yield Place(inner, inner, site.workspace) if inner else None


def _patched_by(step: _Step, *, unwritten: bool) -> Touched:
    """A patch on disk can be read only where the line writes no file, which might be that patch."""
    command, site = step.command, step.git.site if step.git else step.site
    if command.program in ("apply_patch", "applypatch"):
        given = [word for word in (*command.words[1:], command.stdin) if word]
        yield from site.touched([name for word in given for name in patch_paths(word.text)] or [UNKNOWN])
        return
    if step.git and step.git.subcommand == "apply":
        found, targets = step.git.found, []
        files = [each for each in found.operands if each != "-"]
    elif command.program == "patch":
        found = operands.split("patch", step.arguments)
        targets, files = (
            found.operands[:1] + found.given("o", "output"),
            found.operands[1:] + found.given("i", "input"),
        )
    else:
        return
    if _DRY_RUN.intersection(found.unknown) and "--apply" not in found.unknown:
        return
    patches = [*site.touched(files), *step.site.touched(step.site.expanded(command.reads))]
    texts = [_patch_text(patch.real) if patch and unwritten else None for patch in patches]
    texts += [None if command.stdin.dynamic else command.stdin.text] if command.stdin else []
    for folder in found.given("d", "directory"):
        site = site.entering(folder, surely=True)
    if step.git:  # its paths may be from the top
        site = replace(site, folders=(*step.git.tops, *site.folders))
    strip = found.given("p", "strip")
    for text in [] if targets and command.program == "patch" and found.operands else texts or [None]:
        targets += (
            _patch_targets(text, strip[-1] if strip else "1" if step.git else "") if text else [UNKNOWN]
        )
    yield from site.touched(targets)


def _patch_text(file: Path) -> str | None:
    try:
        if file.is_file() and file.stat().st_size <= MAX_PATCH_BYTES:
            return file.read_bytes().decode(errors="replace")
    except OSError:
        pass
    return None


def _patch_targets(text: str, strip: str) -> Iterator[str]:
    """Without `-p`, `patch` takes a path whole or by its last name."""
    names = [name for groups in _IN_PATCH.findall(text) for name in groups if name and name != "/dev/null"]
    for name in names or [UNKNOWN]:
        parts = name.split("/")
        if "\\" in name:
            yield UNKNOWN
        yield from ["/".join(parts[int(strip) :]) or name] if strip.isdecimal() else [name, parts[-1]]
