"""The commands that cannot write, and the options that would make them write or run something else."""

import re

READERS = frozenset(
    {"cat", "head", "tail", "wc", "ls", "stat", "du", "nl", "cut", "tac", "cmp", "comm", "diff", "od"}
    | {"grep", "egrep", "fgrep", "rg", "find", "sed", "sort", "uniq", "tree", "file", "git", "pwd"}
    | {"test", "[", "realpath", "readlink", "md5sum", "sha1sum", "sha256sum", "shasum", "jq"}
)
"""Programs whose work is to read files."""

NO_FILES = frozenset(
    {
        "echo",
        "printf",
        "true",
        "false",
        "tr",
        "basename",
        "dirname",
        "seq",
        "sleep",
        "uname",
        "whoami",
    }
)
"""Programs that open no file."""

LOOK_UP = frozenset({"which", "command"})
"""Programs that tell where another is, which is reading too."""

# Short options, then long ones, that write, run a program, or read files that the line does not name.
_UNSAFE = {
    "sort": ("oT", "output compress-program temporary-directory files0-from"),
    "rg": ("zL", "pre hostname-bin search-zip follow"),
    **dict.fromkeys(("wc", "du"), ("", "files0-from")),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "shasum"), ("c", "check")),
    "tree": ("oRl", ""),
    "file": ("CzZf", "compile uncompress files-from"),
    "diff": ("l", "paginate"),
    "printf": ("v", ""),
    "jq": ("fL", "from-file library-path run-tests"),
    "git": ("O", "output ext-diff textconv filters open-files-in-pager show-signature help"),
}
_UNSAFE_IN_FIND = ("-delete", "-exec", "-ok", "-fprint", "-fls", "-files0-from", "-follow", "-L")
GIT_READERS = {
    *("status", "diff", "log", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list"),
    *("cat-file", "merge-base", "shortlog", "show-ref", "check-ignore", "describe", "for-each-ref"),
}
_REF_FILTER = r"--(?:sort|format)=.*|--(?:no-)?(?:merged|contains)(?:=.*)?|--points-at=.*"
# These only list when each of their words is one of these.
_GIT_LISTERS = {
    "branch": re.compile(rf"-[arv]+|--(?:all|list|remotes|show-current|no-color)|{_REF_FILTER}"),
    "tag": re.compile(rf"-l|--list|-n\d*|{_REF_FILTER}"),
    "remote": re.compile("-v|--verbose"),
}
_MAKE_OPERANDS_PATTERNS = {"-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged"}
_CONFIG_OPTION = re.compile(r"--(?:get|get-all|all|global|local|system|show-origin|show-scope|bool|int|path)")
# Other sections can hold a token, and come from files outside the workspace.
_CONFIG_KEY = re.compile(
    r"(?i:user|core|commit|tag|gpg|init|remote|branch|submodule|pull|push|fetch|merge|rebase|diff)\.\S+"
)
_FILE_TESTS = ("-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L")
_SED_ADDRESS = r"(?:\d++|\$|/[\w ^$.*:(){}=#-]*+/)"
_SED_PRINT = re.compile(rf"(?:{_SED_ADDRESS}(?:,\+?{_SED_ADDRESS})?[pq](?:; ?|\Z))++")
# With no fourth delimiter, sed cannot take a part of it for the flags that write or run.
_SED_REPLACE = re.compile(r"s([/#|@,])(?:(?!\1).)*+\1(?:(?!\1).)*+\1g?p?")
_JQ_LOOKS_ELSEWHERE = re.compile(r"(?<![.\w])(?:env|ENV|import|include|modulemeta)\b")


def cannot_write(words: list[str]) -> bool:
    """`words` are what the program would get, with globs expanded. One named by a path could be anything."""
    program, arguments = words[0], words[1:]
    if program not in READERS | NO_FILES | LOOK_UP:
        return False
    if program in _UNSAFE and has_option(arguments, *_UNSAFE[program]):
        return False
    match program:
        case "find":
            return not any(argument.startswith(_UNSAFE_IN_FIND) for argument in arguments)
        case "uniq":  # its second file is its output
            return "--" not in arguments and not any(map(_is_operand, arguments[:-1]))
        case "sed":
            rest = [argument for argument in arguments if argument not in ("-n", "-E")]
            rest = rest[1:] if rest[:1] == ["-e"] else rest
            only_prints = rest and (_SED_PRINT.fullmatch(rest[0]) or _SED_REPLACE.fullmatch(rest[0]))
            return bool(only_prints) and all(map(_is_operand, rest))
        case "command":
            return arguments[:1] in (["-v"], ["-V"])
        case "jq":
            return not any(map(_JQ_LOOKS_ELSEWHERE.search, arguments))
        case "test" | "[":  # other tests can evaluate their argument
            return len(arguments) == 2 + (program == "[") and arguments[0] in _FILE_TESTS
        case "printf":  # other conversions can set a variable
            return not any(re.search(r"%(?![-\d]*+s)", argument) for argument in arguments)
        case "git":
            return _git_only_reads(arguments)
    return True


def has_option(arguments: list[str], short: str, long: str = "") -> bool:
    """Short options may be run together, and long ones cut short."""
    for argument in arguments:
        if argument.startswith("--"):
            name = argument[2:].partition("=")[0]
            if name and any(option.startswith(name) for option in long.split()):
                return True
        elif argument.startswith("-") and any(letter in argument for letter in short):
            return True
    return False


def _is_operand(argument: str) -> bool:
    return argument == "-" or not argument.startswith("-")


def _git_only_reads(arguments: list[str]) -> bool:
    """`-C`, `-c` and `--git-dir` are left out: each brings other settings, and settings can run programs."""
    match arguments[1:] if arguments[:1] == ["--no-pager"] else arguments:
        case ["stash" | "worktree", "list"] | ["--version"] | ["reflog"] | ["remote", "get-url", _]:
            return True
        case ["worktree", "list", "--porcelain" | "-v"]:
            return True
        case ["config", "get", *options, key] | ["config", *options, key]:  # a word after it would be a value
            return bool(_CONFIG_KEY.fullmatch(key)) and all(map(_CONFIG_OPTION.fullmatch, options))
        case [subcommand, *rest] if subcommand in _GIT_LISTERS:
            takes_names = subcommand != "remote" and _MAKE_OPERANDS_PATTERNS.intersection(rest)
            return all(
                _GIT_LISTERS[subcommand].fullmatch(each) or (takes_names and _is_operand(each))
                for each in rest
            )
        case [subcommand, *_]:
            return subcommand in GIT_READERS
    return False
