"""Codex's tools and items under aahub's names."""

import re
import shlex
import shutil
from pathlib import PurePath
from typing import Any

from adapters.host.system import login_shell
from adapters.shapes import as_dict, as_object, as_text, dicts, texts
from adapters.tool_calls import patch_paths, paths_in, tool_names, unique
from schemas.codec import parse_json
from schemas.tools import ToolCall

NAMES = tool_names(
    execute="exec_command shell shell_command local_shell container.exec",
    edit_file="apply_patch",
    read_file="read_file view_image",
    ls="list_dir",
    grep="grep_files",
    web_search="web_search",
    write_todos="update_plan",
    ask_user="request_user_input",
    subagent="spawn_agent",
)

_SHELL_NAME = r"(?i:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?"
_SYSTEM_SHELL = re.compile(
    r"(?:(?:/usr|/usr/local|/opt/homebrew|/opt/local|/run/current-system/sw|/nix/store/[\w.+-]+)?/bin/"
    r"|(?i:[a-z]:\\+(?:windows|program files)\\(?:(?!\.\.)[^/])*\\))?" + _SHELL_NAME
)
_SCRIPT_FLAGS = ("-c", "-lc", "-command", "/c")
_QUIET_FLAGS = frozenset({"-l", "-noprofile", "-nologo", "-noninteractive"})
_SCRIPTED_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*("(?:[^"\\\n]|\\.)*+")""")
_PATCH_START = re.compile(r"\s*(?:cd ([\w./-]+) && )?apply_?patch\s*<<\s*(['\"])(\w+)\2[ \t]*\n")


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    """A function call. `arguments` is an object, its JSON text, or a free-form tool's input."""
    args = as_object(arguments) or ({"input": arguments} if as_text(arguments).strip("{} ") else {})
    name = NAMES.get(native_name, native_name)
    call = ToolCall(id=call_id, name=name, native_name=native_name, args=args)
    if name == "execute":
        command = args.get("cmd", args.get("command"))
        call.command = command if isinstance(command, str) else unwrap_shell(command)
        if paths := _patched_by(command if isinstance(command, list) else [], call.command):
            call.name, call.command, call.paths = "edit_file", None, paths
    elif name == "edit_file":
        call.paths = patch_paths(as_text(args.get("input") or args.get("patch")))
    elif native_name in NAMES:
        call.paths = paths_in(args, "path", "file_path", "dir_path")
    return call


def command_call(call_id: str, command: Any, cwd: str | None = None) -> ToolCall:
    """A command item or approval request, whose `command` is an argument list or that list joined."""
    script = unwrap_shell(command)
    args = {"command": script, "cwd": cwd} if cwd else {"command": script}
    return ToolCall(id=call_id, name="execute", native_name="exec_command", command=script, args=args)


def change_call(call_id: str, changes: Any) -> ToolCall:
    """A file change item. `changes` is a list on the wire, and an object keyed by path when stored."""
    listed = dicts(changes) or [
        {**as_dict(change), "path": path} for path, change in as_dict(changes).items()
    ]
    paths = []
    for change in listed:
        kind = as_dict(change.get("kind"))
        paths += texts(
            [change.get("path"), change.get("move_path"), kind.get("move_path"), kind.get("movePath")]
        )
    return ToolCall(
        id=call_id,
        name="edit_file",
        native_name="apply_patch",
        paths=unique(paths),
        args={"changes": changes},
    )


def mcp_call(call_id: str, server: str, tool: str, arguments: Any) -> ToolCall:
    return ToolCall(id=call_id, name=f"mcp__{server}__{tool}", native_name=tool, args=as_object(arguments))


def unwrap_shell(command: Any) -> str:
    """The script of `bash -lc SCRIPT`, given as an argument list or as that list joined. Else the command."""
    if isinstance(command, str):
        try:
            words = shlex.split(command)
        except ValueError:
            return command
    else:
        words = [word for word in command if isinstance(word, str)] if isinstance(command, list) else []
    if (
        len(words) >= 3
        and words[-2].lower() in _SCRIPT_FLAGS
        and _QUIET_FLAGS.issuperset(flag.lower() for flag in words[1:-2])
        and _is_known_shell(words[0])
    ):
        return words[-1]
    return command if isinstance(command, str) else shlex.join(words)


def _is_known_shell(program: str) -> bool:
    """Only the system's shell or the user's own is a mere wrapper: `./bash` can be any program."""
    if len(program) >= 300:
        return False
    if _SYSTEM_SHELL.fullmatch(program):
        return True
    path = PurePath(program)
    if not path.is_absolute() or not re.fullmatch(_SHELL_NAME, path.name):
        return False
    return program == login_shell() or program == shutil.which(path.name)


def scripted_commands(script: str) -> list[str]:
    """The commands of a JavaScript program, from which the default model calls its tools."""
    return [_string(literal) for literal in _SCRIPTED_COMMAND.findall(script)]


def _string(literal: str) -> str:
    try:
        return str(parse_json(literal))
    except ValueError:
        return literal[1:-1]


def _patched_by(argv: list[Any], script: str) -> list[str]:
    """The files of a command that applies a patch and does nothing else."""
    if len(argv) == 2 and argv[0] in ("apply_patch", "applypatch"):
        return patch_paths(as_text(argv[1]))
    start = _PATCH_START.match(script)
    if not start:
        return []
    patch, _, rest = (script[start.end() :] + "\n").partition(f"\n{start[3]}\n")
    if rest.strip():
        return []
    return [f"{start[1]}/{path}" if start[1] and path[0] != "/" else path for path in patch_paths(patch)]
