"""What the policy asks about one command line: which patterns cover or catch it, and which files it names."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import islice, product
from pathlib import Path

from adapters.system import WINDOWS
from adapters.tool_calls import patch_paths
from hub.policy import globs, operands
from hub.policy.checkouts import checkouts_of
from hub.policy.places import MAX_PATH_LENGTH, Place, locate
from hub.policy.read_only import NO_FILES, READERS, cannot_write, has_option
from hub.policy.shell import Command, Word, read_script
from hub.policy.wrappers import unwrapped

MAX_FOLDERS = 16
MAX_FILES = 5_000
MAX_GLOB_DEPTH = 3

_NAMES_ONLY = {"ls", "stat", "du", "find", "tree", "test", "[", "cd", "realpath", "readlink"}
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_TOP = "\x01"  # stands for the top of a checkout; no plain line has it
_GIT_SETTINGS = ("-c", "--config-env", "--exec-path")


class CommandLine:
    def __init__(self, text: str, workspace: Path, start: Path) -> None:
        self.text = text.strip(" \t\n")
        self.workspace = workspace
        self.start = start
        self.script = read_script(text)
        self.everything = unwrapped(self.script)

    def is_covered_by(self, patterns: list[str], *, or_harmless: bool = False) -> bool:
        """Whether the patterns vouch for all of it: they spell it out, or match each of its plain parts."""
        if "*" in patterns:
            return True
        if not locate(".", self.workspace, self.start).inside:
            return False
        if self.text in map(globs.literal, patterns):
            return True
        checkouts = checkouts_of(self.workspace)
        rebased = [checkouts.rebased(checkouts.unlinked(each), checkouts.own, _TOP) for each in patterns]
        rebased = [each for each in rebased if _TOP in each]

        def from_top(text: str) -> str:
            return checkouts.rebased(text, checkouts.own, _TOP, only_own=True)

        def is_covered(command: Command) -> bool:
            return any(_covers(pattern, command) for pattern in patterns) or any(
                _covers(pattern, _respelled(command, from_top)) for pattern in rebased
            )

        if rebased and from_top(self.text) in map(globs.literal, rebased):
            return True
        commands = self.script.commands
        if not self.script.plain or any(command.reads or command.writes for command in commands):
            return False
        rest = [each for each in commands if not is_covered(each)]
        if or_harmless and len(rest) < len(commands):
            return all(self._cannot_write(each) and self._stays_inside(each) for each in rest)
        return bool(commands) and not rest

    def is_caught_by(self, pattern: str) -> bool:
        """Whether any command that it may start is one that the pattern means, in any checkout."""
        if _catches_line(pattern, self.text, self.everything.commands):
            return True
        checkouts = checkouts_of(self.workspace)
        unlinked = checkouts.unlinked(pattern)
        for (folder, to), (text, commands) in self._with_relative_paths.items():
            relative = checkouts.rebased(unlinked, folder, to)
            # Without its `./`, a folder's `*` would match every word.
            widened = not to and re.search(r"(?<![^\s'\"])\./[*?]", checkouts.rebased(unlinked, folder, "."))
            is_new = relative != pattern or text != self.text
            if is_new and not widened and _catches_line(relative, text, commands):
                return True
        return False

    @cached_property
    def _with_relative_paths(self) -> dict[tuple[Path, str], tuple[str, list[Command]]]:
        """The line with the project's full paths from the top or from its own folder, with `./` or bare."""
        checkouts = checkouts_of(self.workspace)
        lines = {}
        for folder, to in product({checkouts.own, self.workspace, self.start}, (".", "")):
            respell = partial(checkouts.rebased, folder=folder, to=to)
            lines[folder, to] = respell(self.text), [_respelled(c, respell) for c in self.everything.commands]
        return lines

    @property
    def cannot_write(self) -> bool:
        return self.script.plain and all(map(self._cannot_write, self.script.commands))

    @property
    def reads_files(self) -> bool:
        return any(command.program in READERS for command in self.script.commands)

    @property
    def stays_inside(self) -> bool:
        return locate(".", self.workspace, self.start).inside and all(
            map(self._stays_inside, self.script.commands)
        )

    def files_read(self) -> Iterator[Place]:
        """As far as the line itself tells."""
        for command in self.everything.commands:
            yield from self._places(self._expanded(command.reads))
            if command.program in NO_FILES or command.program in _NAMES_ONLY:
                continue
            arguments = self._expanded(command.words[1:])
            places = list(self._places(operands.names_read(command.program, arguments)))
            surely_files = command.program in READERS - {"git"}
            yield from (each for each in places if surely_files or os.path.lexists(each.written))
            if command.program == "rg" or (
                command.program in operands.SEARCHERS and has_option(arguments, "rR", "recursive")
            ):
                roots = [each for each in places if os.path.lexists(each.real)]
                for root in roots or self._places(["."]):
                    yield from self._searched(command.program, arguments, root.real)

    def files_written(self) -> Iterator[Place]:
        """As far as the line itself tells."""
        for command in self.everything.commands:
            changes = operands.changes(command.program, self._expanded(command.words[1:]))
            names = [*self._expanded(command.writes), *changes.files]
            if command.program in ("apply_patch", "applypatch"):
                for word in filter(None, (*command.words[1:], command.stdin)):
                    names += patch_paths(word.text)
            yield from self._places([name for name in names if name not in _STREAMS])
            for tree in self._places(changes.trees):
                yield tree
                if not tree.written.is_symlink():
                    yield from (Place(path, path, self.workspace) for path in _files_under(tree.real))
            if changes.target and changes.target not in _STREAMS:
                yield from self._copies(changes.sources, changes.target)

    def _copies(self, sources: list[str], name: str) -> Iterator[Place]:
        for target in self._places([name]):
            into_folder = bool(sources) and os.path.isdir(target.real)  # noqa: PTH112
            if not into_folder:
                yield target
            for source in sources:
                # `Path` would drop the last part of `src/.`, which names no new folder.
                copy = target.written / (source.rstrip("/").rpartition("/")[2] if into_folder else "")
                yield locate(str(copy), self.workspace)
                for original in self._places([source]):
                    for path in _files_under(original.real):
                        inner = copy / path.relative_to(original.real)
                        yield Place(inner, inner, self.workspace)

    def _searched(self, program: str, arguments: list[str], root: Path) -> Iterator[Place]:
        found = operands.split(program, arguments)
        # A glob makes `rg` look at hidden names too.
        hidden = program != "rg" or operands.searches_hidden(found) or "*" in found.given("g", "glob")
        skipped = [".git", *found.given("exclude-dir"), *([] if hidden else [".*"])]
        for path in _files_under(root, skipped):
            if operands.is_searched(program, found, path.name):
                yield Place(path, path, self.workspace)

    def _cannot_write(self, command: Command) -> bool:
        if command.writes or command.assignments or not command.words or len(self._folders) > MAX_FOLDERS:
            return False
        # In a plain line, what `echo` is given can only be text.
        given = (*command.words[: 1 if command.program == "echo" else None], *command.reads)
        if any(word.dynamic or (word.glob and not _can_expand(word)) for word in given) or given[0].glob:
            return False
        words = self._expanded(command.words)
        if words[0] == "cd":
            return len(words) == 2 and not words[1].startswith("-")
        if words[0] == "git" and any(map(self._may_be_bare_repository, self._folders)):
            return False
        if words[:2] == ["git", "-C"] and {place.real for place in self._places(words[2:3])} == {self.start}:
            del words[1:3]
        return len(words) < MAX_FILES and cannot_write(words)

    def _may_be_bare_repository(self, folder: Path) -> bool:
        """A clone can hold one, and git would obey its settings."""
        folders = (each for each in (folder, *folder.parents) if each.is_relative_to(self.workspace))
        return any(os.path.lexists(each / "HEAD") and os.path.lexists(each / "refs") for each in folders)

    def _stays_inside(self, command: Command) -> bool:
        arguments = [] if command.program in NO_FILES else self._expanded(command.words[1:])
        names = operands.names_read(command.program, arguments) + self._expanded(command.reads)
        if command.program in ("git", "find"):
            names = [name for name in names if not _is_route(name)]
        if command.program == "cd":  # the shell drops `link/..` before it follows links
            names += [os.path.normpath(name) for name in names]
        return all(place.inside and not place.is_aahubs for place in self._places(names))

    @cached_property
    def _folders(self) -> list[Path]:
        """Every folder that a command may run in, since a `cd` may or may not have happened."""
        folders = [self.start]
        for command in self.everything.commands:
            if command.program in ("cd", "pushd") and len(folders) <= MAX_FOLDERS:
                targets = self._expanded(command.words[1:], folders)[-1:] or ["~"]
                places = [locate(targets[0], self.workspace, folder) for folder in folders]
                folders = list(dict.fromkeys([*folders, *(place.written for place in places)]))
                folders += [place.real for place in places if place.real not in folders]
        return folders

    def _places(self, names: list[str]) -> Iterator[Place]:
        for name in dict.fromkeys(names):
            places = [locate(name, self.workspace, folder) for folder in self._folders]
            yield from [place for place in places if os.path.lexists(place.real)] or places[-1:]

    def _expanded(self, words: list[Word], folders: list[Path] | None = None) -> list[str]:
        """With globs expanded, since a file's name can be an option or a link."""
        expanded: list[str] = []
        for word, text in ((each, text) for each in words for text in _spellings(each)):
            found: list[str] = []
            if word.glob and _can_expand(word) and len(expanded) < MAX_FILES:
                pattern = os.path.expanduser(text).replace("[^", "[!")  # noqa: PTH111
                pattern = re.sub(r"\[!?\[:\w+:\]\]", "?", pattern)
                for folder in folders or self._folders:
                    found += sorted(islice(glob.iglob(pattern, root_dir=folder), MAX_FILES))  # noqa: PTH207
                # An older shell's `.*` matches `..` too.
                found += [".."] * any(
                    part[:1] == "." and globs.matches(part, "..") for part in text.split("/")
                )
            expanded += found or [text]
        return expanded


