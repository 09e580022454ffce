"""Which of a command's arguments name files that it reads or changes, as far as the line itself tells."""

import re
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from hub.policy import globs
from hub.policy.read_only import has_option

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg"})

# The short options, then the long ones, that take a value. Only those of `-f` and `--file` are read.
_TAKE_VALUES = {
    **dict.fromkeys(SEARCHERS, ("efABCm", "regexp file include exclude exclude-dir")),
    "rg": ("efABCmgtTM", "regexp file glob iglob type type-not max-count max-depth context"),
    "sed": ("ef", "expression file"),
    "perl": ("eE", ""),
    "cut": ("d", "delimiter"),
    **dict.fromkeys(("cp", "mv", "ln"), ("t", "target-directory")),
    "install": ("tmog", "target-directory"),
    "mkdir": ("m", ""),
    "touch": ("dtr", ""),
    "truncate": ("sr", ""),
}
_GIVE_THE_PATTERN = ("e", "f", "regexp", "file", "expression")
_COPIERS = {"cp", "mv", "ln", "install", "rsync"}
_CHANGES_OPERANDS = {"tee", "rmdir", "unlink", "touch", "mkdir", "truncate", "shred"}
_TAKES_OUTPUT = {"gen", "aahub", "sort", "curl", "git"}
_GIT_TAKES_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


@dataclass(slots=True)
class Arguments:
    """`values` are those of the known options, by name. `unknown` are the other options, whole."""

    operands: list[str] = field(default_factory=list)
    values: list[tuple[str, str]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def given(self, *names: str) -> list[str]:
        return [value for name, value in self.values if name in names]


@dataclass(slots=True)
class Changes:
    """`trees` change with all that is in them. `sources` land in the folder `target`, or else on it."""

    files: list[str] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    target: str | None = None


def split(program: str, arguments: list[str]) -> Arguments:
    short, long = _TAKE_VALUES.get(program, ("", ""))
    found = Arguments()
    rest = iter(arguments)
    for argument in rest:
        name, equals, value = argument[2:].partition("=")
        if argument == "--":
            found.operands += rest
        elif argument == "-" or not argument.startswith("-"):
            found.operands.append(argument)
        elif argument.startswith("--") and name in long.split():
            found.values.append((name, value if equals else next(rest, "")))
        elif short and (option := re.fullmatch(rf"-[A-Za-z]*?([{short}])(.*)", argument, re.DOTALL)):
            found.values.append((option[1], option[2] or next(rest, "")))
        else:
            found.unknown.append(argument)
    return found


def names_read(program: str, arguments: list[str]) -> list[str]:
    """The arguments that may name a file, options' values included."""
    found = split(program, arguments)
    names = found.operands
    if program in (*SEARCHERS, "sed"):
        has_pattern = found.given(*_GIVE_THE_PATTERN) or has_option(
            found.unknown, "", "regexp files expression"
        )
        names = [*(names if has_pattern else names[1:]), *found.given("f", "file")]
    elif program == "git":
        if arguments[len(git_options(arguments)) :][:1] == ["check-ignore"]:
            return []
        names = [*names, *(name.partition(":")[2] for name in names)]  # as in `git show HEAD:.env`
    elif program in ("dd", "curl"):  # as in `if=.env` and `-F file=@.env`
        names = [re.sub(r"^(\w+=)?@?", "", name) for name in names]
    for option in found.unknown if program != "find" else []:
        names.append(option.partition("=" if option.startswith("--") else "f")[2])
    return [name for name in names if name]


def is_searched(program: str, found: Arguments, name: str) -> bool:
    """Whether a search of a folder opens a file of this name. In doubt it does."""
    filters = [
        (option == "exclude" or (option != "include" and value[:1] == "!"), value.removeprefix("!"))
        for option, value in found.values
        if option in ("include", "exclude", "g", "glob", "iglob")
    ]
    if has_option(found.unknown, "", "include"):
        return True
    for excludes, pattern in reversed(filters):
        if excludes and globs.matches(pattern, name):
            return False
        if not excludes and (re.search(r"[/{\[\\]", pattern) or globs.matches(pattern.lower(), name.lower())):
            return True
    if program == "rg" and name.startswith(".") and not searches_hidden(found):
        return False
    return not filters or filters[0][0]


def searches_hidden(found: Arguments) -> bool:
    return has_option(found.unknown, "u.", "hidden unrestricted")


def changes(program: str, arguments: list[str]) -> Changes:
    found = split(program, arguments)
    operands = found.operands
    if program in _CHANGES_OPERANDS:
        return Changes(files=operands)
    if program == "rm":
        return Changes(trees=operands)
    if program in _COPIERS and operands:
        *sources, target = operands + found.given("t", "target-directory")
        return Changes(trees=sources if program == "mv" else [], sources=sources, target=target)
    if program in ("sed", "perl") and has_option(arguments, "i", "in-place"):
        operands = [each for each in operands if each]  # as in `sed -i ''`
        return Changes(files=operands if found.values else operands[1:])
    if program == "dd":
        return Changes(files=[each[3:] for each in operands if each.startswith("of=")])
    if program == "find" and "-delete" in arguments:
        return Changes(files=list(takewhile(lambda each: each[:1] not in "-(!", arguments)))
    if program == "git":
        match arguments[len(git_options(arguments)) :]:
            case ["rm", *rest] if "--cached" not in rest:
                return changes("rm", rest)
            case ["mv", *rest]:
                return changes("mv", rest)
            case ["restore", *rest] if "--staged" not in rest or "--worktree" in rest:
                return changes("rm", rest)
            case ["checkout", *rest] if "--" in rest:
                return changes("rm", rest[rest.index("--") :])
    return Changes(files=_outputs(arguments, short=program != "git") if program in _TAKES_OUTPUT else [])


def git_options(arguments: list[str]) -> list[str]:
    """The words before the subcommand."""
    for index, (before, word) in enumerate(pairwise(["", *arguments])):
        if not word.startswith("-") and before not in _GIT_TAKES_VALUE:
            return arguments[:index]
    return arguments


def _outputs(arguments: list[str], *, short: bool) -> list[str]:
    option = "--out(?:put)?(?:=|$)" + "|-o" * short
    found = ((re.match(option, word), word, following) for word, following in pairwise([*arguments, ""]))
    return [word[match.end() :] or following for match, word, following in found if match]
