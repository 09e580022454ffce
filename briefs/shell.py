"""What a shell command was for: checks that it ran, and files that it wrote. A reading, not a parser."""

import posixpath
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from briefs.lexicon import word_set

CheckKind = Literal["test", "build", "lint", "types"]

_PROGRAMS: dict[CheckKind, str] = {
    "test": "pytest py.test unittest jest vitest mocha ava rspec phpunit pest tox nox ctest bats gotestsum",
    "lint": "ruff flake8 pylint eslint biome golangci-lint rubocop shellcheck stylelint oxlint "
    "staticcheck pre-commit swiftlint ktlint phpstan lint-imports",
    "types": "tsc vue-tsc mypy pyright",
    "build": "webpack ninja xcodebuild msbuild javac gcc g++ clang rustc esbuild",
}
_KIND_OF = {program: kind for kind, programs in _PROGRAMS.items() for program in programs.split()}
_TASK_RUNNERS = word_set(
    "npm pnpm yarn bun deno make just task mise cargo go mvn mvnw gradle gradlew dotnet mix rake rails "
    "swift zig bazel turbo nx composer flutter dart sbt stack cabal lein hatch pdm poe playwright cypress "
    "manage.py artisan vite next ng cmake meson docker node"
)
_WRAPPERS = word_set(
    "sudo time env nice timeout npx bunx uvx uv poetry pipenv bundle exec run xvfb-run python python3 py "
    "php bash sh zsh coverage do then"
)
_TASKS: dict[CheckKind, str] = {
    "test": r"tests?|nextest|spec|e2e|verify|^test[A-Z]\w*",
    "types": r"type-?check|check[:-]types",
    "lint": r"lint|clippy|vet|credo|dialyzer|analyze|check",
    "build": r"build|compile|assemble|package",
}
_TOKEN = re.compile(
    r"""&&|\|\|?|;|&(?!>)|\n|\d?>>?&?\d?|(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\\.|[^\s;|&>"'\\])++""", re.DOTALL
)
_EVERYTHING = frozenset({".", "./", "./...", "run", "check", "tests", "tests/", "test", "test/", "discover"})
_PLAIN_PATH = r"(?!/dev/|[-~])[^$*{`\n]+"
_GIT_ACTIONS = word_set("commit push create checkout switch status")
_ELSEWHERE = word_set(
    "docker docker-compose podman kubectl ssh nix nix-shell devbox direnv conda mamba micromamba pixi "
    "vagrant ddev sail wsl dotenv"
)
"""These run another command, after arguments of their own."""
_MIGHT_MATTER = re.compile(
    r"test|lint|build|check|spec|make|compile|git |gh |>|sed |perl |"
    rf"\b(?:rm|mv|cp|tee|touch|vet|clippy|mvn|gradle|credo|e2e|verify|{'|'.join(map(re.escape, _KIND_OF))})"
)


class Check(NamedTuple):
    """`scope` narrows it to some files or names. `hidden` names what hides its exit code."""

    kind: CheckKind
    runner: str
    scope: frozenset[str]
    hidden: str = ""
    text: str = ""


class Purpose(NamedTuple):
    checks: tuple[Check, ...] = ()
    written: tuple[str, ...] = ()
    git: tuple[str, ...] = ()
    folder: str = ""


def _segments(command: str) -> list[tuple[list[str], str]]:
    """Each simple command, with the operator after it."""
    if "<<" in command and (heredoc := re.search(r"<<-?\s?['\"]?(\w+)['\"]?", command)):
        line, _, body = command[heredoc.end() :].partition("\n")
        command = f"{command[: heredoc.start()]}{line}\n{body.partition(f'{heredoc[1]}' + chr(10))[2]}"
    segments: list[tuple[list[str], str]] = []
    words: list[str] = []
    for token in _TOKEN.findall(command.replace("\\\n", " ").strip()):
        if token in ("&&", "||", "|", ";", "&", "\n"):
            if words:
                segments.append((words, token))
            words = []
        else:
            words.append(token.strip("()") or token)
    if not words and segments and segments[-1][1] != "&":
        words = segments.pop()[0]
    return [*segments, (words, "")] if words else segments


@lru_cache(maxsize=4096)
def read_command(command: str) -> Purpose:
    if not _MIGHT_MATTER.search(command):
        return Purpose()
    segments = _segments(command[:4000])
    checks, written, git = [], [], []
    folder = ""
    for position, (tokens, _) in enumerate(segments):
        words, targets = _without_redirections(tokens)
        if words[:1] == ["cd"] and len(words) > 1:
            folder = words[1] if words[1].startswith(("~", "$")) else _joined(folder, words[1])
        elif words[:1] in (["git"], ["gh"]):
            folder = words[2] if words[1:2] == ["-C"] and words[2:] else folder
            git += [word for word in words[1:6] if word in _GIT_ACTIONS][:1]
        elif check := _check(words):
            after = [operator for _, operator in segments[position:]]
            scope = check.scope | {folder} if folder and not folder.startswith(("/", "~")) else check.scope
            hidden = _hidden_by(after, "pipefail" in command, "set -e" in command)
            checks.append(check._replace(text=" ".join(tokens), scope=scope, hidden=hidden))
            targets = []
        files = [] if folder.startswith(("~", "$")) else targets + _written(words)
        written += [_joined(folder, path) for path in files if re.fullmatch(_PLAIN_PATH, path)]
    return Purpose(tuple(checks), tuple(written), tuple(git), folder)


