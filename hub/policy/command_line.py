"""One command line: which patterns cover or catch it, and whether it only reads."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain, product
from pathlib import Path

from adapters.host.system import WINDOWS
from hub.policy import globs, operands
from hub.policy.checkouts import checkouts_of
from hub.policy.expansion import MAX_NAMES, Site, can_expand
from hub.policy.openings import Openings
from hub.policy.places import locate
from hub.policy.read_only import LOOK_UP, NO_FILES, READERS, cannot_write
from hub.policy.searches import links_followed
from hub.policy.shell import Command, Word, read_script
from hub.policy.wrappers import unwrapped

_TOP = "\x01"  # stands for the top of a checkout; no plain line has it
_GIT_SETTINGS = ("-c", "--config-env", "--exec-path")


class CommandLine:
    def __init__(self, text: str, workspace: Path, start: Path, openings: Openings | None = None) -> None:
        self.text = text.strip(" \t\n")
        self.workspace = workspace
        self.start = start
        self._openings = openings or Openings()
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
        return any(command.program in READERS | LOOK_UP for command in self.script.commands)

    @property
    def stays_inside(self) -> bool:
        return locate(".", self.workspace, self.start).inside and all(
            map(self._stays_inside, self.script.commands)
        )

    @property
    def looks_outside(self) -> bool:
        """Whether a reading command or a `cd` of it leaves the workspace."""
        return any(self._cannot_write(each) and not self._stays_inside(each) for each in self.script.commands)

    def _cannot_write(self, command: Command) -> bool:
        if command.writes or command.assignments or not command.words or self._site.lost:
            return False
        # In a plain line, what `echo` is given can only be text.
        given = (*command.words[: 1 if command.program == "echo" else None], *command.reads)
        if any(word.dynamic or (word.glob and not can_expand(word)) for word in given) or given[0].glob:
            return False
        words = self._site.expanded(command.words)
        if words[0] == "cd":
            return len(words) == 2 and not words[1].startswith("-")
        if words[0] == "git" and any(map(self._may_be_bare_repository, self._site.folders)):
            return False
        if words[:2] == ["git", "-C"] and {place.real for place in self._site.places(words[2:3])} == {
            self.start
        }:
            del words[1:3]
        return len(words) < MAX_NAMES and cannot_write(words)

    def _may_be_bare_repository(self, folder: Path) -> bool:
        """A clone can hold one, and git would obey its settings."""
        folders = (each for each in (folder, *folder.parents) if each.is_relative_to(self.workspace))
        return any(os.path.lexists(each / "HEAD") and os.path.lexists(each / "refs") for each in folders)

    def _stays_inside(self, command: Command) -> bool:
        arguments = [] if command.program in NO_FILES | LOOK_UP else self._site.expanded(command.words[1:])
        names = operands.names_read(command.program, arguments) + self._site.expanded(command.reads)
        if command.program in ("git", "find"):
            names = [name for name in names if not _is_route(name)]
        if command.program == "cd":  # the shell drops `link/..` before it follows links
            names += [os.path.normpath(name) for name in names]
        openings = Openings() if command.program in ("cd", "git") else self._openings  # git looks above them
        return all(
            place and ((place.inside and not place.is_aahubs) or openings.may_read(place, self.text))
            for place in chain(
                self._site.places(names), links_followed(command.program, arguments, self._site)
            )
        )

    @cached_property
    def _site(self) -> Site:
        """With every folder that a command may run in, since a `cd` may or may not have happened."""
        site = Site(self.workspace, (self.start,))
        for command in self.everything.commands:
            if command.program in ("cd", "pushd"):
                site = site.entering(["~", *site.expanded(command.words[1:])][-1], surely=False)
        return site


def _is_route(name: str) -> bool:
    """Such as `/api/users` in a search: no folder of this machine starts like that."""
    top = re.match(r"/[\w-]+(?=/|\Z)", name)
    return bool(top and not WINDOWS and ".." not in name and not os.path.lexists(top[0]))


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
        given, _, _ = operands.split_git(words[len(command.assignments) + 1 :])
        options = [each.partition("=")[0] for each in given]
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
