"""What the policy asks about one command line: which patterns cover or catch it, and which files it names."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from pathlib import Path

from hub.policy import globs
from hub.policy.places import MAX_PATH_LENGTH, Place, locate
from hub.policy.read_only import NO_FILES, READERS, cannot_write, has_option
from hub.policy.shell import Command, Word, read_script
from hub.policy.wrappers import unwrapped

MAX_FOLDERS = 16
MAX_FILES = 5_000
MAX_GLOB_DEPTH = 3

_SEARCHERS = {"grep", "egrep", "fgrep", "rg"}
_NAMES_ONLY = {"ls", "stat", "du", "find", "tree", "test", "[", "cd", "realpath", "readlink"}
_CHANGES_OPERANDS = {"tee", "rm", "rmdir", "unlink", "touch", "mkdir", "mv", "truncate", "shred"}
_CHANGES_LAST = {"cp", "ln", "install", "rsync"}
_TAKES_OUTPUT = {"gen", "aahub", "sort", "curl", "git"}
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
        if any(pattern == "*" or globs.literal(pattern) == self.text for pattern in patterns):
            return True
        commands = self.script.commands
        if not self.script.plain or any(command.reads or command.writes for command in commands):
            return False
        if not locate(".", self.workspace, self.start).inside:
            return False
        rest = [each for each in commands if not any(_covers(pattern, each) for pattern in patterns)]
        if or_harmless and len(rest) < len(commands):
            return all(self._cannot_write(each) and self._stays_inside(each) for each in rest)
        return bool(commands) and not rest

    def is_caught_by(self, pattern: str) -> bool:
        """Whether any command that it may start is one that the pattern means."""
        line = " ".join(self.text.split())
        if globs.matches(pattern, line):
            return True
        if re.search(r"[|;&<>]", pattern):
            return globs.matches(f"*{_squeezed(pattern)}*", _squeezed(line))
        return any(_catches(pattern, command) for command in self.everything.commands if command.words)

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
            names = _file_names(command.program, arguments)
            if command.program == "git":  # as in `git show HEAD:.env`
                names += [name.partition(":")[2] for name in names if ":" in name]
            surely_files = command.program in READERS - {"git"}
            yield from (each for each in self._places(names) if surely_files or os.path.lexists(each.written))
            if command.program == "rg" or (
                command.program in _SEARCHERS and has_option(arguments, "rR", "recursive")
            ):
                hidden = command.program != "rg" or has_option(arguments, "u.", "hidden unrestricted")
                roots = [each for each in self._places(names) if os.path.lexists(each.real)]
                for root in roots or self._places(["."]):
                    yield from islice(self._files_under(root.real, hidden), MAX_FILES)

    def files_written(self) -> Iterator[Place]:
        """As far as the line itself tells."""
        for command in self.everything.commands:
            yield from self._places(self._expanded(command.writes))
            arguments = self._expanded(command.words[1:])
            operands = [argument for argument in arguments if not argument.startswith("-")]
            if command.program in _CHANGES_OPERANDS:
                yield from self._places(operands)
            elif command.program in _CHANGES_LAST:
                yield from self._places(operands[-1:])
            elif command.program in ("sed", "perl") and has_option(arguments, "i", "in-place"):
                yield from self._places(operands[1:])
            elif command.program in _TAKES_OUTPUT:
                yield from self._places(_outputs(arguments, short=command.program != "git"))

    def _cannot_write(self, command: Command) -> bool:
        if command.writes or command.assignments or not command.words or len(self._folders) > MAX_FOLDERS:
            return False
        given = (*command.words, *command.reads)
        if any(word.dynamic or (word.glob and not _can_expand(word)) for word in given) or given[0].glob:
            return False
        words = self._expanded(command.words)
        if words[0] == "cd":
            return len(words) == 2 and not words[1].startswith("-")
        if words[0] == "git" and any(map(self._may_be_bare_repository, self._folders)):
            return False
        return len(words) < MAX_FILES and cannot_write(words)

    def _may_be_bare_repository(self, folder: Path) -> bool:
        """A clone can hold one, and git would obey its settings."""
        folders = (each for each in (folder, *folder.parents) if each.is_relative_to(self.workspace))
        return any(os.path.lexists(each / "HEAD") and os.path.lexists(each / "refs") for each in folders)

    def _stays_inside(self, command: Command) -> bool:
        arguments = [] if command.program in NO_FILES else self._expanded(command.words[1:])
        names = _file_names(command.program, arguments) + self._expanded(command.reads)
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
        for word in words:
            text = re.sub(r"^\$(HOME\b|\{HOME\})", "~", word.text) if word.dynamic else word.text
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

    def _files_under(self, root: Path, hidden: bool) -> Iterator[Place]:
        for folder, subfolders, files in os.walk(root):
            subfolders[:] = [name for name in subfolders if name != ".git" and (hidden or name[0] != ".")]
            for path in (Path(folder, name) for name in files if hidden or name[0] != "."):
                yield Place(path, path, self.workspace)


def _file_names(program: str, arguments: list[str]) -> list[str]:
    """The arguments that may name a file, options' values included."""
    names = []
    pattern_follows = program in (*_SEARCHERS, "sed") and not has_option(arguments, "ef", "regexp file files")
    for argument in arguments:
        if argument.startswith("--"):
            names.append(argument.partition("=")[2])
        elif argument.startswith("-"):
            names.append(argument.partition("f")[2] if program != "find" else "")
        elif pattern_follows:
            pattern_follows = False
        else:
            names.append(argument)
    return [name for name in names if name]


def _outputs(arguments: list[str], *, short: bool) -> list[str]:
    option = "--out(?:put)?(?:=|$)" + "|-o" * short
    found = ((re.match(option, word), word, following) for word, following in pairwise([*arguments, ""]))
    return [word[match.end() :] or following for match, word, following in found if match]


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
        options = _git_options(command)
        if any(option in options and option not in wanted for option in _GIT_SETTINGS):
            return False
    # In `CI=* make`, the star must not reach into the command.
    start = len(command.assignments)
    return all(map(globs.matches, wanted[:start], words[:start])) and _matches_command(
        _joined(wanted[start:]), _joined(words[start:])
    )


def _git_options(command: Command) -> list[str]:
    """The options before the subcommand."""
    options: list[str] = []
    is_value = False
    for word in command.words[1:]:
        if not is_value and not word.text.startswith("-"):
            break
        options.append(word.text.partition("=")[0])
        is_value = not is_value and word.text in ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
    return options


def _joined(words: list[str]) -> str:
    """A space inside a word must not pass for one between words."""
    return " ".join(word.replace(" ", "\0") for word in words)


@lru_cache(maxsize=4096)
def _pattern_words(pattern: str) -> list[str]:
    try:
        return shlex.split(pattern) or [pattern]
    except ValueError:
        return pattern.split()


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
            after_option = True
            continue
        if globs.matches(operands[position], word.text) or (word.dynamic and not after_option):
            position += 1
        elif not after_option:
            return False
        after_option = False
    return position == len(operands)
