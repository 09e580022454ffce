"""What the adapters' `tools` modules share: paths, patches, to-dos and excerpts of output."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from adapters.shapes import Json, as_dict, as_text, dicts, texts
from schemas.tools import (
    EXCERPT_LIMIT,
    FILTER_ARGUMENTS,
    FOLDER_ARGUMENTS,
    Todo,
    ToolCall,
    ToolOutcome,
    ToolResult,
)

_PATH_ARGUMENTS = ("path", "paths", "dir_path", "file_path", "filePath", "absolute_path", "notebook_path")
_PATCHED_FILE = re.compile(r"^[^\S\n]*+\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)", re.MULTILINE)
_FAILURE_WORDS = ("fail", "error", "panic", "exception", "assert", "not ok", "fatal", "✗", "✕", "×", "●")
_NO_FAILURE = re.compile(
    r"^\s*(?:\(?pass|ok\b|✓|✔|--- pass|=== run)|\b0 (?:fail|error)|\bpassed\s*(?:\[.*)?$"
)
_COUNTED_FAILURE = re.compile(r"\b[1-9]\d{0,8} (?:fail|error)")
_WORD = "".join(map(chr, range(33, 127)))
_LINE_LIMIT = 240
_SEARCHED = 200_000


def tool_names(**native_names: str) -> dict[str, str]:
    """aahub's name for each of a CLI's tools, from `execute="Bash PowerShell"` and the like."""
    return {native: name for name, listed in native_names.items() for native in listed.split()}


def named_call(
    call_id: str, native_name: str, arguments: Any, names: Mapping[str, str], *path_keys: str
) -> ToolCall:
    """The call under aahub's name for its tool, with its command or its paths. `args` stays whole."""
    args = as_dict(arguments)
    call = ToolCall(id=call_id, name=names.get(native_name, native_name), native_name=native_name, args=args)
    if call.name == "execute":
        call.command = as_text(args.get("command"))
    elif native_name in names:
        call.paths = unique(
            path for each in (args, *dicts(args.get("edits"))) for path in paths_in(each, *path_keys)
        )
    return call


def as_obeyed(call: ToolCall, *obeyed: str) -> ToolCall:
    """A command or a search as the CLI runs it. Of the arguments that narrow one, it has only `obeyed`.

    A model may give another CLI's, such as `cwd`. The CLI ignores that, and so must the policy.
    An obeyed `glob`, which reaches ignored files too, is also given as `include`.
    """
    if call.name not in ("execute", "grep", "glob", "ls"):
        return call
    ignored = {*_PATH_ARGUMENTS, *FOLDER_ARGUMENTS, *FILTER_ARGUMENTS} - {*obeyed}
    args = {key: value for key, value in call.args.items() if key not in ignored}
    if call.name == "grep" and "glob" in obeyed and (files := as_text(args.get("glob")).strip()):
        args["include"] = re.sub(r"^(!?)(?:\./)+", r"\1", files)
    return replace(call, args=args, paths=[] if call.name == "execute" else paths_in(args, *_PATH_ARGUMENTS))


def tool_result(call_id: str, outcome: ToolOutcome, output: str, exit_code: int | None = None) -> ToolResult:
    return ToolResult(
        call_id=call_id,
        outcome=outcome,
        exit_code=exit_code,
        excerpt=excerpt(output),
        truncated=len(output) > EXCERPT_LIMIT,
    )


def command_outcome(exit_code: int | None) -> ToolOutcome:
    return "unknown" if exit_code is None else "failed" if exit_code else "ok"


def paths_in(args: Json, *keys: str) -> list[str]:
    return unique(path for key in keys if key in args for path in texts(args[key]))


def unique(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(path for path in paths if path))


def patch_paths(patch: str) -> list[str]:
    """Every file that an `apply_patch` text adds, changes, deletes or moves to."""
    return unique(path.strip() for path in _PATCHED_FILE.findall(patch))


def todo_list(items: Any) -> list[Todo]:
    """Any CLI's list of to-dos. Cancelled ones are left out."""
    todos = []
    for item in dicts(items):
        text = as_text(item.get("content") or item.get("step") or item.get("description") or item.get("text"))
        status = item.get("status")
        if not text or status == "cancelled":
            continue
        if status == "completed" or item.get("completed") is True:
            todos.append(Todo(text=text, status="completed"))
        elif status in ("in_progress", "inProgress"):
            todos.append(Todo(text=text, status="in_progress"))
        else:
            todos.append(Todo(text=text))
    return todos


def excerpt(output: str, limit: int = EXCERPT_LIMIT) -> str:
    """At most `limit` characters: the start, the end, and between them the lines that name a failure."""
    if len(output) <= limit:
        return output
    head = cut(output, limit // 5).removesuffix("…")
    tail = output[-(limit * 2 // 5) :]
    tail = tail.partition("\n")[2] or tail.lstrip(_WORD)
    room = limit - len(head) - len(tail) - len("\n[…]\n") * 2
    start = output.rfind("\n", 0, len(head)) + 1
    failures = _failure_lines(output[start : len(output) - len(tail)][-_SEARCHED:], room)
    return "\n[…]\n".join(part for part in (head, failures, tail) if part) or "[…]"


def cut(text: str, limit: int) -> str:
    """Cut between words, since half a secret would no longer be recognised and redacted."""
    if len(text) <= limit:
        return text
    return text[: limit - 1].rstrip(_WORD).rstrip() + "…"


def _failure_lines(text: str, room: int) -> str:
    lowered = text.lower()
    if not any(word in lowered for word in _FAILURE_WORDS):
        return ""
    kept: dict[str, None] = {}
    # In this order, so that failed tests get the room before mere mentions of errors.
    for word in _FAILURE_WORDS:
        if word not in lowered:
            continue
        for line, low in zip(text.split("\n"), lowered.split("\n"), strict=True):
            if word in low and (_COUNTED_FAILURE.search(low) or not _NO_FAILURE.search(low[:_LINE_LIMIT])):
                line = cut(line.rstrip(), _LINE_LIMIT)
                room -= 0 if line in kept else len(line) + 1
                if room < 0:
                    return "\n".join(kept)
                kept[line] = None
    return "\n".join(kept)
