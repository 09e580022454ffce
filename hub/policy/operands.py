"""Which of a command's arguments name files that it reads or changes, as far as the line itself tells."""

import re
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from hub.policy.expansion import UNKNOWN
from hub.policy.read_only import has_option

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg"})

# The short options, then the long ones, that take a value. Only those of `_NAME_A_FILE` are read.
_TAKE_VALUES = {
    **dict.fromkeys(
        SEARCHERS,
        (
            "efABCmdD",
            "regexp file include exclude exclude-dir exclude-from directories devices binary-files label"
            " context after-context before-context group-separator max-count",
        ),
    ),
    "rg": (
        "efABCmgtTMrjdE",
        "regexp file glob iglob type type-not max-count max-depth context color sort replace max-columns"
        " max-filesize after-context before-context threads colors sortr encoding engine type-add type-clear"
        " ignore-file pre-glob path-separator context-separator field-context-separator field-match-separator"
        " dfa-size-limit regex-size-limit hyperlink-format",
    ),
    **dict.fromkeys(("head", "tail"), ("nc", "lines bytes")),
    "awk": ("Fvfi", ""),
    "env": ("C", "chdir"),
    "diff": ("xUI", "exclude"),
    "rsync": ("e", "exclude"),
    "tar": ("fCT", "file directory files-from exclude"),
    "patch": ("pdio", "strip directory input output"),
    "git apply": ("p", "directory exclude include"),
    "git grep": ("efABCm", "max-depth context max-count"),
    "git diff": ("SGI", ""),
    **dict.fromkeys(("git log", "git show", "git blame"), ("nSGL", "grep author since until")),
    **dict.fromkeys(("git commit", "git stash", "git tag"), ("m", "message")),
    **dict.fromkeys(("git merge", "git rebase", "git cherry-pick", "git revert"), ("mX", "message onto")),
    "git checkout": ("bB", "orphan"),
    "git switch": ("cC", "create force-create orphan"),
    "git restore": ("s", "source"),
    "git clean": ("e", "exclude"),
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
_NAME_A_FILE = ("f", "file", "exclude-from", "ignore-file")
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
    rest = iter(_dashed(arguments) if program == "tar" else arguments)
    for argument in rest:
        name, equals, value = argument[2:].partition("=")
        if program in ("grep", "egrep", "fgrep") and name != "binary":  # it takes a name that is cut short
            name = min((each for each in long.split() if each.startswith(name)), key=len, default=name)
        if argument == "--":
            found.operands += rest
        elif argument == "-" or not argument.startswith("-"):
            found.operands.append(argument)
        elif argument.startswith("--") and name in long.split():
            found.values.append((name, value if equals else next(rest, "")))
        elif short and (option := re.fullmatch(rf"-[A-Za-z]*?([{short}])(.*)", argument, re.DOTALL)):
            found.values.append((option[1], option[2] or next(rest, "")))
            found.unknown += [argument[: option.start(1)]] * (option.start(1) > 1)
        else:
            found.unknown.append(argument)
    return found


def names_read(program: str, arguments: list[str]) -> list[str]:
    """The arguments that may name a file, options' values included."""
    found = split(program, arguments)
    names = found.operands
    if program in (*SEARCHERS, "sed", "awk", "jq", "git grep"):
        names = [*searched_names(program, arguments), *found.given(*_NAME_A_FILE)]
    elif program == "git":
        if split_git(arguments)[1] == "check-ignore":
            return []
        names = [*names, *(name.partition(":")[2] for name in names)]  # as in `git show HEAD:.env`
    elif program in ("dd", "curl"):  # as in `if=.env` and `-F file=@.env`
        names = [re.sub(r"^(\w+=)?@?", "", name) for name in names]
    for option in found.unknown if program != "find" else []:
        names.append(option.partition("=" if option.startswith("--") else "f")[2])
    return [name for name in names if name]


def searched_names(program: str, arguments: list[str]) -> list[str]:
    """The operands, less the pattern or script that may be the first."""
    found = split(program, arguments)
    given = found.given(*_GIVE_THE_PATTERN) or has_option(found.unknown, "", "regexp expression")
    return found.operands if given or "--files" in found.unknown else found.operands[1:]


def trees_read(program: str, arguments: list[str]) -> list[str]:
    """What a program that copies, packs or compares takes in, with all that is in it."""
    found = split(program, arguments)
    if program == "tar":
        return [UNKNOWN] if found.given("T", "files-from") else found.operands
    if program == "zip":
        before_exclusions = takewhile(lambda each: each != "-x", arguments)
        return [each for each in before_exclusions if each in found.operands][1:]
    has_no_target = program == "diff" or found.given("t", "target-directory")
    return found.operands if has_no_target else found.operands[:-1]


def changes(program: str, arguments: list[str]) -> Changes:
    found = split(program, arguments)
    operands = found.operands
    if program in _CHANGES_OPERANDS:
        return Changes(files=operands)
    if program == "rm":
        return Changes(trees=operands)
    if program in _COPIERS and operands:
        *sources, target = operands + found.given("t", "target-directory")
        if program == "rsync":  # to it, `src/` is what is in the folder
            sources = [f"{each}." if each.endswith("/") else each for each in sources]
        mirrors = program == "rsync" and any(each.startswith("--del") for each in arguments)
        return Changes(
            trees=sources if program == "mv" else [target] * mirrors, sources=sources, target=target
        )
    if program in ("sed", "perl") and has_option(arguments, "i", "in-place"):
        operands = [each for each in operands if each]  # as in `sed -i ''`
        return Changes(files=operands if found.values else operands[1:])
    if program == "dd":
        return Changes(files=[each[3:] for each in operands if each.startswith("of=")])
    if program in ("chmod", "chown", "chgrp"):
        names = operands if any(re.fullmatch("-[rwx]+", each) for each in arguments) else operands[1:]
        return Changes(trees=names) if has_option(arguments, "R", "recursive") else Changes(files=names)
    if program in ("gzip", "bzip2", "xz") and not has_option(arguments, "ckt", "stdout keep"):
        return Changes(trees=operands)
    if program == "awk" and "inplace" in found.given("i"):
        return Changes(files=searched_names(program, arguments))
    if program == "tar":
        unpacks = has_option([each for each in _dashed(arguments) if each[:1] == "-"], "x", "extract get")
        packs = has_option(_dashed(arguments), "cru", "create append update")
        return Changes(files=[UNKNOWN] if unpacks else found.given("f", "file") if packs else [])
    if program == "unzip" and not has_option(arguments, "ltpvZ"):
        return Changes(files=[UNKNOWN])
    if program == "git" and split_git(arguments)[1] == "mv":
        return changes("mv", split_git(arguments)[2])
    return Changes(files=_outputs(arguments, short=program != "git") if program in _TAKES_OUTPUT else [])


def split_git(arguments: list[str]) -> tuple[list[str], str, list[str]]:
    """Git's own options, the subcommand, and that one's arguments."""
    for index, (before, word) in enumerate(pairwise(["", *arguments])):
        if not word.startswith("-") and before not in _GIT_TAKES_VALUE:
            return arguments[:index], word, arguments[index + 1 :]
    return arguments, "", []


def _dashed(arguments: list[str]) -> list[str]:
    """`tar czf` is `tar -czf`."""
    return [f"-{each}" if each.isalpha() else each for each in arguments[:1]] + arguments[1:]


def _outputs(arguments: list[str], *, short: bool) -> list[str]:
    option = "--out(?:put)?(?:=|$)" + "|-o" * short
    found = ((re.match(option, word), word, following) for word, following in pairwise([*arguments, ""]))
    return [word[match.end() :] or following for match, word, following in found if match]
