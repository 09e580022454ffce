"""Claude Code's tools under aahub's names."""

import re
from typing import Any

from adapters.shapes import as_text, dicts
from adapters.tool_calls import named_call, paths_in, unique
from schemas.tools import ToolCall

NAMES = {
    "Bash": "execute",
    "PowerShell": "execute",
    "Monitor": "execute",
    "Read": "read_file",
    "NotebookRead": "read_file",
    "LS": "ls",
    "Glob": "glob",
    "Grep": "grep",
    "Write": "write_file",
    "Edit": "edit_file",
    "MultiEdit": "edit_file",
    "NotebookEdit": "edit_file",
    "WebFetch": "webfetch",
    "WebSearch": "web_search",
    "Agent": "subagent",
    "Task": "subagent",
    "TodoWrite": "write_todos",
    "TodoRead": "write_todos",
    "TaskCreate": "write_todos",
    "TaskUpdate": "write_todos",
    "TaskList": "write_todos",
    "TaskGet": "write_todos",
    "AskUserQuestion": "ask_user",
    "EnterPlanMode": "plan",
    "ExitPlanMode": "plan",
    "exit_plan_mode": "plan",
    "Skill": "skill",
    "ToolSearch": "skill",
    "StructuredOutput": "structured_output",
}

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    """`args` is the native input, whole."""
    call = named_call(call_id, native_name, arguments, NAMES)
    name, args = call.name, call.args
    if name == "execute":
        return call
    if name != native_name:
        call.paths = paths_in(args, "file_path", "notebook_path", "path")
        if "edits" in args:
            call.paths = unique([*call.paths, *(as_text(e.get("file_path")) for e in dicts(args["edits"]))])
    return call


def exit_code(output: str) -> int | None:
    """The code with which a failed command's result starts."""
    found = _EXIT_CODE.match(output)
    return int(found[1]) if found else None
