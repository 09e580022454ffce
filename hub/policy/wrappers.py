"""Finds every command that a command line would start, through `sudo`, `xargs`, `bash -c` and the like."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from hub.policy.shell import MAX_DEPTH, Command, Script, Word, read_script

MAX_COMMANDS = 2_000
MAX_CHARACTERS = 3_000_000
MAX_WRAPPER_WORDS = 32

FOUND = "${_found}"
"""Stands for the names that `find` or `xargs` gives to the command that it starts."""

_SHELLS = {
    "sh",
    "bash",
    "zsh",
    "dash",
    "ksh",
    "ash",
    "fish",
    "csh",
    "tcsh",
    "su",
    "pwsh",
    "powershell",
    "cmd",
}
_RUN_TEXT = {"eval", "trap", "watch", "alias"}
# Each runs the command that follows its own options, and this many arguments of its own.
_WRAPPERS = {
    **dict.fromkeys(
        ("env", "sudo", "doas", "xargs", "nohup", "nice", "ionice", "time", "exec", "command"), 0
    ),
    **dict.fromkeys(("builtin", "setsid", "stdbuf", "busybox", "strace", "caffeinate", "unbuffer"), 0),
    **dict.fromkeys(("npx", "bunx", "uvx", "noglob", "parallel", "unshare", "xvfb-run"), 0),
    **dict.fromkeys(("timeout", "flock", "chroot", "taskset", "chrt"), 1),
}
_RUN_SUBCOMMANDS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "conda", "pipx"), "run"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bundle", "mise", "direnv"), "exec"),
}
_GIT_RUNS = {("submodule", "foreach"), ("bisect", "run")}
_XARGS_FLAGS = ("-0", "-r", "-t")
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_COMMAND_OPTION = re.compile(r"-(?=[a-z]*c)[a-z]{1,8}|--?command|/c", re.IGNORECASE)


def unwrapped(script: Script) -> Script:
    """The script's commands, and all that they may start. It can list too much, so it serves only to deny."""
    found = Script(plain=False, opaque=script.opaque)
    pending = [(command, 0) for command in reversed(script.commands)]
    budget = MAX_CHARACTERS
    while pending:
        command, depth = pending.pop()
        budget -= sum(len(word.text) + 30 for word in (*command.words, command.stdin) if word)
        if depth > MAX_DEPTH or len(found.commands) >= MAX_COMMANDS or budget < 0:
            found.opaque = True
            break
        found.commands.append(command)
        if not command.words:
            continue
        found.opaque |= _has_unknown_name(command.words[0])
        for inner in _started_by(command):
            if isinstance(inner, Word):
                nested = read_script(inner.text)
                found.opaque |= nested.opaque
                pending += [(each, depth + 1) for each in reversed(nested.commands)]
            elif inner is None:
                found.opaque = True
            else:
                pending.append((inner, depth + 1))
    return found


def _has_unknown_name(word: Word) -> bool:
    name = word.text.rpartition("/")[2]
    return (word.dynamic or word.glob) and not (name != word.text and re.fullmatch(r"[\w.+-]+", name))


def _started_by(command: Command) -> Iterator[Command | Word | None]:
    """Commands, words that are run as shell text, and None for what cannot be seen."""
    program, arguments = command.program, command.words[1:]
    if program in _SHELLS:
        yield from _shell_input(command)
    elif program in ("source", "."):
        yield from (None for word in arguments[:1] if word.text.startswith(("<(", "/dev/")))
    elif program in _RUN_TEXT:
        text = " ".join(word.text for word in _after_options(arguments))
        yield Word(text.partition("=")[2] if program == "alias" else text)
    elif program in ("find", "fd"):
        actions = FIND_ACTIONS if program == "find" else ("-x", "-X", "--exec", "--exec-batch")
        starts = [index + 1 for index, word in enumerate(arguments) if word.text in actions]
        for start, end in pairwise([*starts, len(arguments)]):
            words = list(takewhile(lambda word: word.text not in (";", "+"), arguments[start:end]))
            yield Command(_fed(words, "{}", or_last=program == "fd"))
    elif program == "git":
        yield from (Word(word.text.partition("=!")[2]) for word in arguments if "=!" in word.text)
        for index, (before, word) in enumerate(pairwise(arguments[:MAX_WRAPPER_WORDS]), 2):
            if (before.text, word.text) in _GIT_RUNS or (
                word.text in ("-x", "--exec") and Word("rebase") in arguments
            ):
                yield from _wrapped(command, arguments[index:], 0)
    elif program.startswith("python") and arguments and arguments[0].text == "-m":
        yield Command(arguments[1:])
    elif program in ("xargs", "parallel"):
        yield from _fed_by_xargs(command)
    elif program in _WRAPPERS:
        if program != "command" or not arguments or arguments[0].text not in ("-v", "-V"):
            yield from _wrapped(command, arguments, _WRAPPERS[program])
    elif arguments and arguments[0].text == _RUN_SUBCOMMANDS.get(program):
        yield from _wrapped(command, arguments[1:], int(program in ("mise", "direnv")))


def _fed_by_xargs(command: Command) -> Iterator[Command | Word | None]:
    options = " ".join(word.text for word in command.words[1:MAX_WRAPPER_WORDS])
    mark = re.match(r"(?:-\S+ (?:\d+ )?)*?(?:-[IJ] ?|--replace=)(\S+)", options)
    for inner in _wrapped(command, command.words[1:], 0):
        if isinstance(inner, Command):
            inner.words = _fed(inner.words, mark[1] if mark else "{}", or_last=True)
        yield inner


def _fed(words: list[Word], mark: str, *, or_last: bool) -> list[Word]:
    fed = words[:1] + [replace(word, text=word.text.replace(mark, FOUND)) for word in words[1:]]
    return [*words, Word(FOUND)] if words and fed == words and or_last else fed


def _after_options(words: list[Word]) -> list[Word]:
    start = next((i for i, word in enumerate(words) if not re.match(r"[-+\d]", word.text)), len(words))
    return words[start:]


def _shell_input(command: Command) -> Iterator[Word | None]:
    arguments = command.words[1:]
    for index, word in enumerate(arguments):
        if _COMMAND_OPTION.fullmatch(word.text):
            rest = _after_options(arguments[index + 1 :])
            if command.program in ("cmd", "pwsh", "powershell"):
                yield Word(" ".join(word.text for word in rest))
            elif rest:
                yield from rest
            else:  # as in `xargs sh -c`
                yield None
            return
    script = _after_options(arguments)
    if command.stdin:
        yield command.stdin
    elif not script or script[0].text.startswith(("<(", "/dev/")) or Word("-s") in arguments:
        yield from [] if Word("--version") in arguments else [None]


def _wrapped(wrapper: Command, arguments: list[Word], own_arguments: int) -> Iterator[Command | Word | None]:
    """A word after an option may be that option's value or the command, so both readings are given."""
    after_option = False
    for index, word in enumerate(arguments):
        if index > MAX_WRAPPER_WORDS:
            yield None
            return
        if word.text.startswith("-"):
            after_option = word.text != "--" and "=" not in word.text
            after_option &= not (wrapper.program == "xargs" and word.text in _XARGS_FLAGS)
            if wrapper.program == "env" and word.text.startswith(("-S", "--split-string=")):
                yield Word(word.text.removeprefix("-S").removeprefix("--split-string="))
            continue
        if not re.match(r"\w+=", word.text):
            yield Command(arguments[index:], reads=wrapper.reads, stdin=wrapper.stdin)
            if " " in word.text:
                yield word
            if not after_option and (own_arguments := own_arguments - 1) < 0:
                return
        after_option = False