def _files_under(root: Path, skipped: Sequence[str] = (".git",)) -> Iterator[Path]:
    """The first MAX_FILES of them."""
    left = MAX_FILES
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [
            name for name in subfolders if not any(globs.matches(each, name) for each in skipped)
        ]
        yield from (Path(folder, name) for name in files[:left])
        left -= len(files) or 1
        if left <= 0:
            return


def _spellings(word: Word) -> list[str]:
    """What a word becomes, where that can be told: `$HOME`, `$PWD` and one pair of braces."""
    if not word.dynamic:
        return [word.text]
    text = re.sub(r"^\$(HOME\b|\{HOME\})", "~", word.text)
    text = re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", text)
    if len(text) < MAX_PATH_LENGTH and (braces := re.search(r"(?<!\$)\{([^{},]*+,[^{}]*+)\}", text)):
        return [text[: braces.start()] + each + text[braces.end() :] for each in braces[1].split(",")]
    return [text]


def _is_route(name: str) -> bool:
    """Such as `/api/users` in a search: no folder of this machine starts like that."""
    top = re.match(r"/[\w-]+(?=/|\Z)", name)
    return bool(top and not WINDOWS and ".." not in name and not os.path.lexists(top[0]))


def _can_expand(word: Word) -> bool:
    """A deep glob could take minutes to walk."""
    depth = sum(any(char in part for char in "*?[") for part in word.text.split("/"))
    return depth <= MAX_GLOB_DEPTH and len(word.text) < MAX_PATH_LENGTH and "\0" not in word.text


