"""What the shell makes of a command's words, and where they lead, as far as the line and the disk tell."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from hub.policy import globs
from hub.policy.checkouts import checkouts_of
from hub.policy.places import ANY_NAME, MAX_PATH_LENGTH, Place, locate
from hub.policy.shell import Command, Word

MAX_FOLDERS = 16
MAX_NAMES = 5_000
MAX_GLOB_DEPTH = 3

UNKNOWN = "\0"
"""Ends a name of which a part is only known when the command runs."""

Touched = Iterator[Place | None]
"""Files that a command reads or changes. None stands for those that cannot be told."""

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_TOP = re.compile(r"^(?:\$\(|`)git rev-parse --show-toplevel[)`]")
_NEW_FILE = re.compile(r"^\$\(mktemp(?: -d)?(?: /tmp/[\w.-]+)?\)")


@dataclass(frozen=True, slots=True)
class Site:
    """Where a command runs: in one of `folders`, or if it is `lost`, maybe in another."""

    workspace: Path
    folders: tuple[Path, ...]
    variables: Mapping[str, list[Word]] = field(default_factory=dict)
    lost: bool = False

    def entering(self, name: str, *, surely: bool) -> "Site":
        """Unless `surely`, the `cd` may not have happened."""
        if UNKNOWN in name or len(self.folders) > MAX_FOLDERS:
            return replace(self, lost=True)
        places = [locate(name, self.workspace, folder) for folder in self.folders]
        folders = [
            *(() if surely else self.folders),
            *(p for each in places for p in (each.written, each.real)),
        ]
        return replace(self, folders=tuple(dict.fromkeys(folders)))

    def places(self, names: Iterable[str]) -> Iterator[Place]:
        for name in dict.fromkeys(names):
            places = [locate(name, self.workspace, folder) for folder in self.folders]
            yield from [place for place in places if os.path.lexists(place.real)] or places[-1:]

    def knows(self, names: Iterable[str]) -> bool:
        return not any(UNKNOWN in name or (self.lost and not name.startswith(("/", "~"))) for name in names)

    def touched(self, names: list[str]) -> Touched:
        yield from self.places(names)
        if not self.knows(names):
            yield None

    def expanded(self, words: Iterable[Word]) -> list[str]:
        """With globs expanded, since a file's name can be an option or a link."""
        names: list[str] = []
        for word in words:
            spellings = self._spellings(word, depth=0) if len(names) < MAX_NAMES else iter([word])
            for each in islice(spellings, MAX_NAMES):
                if each.glob and not each.dynamic and can_expand(each) and len(names) < MAX_NAMES:
                    names += self._matching(each.text) or [each.text]
                else:
                    names.append(each.text + UNKNOWN * (each.dynamic or each.glob))
            names += [UNKNOWN for _ in islice(spellings, 1)]
        return names

    def _matching(self, text: str) -> list[str]:
        pattern = os.path.expanduser(text).replace("[^", "[!")  # noqa: PTH111
        pattern = re.sub(r"\[!?\[:\w+:\]\]", "?", pattern)
        found: list[str] = []
        for folder in self.folders:
            found += sorted(islice(glob.iglob(pattern, root_dir=folder), MAX_NAMES))  # noqa: PTH207
        # An older shell's `.*` matches `..` too.
        found += [".."] * any(part[:1] == "." and globs.matches(part, "..") for part in text.split("/"))
        return found + [UNKNOWN] * (len(found) >= MAX_NAMES)

    def _spellings(self, word: Word, depth: int) -> Iterator[Word]:
        """What a word becomes through braces, `$HOME`, `$PWD` and the variables that the line sets."""
        if not word.dynamic or depth > MAX_GLOB_DEPTH or len(word.text) > MAX_PATH_LENGTH:
            yield word
            return
        text = os.devnull if word.text.startswith(("<(", ">(")) else word.text
        text = re.sub(r"^\$(HOME\b|\{HOME\})", "~", text)
        text = re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", text)
        text = _TOP.sub(lambda _: str(checkouts_of(self.workspace).top), text)
        text = _NEW_FILE.sub(f"/tmp/{ANY_NAME}", text)
        if (found := _VARIABLE.search(text)) and (found[1] or found[2]) in self.variables:
            values = self.variables[found[1] or found[2]]
        elif found := re.search(r"(?<!\$)\{([^{},]*+,[^{}]*+)\}", text):
            values = [Word(each) for each in found[1].split(",")]
        else:
            yield replace(word, text=text, dynamic=bool(re.search(r"[$`{]|^~[+-]|^=", text)))
            return
        for value in values:
            for piece in [value.text] if word.quoted or value.dynamic else value.text.split() or [""]:
                spelled = text[: found.start()] + piece + text[found.end() :]
                is_glob = word.glob or value.glob or (not word.quoted and "*" in piece)
                yield from self._spellings(Word(spelled, True, is_glob, word.quoted), depth + 1)


def variables_of(commands: list[Command]) -> dict[str, list[Word]]:
    """Every value that the line gives each variable, by `=` or by `for`."""
    found = {"TMPDIR": [Word(os.environ.get("TMPDIR") or "/tmp")]}
    for command in commands:
        declared = command.words[1:] if command.program in ("export", "local", "declare", "readonly") else []
        for word in (*command.assignments, *declared):
            name, _, value = word.text.partition("=")
            value = value if value and name.isidentifier() else "$?"  # an array, or `+=`
            found.setdefault(re.sub(r"\W.*", "", name), []).append(replace(word, text=value))
        if command.program == "for" and len(command.words) > 3:
            found.setdefault(command.words[1].text, []).extend(command.words[3:])
        elif command.program == "read":
            for word in command.words[1:]:
                found.setdefault(word.text, []).append(Word("$?"))
    return found


def can_expand(word: Word) -> bool:
    """A deep glob could take minutes to walk."""
    depth = sum(any(char in part for char in "*?[") for part in word.text.split("/"))
    return depth <= MAX_GLOB_DEPTH and len(word.text) < MAX_PATH_LENGTH and "\0" not in word.text
