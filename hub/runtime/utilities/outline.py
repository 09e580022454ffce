"""A file's declarations with their line numbers: by `ast`, else by universal-ctags, else by patterns."""

import ast
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hub.config.files import read_user_file
from schemas.errors import HubError
from schemas.text import one_line

MAX_FILE_BYTES = 10_000_000
MAX_PARSED_BYTES = 2_000_000
MAX_DECLARATIONS = 2_000
LONGEST_SIGNATURE = 200
CTAGS_SECONDS = 10

_NOT_DECLARATIONS = {"local", "parameter", "label", "field", "property", "enumerator", "member", "package"}
_NOT_DECLARATIONS |= {"packageName", "string", "number", "boolean", "null", "array", "heredoc", "alias"}
_MODIFIERS = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract"
    r"|async|open|unsafe|data) ++)*+"
)
_FUNCTION_WORDS = ("def", "defp", "fn", "fun", "func", "function")
_TYPE_WORDS = "class|defmodule|enum|impl|interface|mod|module|namespace|object|protocol|struct|trait|type"
_PATTERNS = (
    re.compile(rf"{_MODIFIERS}(?P<kind>{_TYPE_WORDS}) ++(?P<name>[\w$.]++)(?! [*\w]++\()"),
    re.compile(rf"{_MODIFIERS}(?:{'|'.join(_FUNCTION_WORDS)})\*? ++(?:\([^)]*+\) *+)?(?P<name>[\w$.]++)"),
    re.compile(
        rf"{_MODIFIERS}(?:const|let) (?P<name>[\w$]++)[^=]*+= *+(?:async )?"
        r"(?:function|\([^)]*+\)[^=]*+=>|\w++ =>)"
    ),
    re.compile(  # a function or method in the manner of C
        r"(?!(?:if|else|for|while|switch|catch|return|new|await|function)\b)"
        r"(?:[\w:<>\[\],]++[ *&]++)*+(?P<name>[\w:~-]++)\([^;\"']*\)[^;=(){]*+\{$"
    ),
)
_BEFORE_PARAMETERS = r"(?:(<[^(\n]*>|\[[^(\n]*\])| *= *(?:async *)?(?:function *)?| *)(?=\()"
_HEADING = re.compile(r"(#{1,6}) ++(.+)")


class Declaration(NamedTuple):
    line: int
    depth: int
    label: str


def outline(path: Path) -> str:
    """One declaration a line, as `LINE NAME(PARAMETERS)`, with members indented."""
    if path.exists() and not path.is_file():
        raise HubError(f"{path} is not a file.", recovery="Name one source file.")
    text = read_user_file(path, what="file", limit=MAX_FILE_BYTES)
    if "\0" in text[:8_000]:
        raise HubError(f"{path} is a binary file.", recovery="Name a source file.")
    suffix = path.suffix.lower()
    found = _by_ast(text) if suffix in (".py", ".pyi") and len(text) <= MAX_PARSED_BYTES else None
    if suffix in (".md", ".markdown"):
        found = list(_headings(text))
    if found is None:
        source = text.split("\n")
        found = [_with_signature(each, source) for each in _by_ctags(path) or _by_patterns(text)]
    lines = [
        f"{' ' * each.depth}{each.line} {one_line(each.label, LONGEST_SIGNATURE)}"
        for each in found[:MAX_DECLARATIONS]
    ]
    if len(found) > MAX_DECLARATIONS:
        lines.append(f"[{len(found) - MAX_DECLARATIONS} more from line {found[MAX_DECLARATIONS].line}]")
    return "\n".join(lines) or "No declarations."


def _by_ast(text: str) -> list[Declaration] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_python_declarations(ast.parse(text), 0))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _python_declarations(parent: ast.AST, depth: int) -> Iterator[Declaration]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ClassDef):
            bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
            yield Declaration(node.lineno, depth, f"class {node.name}{bases}")
            yield from _python_declarations(node, depth + 1)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if not _decorators(node) & {"setter", "deleter"}:  # their property is listed
                yield Declaration(node.lineno, depth, _python_signature(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if not depth and isinstance(target, ast.Name) and re.fullmatch(r"[A-Z][A-Z\d_]+", target.id):
                yield Declaration(node.lineno, depth, f"{target.id}=")
        elif isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from _python_declarations(node, depth)


def _python_signature(node: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    if node.name.startswith("_") and node.name not in ("__init__", "__new__", "__call__"):
        return node.name  # no other file calls it by name, and these are a large share of the tokens
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    if _decorators(node) & {"property", "cached_property"}:
        return f".{node.name}{returns}"  # with brackets, a model would call it
    parameters = re.sub(r"^(?:self|cls)(?:, /)?(?:, |$)", "", ast.unparse(node.args))
    return f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}{node.name}({parameters}){returns}"


def _decorators(node: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {ast.unparse(each).rpartition(".")[2] for each in node.decorator_list}


def _with_signature(found: Declaration, source: list[str]) -> Declaration:
    """A function's parameters and result, as the source has them from its name up to its body."""
    if " " in found.label.strip():  # it has a kind, so it is no function
        return found
    name = found.label.strip()
    code = "\n".join(line[:300] for line in source[found.line - 1 : found.line + 20])
    if not (start := re.search(rf"(?<![\w$]){re.escape(name)}{_BEFORE_PARAMETERS}", code)):
        return found
    depth = 0
    for at in range(start.end(), len(code)):
        depth += {"(": 1, ")": -1}.get(code[at], 0)
        if not depth:
            result = re.split(r"[{;\n#]|=>| = |//|/\*", code[at + 1 :])[0].rstrip(": \r")
            parameters = re.sub(r"(?<=\()\s+|,?\s+(?=\)$)", "", code[start.end() : at + 1])
            return found._replace(label=f"{name}{start[1] or ''}{parameters}{result}")
    return found


def _by_ctags(path: Path) -> list[Declaration]:
    program = shutil.which("ctags-universal") or shutil.which("ctags")
    if not program:
        return []
    # `--options=NONE` keeps a project's .ctags.d out, and makes any other ctags fail.
    options = [
        "--options=NONE",
        "-f",
        "-",
        "--sort=no",
        "--excmd=number",
        "--fields=KsZ",
        "--extras=-{anonymous}",
    ]
    try:
        done = subprocess.run(
            [program, *options, str(path.absolute())],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=CTAGS_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    found = []
    for row in done.stdout.decode("utf-8", "replace").splitlines():
        if not (tag := re.match(r'([^\t]+)\t[^\t]+\t(\d+);"\t(\w+)(?:\tscope:(\w+):)?', row)):
            continue
        name, line, kind, scope = tag.groups()
        if kind not in _NOT_DECLARATIONS and scope not in ("function", "method", "func"):
            label = name if kind in ("function", "func", "method") else f"{kind} {name}"
            found.append(Declaration(int(line), int(scope not in (None, "package")), label))
    return sorted(found)


def _by_patterns(text: str) -> Iterator[Declaration]:
    for number, line in enumerate(text.split("\n"), 1):
        code = line[:300].strip()
        if found := next(filter(None, (pattern.match(code) for pattern in _PATTERNS)), None):
            kind = found.groupdict().get("kind", "")
            yield Declaration(number, int(line[0].isspace()), f"{kind} {found['name']}")


def _headings(text: str) -> Iterator[Declaration]:
    in_code = False
    for number, line in enumerate(text.split("\n"), 1):
        in_code ^= line.startswith(("```", "~~~"))
        if not in_code and (found := _HEADING.match(line)):
            yield Declaration(number, len(found[1]) - 1, found[2])