def _squeezed(text: str) -> str:
    return re.sub(r" ?([|;&<>]) ?", r"\1", text)


def _matches_command(pattern: str, text: str) -> bool:
    return globs.matches(pattern, text) or (pattern.endswith(" *") and globs.matches(pattern[:-2], text))


def _covers(pattern: str, command: Command) -> bool:
    if not command.words or command.words[0].glob or ".." in command.words[0].text:
        return False
    if any(word.dynamic for word in command.words):
        return False
    wanted = _pattern_words(pattern)
    words = [word.text for word in (*command.assignments, *command.words)]
    # Variables and git's settings can make a program run another, so a pattern has to name them.
    named = {word.partition("=")[0] for word in wanted if "=" in word}
    if any(word.text.partition("=")[0] not in named for word in command.assignments):
        return False
    if command.program == "git":
        options = [
            each.partition("=")[0] for each in operands.git_options(words[len(command.assignments) + 1 :])
        ]
        if any(option in options and option not in wanted for option in _GIT_SETTINGS):
            return False
    # In `CI=* make`, the star must not reach into the command.
    start = len(command.assignments)
    return all(map(globs.matches, wanted[:start], words[:start])) and _matches_command(
        _joined(wanted[start:]), _joined(words[start:])
    )


def _joined(words: list[str]) -> str:
    """A space inside a word must not pass for one between words."""
    return " ".join(word.replace(" ", "\0") for word in words)