def _hidden_by(operators: list[str], pipefail: bool, stops_on_error: bool) -> str:
    if operators[0] == "&":
        return "`&`"
    if operators[0] == "|" and not pipefail:
        return "pipe"
    hiding = {"||"} if stops_on_error else {"||", ";", "\n"}
    return "command after it" if hiding.intersection(operators) else ""


def _without_redirections(tokens: list[str]) -> tuple[list[str], list[str]]:
    words: list[str] = []
    targets: list[str] = []
    redirected = False
    for token in tokens:
        if token.lstrip("012").startswith(">"):
            redirected = "&" not in token
            continue
        (targets if redirected else words).append(token.strip("\"'"))
        redirected = False
    return words, targets


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _written(words: list[str]) -> list[str]:
    program, *arguments = (words[1:] if words[:2] in (["git", "rm"], ["git", "mv"]) else words) or [""]
    operands = [word for word in arguments if not word.startswith("-")]
    if program in ("rm", "mv", "touch", "tee"):
        return operands
    in_place = any(re.match(r"-[a-zA-Z0]{0,3}i|--in-place", word) for word in arguments)
    return operands[-1:] if program == "cp" or (program in ("sed", "perl") and in_place) else []


def _check(words: list[str]) -> Check | None:
    if {"--version", "--help", "install", "add", "--collect-only", "init"}.intersection(words[:4]):
        return None
    if words and words[0] in _ELSEWHERE and words[1:2] != ["build"]:
        return _check_within(words[1:])
    for position, word in enumerate(words[:8]):
        program = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
        rest = words[position + 1 :]
        if program in _KIND_OF:
            formats = "format" in rest[:1] and "--check" not in rest
            return None if formats else Check(_KIND_OF[program], program, _scope(rest))
        if word in ("-c", "-lc", "-e"):  # a script follows, which is a command only to a shell
            return _check_within(rest[:1]) if words[position - 1] in ("bash", "sh", "zsh") else None
        if program in _TASK_RUNNERS:
            return _task(program, rest)
        if program.endswith((".sh", ".py", ".js", ".ps1")) or word.startswith("./"):
            kind = _kind_of_task(program)
            return kind and Check(kind, program, _scope(rest))
        if program not in _WRAPPERS and not re.match(r"python3\.|[-\d]", program) and "=" not in word:
            return None
    return None


def _check_within(words: list[str]) -> Check | None:
    """The first of these words to start a check, or a quoted command that holds one."""
    if {"logs", "install", "add", "grep", "cat", "ls", "which", "pull"}.intersection(words):
        return None
    for position, word in enumerate(words[:16]):
        if " " in word:
            return next(iter(read_command(word).checks), None)
        if word == "build":
            return Check("build", "docker build", frozenset())
        if word in (*_KIND_OF, *_TASK_RUNNERS, "python", "python3") and (found := _check(words[position:])):
            return found
    return None


def _task(program: str, rest: list[str]) -> Check | None:
    if program == "node":
        return Check("test", "node", _scope(rest)) if "--test" in rest else None
    if program == "make" and "check" in rest:  # GNU's name for running the tests
        return Check("test", "make check", frozenset())
    for position, word in enumerate(rest[:5]):
        if word in _KIND_OF:
            return Check(_KIND_OF[word], word, _scope(rest[position + 1 :]))
        if re.fullmatch(r"\w[\w:.-]*", word) and (kind := _kind_of_task(word)):
            return Check(kind, f"{program} {word}", _scope(rest[position + 1 :]))
    plain_make = program == "make" and all(word.startswith("-") or word == "all" for word in rest)
    return Check("build", program, frozenset()) if plain_make or "--build" in rest[:1] else None


def _kind_of_task(name: str) -> CheckKind | None:
    kinds = (kind for kind, task in _TASKS.items() if re.search(rf"(?<![^:_./-])(?:{task})(?![^:_.-])", name))
    return next(kinds, None)


def _scope(arguments: list[str]) -> frozenset[str]:
    narrowing = [word for word in arguments if not word.startswith("-") or word in ("--lf", "--last-failed")]
    return frozenset(word for word in narrowing if word not in _EVERYTHING and not word.isdigit())