@lru_cache(maxsize=4096)
def _pattern_words(pattern: str) -> list[str]:
    try:
        return shlex.split(pattern) or [pattern]
    except ValueError:
        return pattern.split()


def _respelled(command: Command, respell: Callable[[str], str]) -> Command:
    return replace(command, words=[replace(word, text=respell(word.text)) for word in command.words])


def _catches_line(pattern: str, text: str, commands: list[Command]) -> bool:
    line = " ".join(text.split())
    if globs.matches(pattern, line):
        return True
    if re.search(r"[|;&<>]", pattern):
        return globs.matches(f"*{_squeezed(pattern)}*", _squeezed(line))
    return any(_catches(pattern, command) for command in commands if command.words)


def _catches(pattern: str, command: Command) -> bool:
    """`git push -f` also catches `/usr/bin/git -C app push origin -uf`."""
    program, *wanted = _pattern_words(pattern)
    arguments = command.words[1:]
    texts = [word.text for word in arguments]
    if any(
        _matches_command(pattern, " ".join([name, *texts]))
        for name in (command.program, command.words[0].text)
    ):
        return True
    name = program.rpartition("/")[2].lower().removesuffix(".exe")
    if not globs.matches(name, command.program) or (name == "*" and program != "*"):
        return False
    options = [word for word in wanted if word.startswith("-")]
    operands = [word for word in wanted if not word.startswith("-") and word != "*"]
    return all(_has_wanted_option(option, texts) for option in options) and _starts_with(operands, arguments)


def _has_wanted_option(option: str, arguments: list[str]) -> bool:
    if any(globs.matches(option, each) or globs.matches(f"{option}=*", each) for each in arguments):
        return True
    letters = option[1:].rstrip("*")
    given = "".join(each for each in arguments if re.fullmatch(r"-[A-Za-z]{1,5}", each))
    return letters.isalpha() and len(letters) <= 4 and set(letters) <= set(given)


def _starts_with(operands: list[str], arguments: list[Word]) -> bool:
    """A word after an option may be its value, and is passed over. A variable may hold anything."""
    position = 0
    after_option = False
    for word in arguments:
        if position == len(operands):
            break
        if word.text.startswith("-"):
            after_option = not word.text.startswith("--no-") and "=" not in word.text
            continue
        if globs.matches(operands[position], word.text) or (word.dynamic and not after_option):
            position += 1
        elif not after_option:
            return False
        after_option = False
    return position == len(operands)
