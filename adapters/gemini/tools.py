"""Gemini CLI's tools under aahub's names."""

import re
from typing import Any

from adapters.shapes import as_text
from adapters.tool_calls import named_call, paths_in
from schemas.tools import ToolCall

NAMES = {
    "run_shell_command": "execute",
    "read_file": "read_file",
    "read_many_files": "read_file",
    "list_directory": "ls",
    "glob": "glob",
    "grep_search": "grep",
    "search_file_content": "grep",
    "write_file": "write_file",
    "replace": "edit_file",
    "web_fetch": "webfetch",
    "google_web_search": "web_search",
    "invoke_agent": "subagent",
    "delegate_to_agent": "subagent",
    "codebase_investigator": "subagent",
    "write_todos": "write_todos",
    "update_topic": "write_todos",
    "ask_user": "ask_user",
    "enter_plan_mode": "plan",
    "exit_plan_mode": "plan",
    "activate_skill": "skill",
    "complete_task": "structured_output",
}

_URL = re.compile(r"https?://[^\s<>\"']+")
_MCP_TOOL = re.compile(r"mcp_([^_]+)_(.+)")
_TRAILER = re.compile(r"(Exit Code|Signal|Error|Background PIDs|Process Group PGID): (.*)")


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    """`args` is the native input, whole. A fetch also gets its prompt's `urls`, and the first as `url`."""
    call = named_call(call_id, native_name, arguments, NAMES)
    name, args = call.name, call.args
    if name == "execute":
        return call
    if name == "webfetch":
        if "url" not in args and (urls := _URL.findall(as_text(args.get("prompt")))):
            call.args = {**args, "url": urls[0], "urls": urls}
    elif native_name == "read_many_files":
        call.paths = paths_in(args, "paths", "include")
    elif native_name in NAMES:
        call.paths = paths_in(args, "file_path", "absolute_path", "dir_path", "path")
    elif mcp := _MCP_TOOL.fullmatch(native_name):
        call.name = f"mcp__{mcp[1]}__{mcp[2]}"
    return call


def command_output(response: str) -> tuple[str, int | None]:
    """What a command printed and its exit code, from what the model was told. A signal leaves no code."""
    text = response.strip().removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip()
    lines = text.rsplit("\n", 5)
    trailer: dict[str, str] = {}
    while len(lines) > 1 and (found := _TRAILER.fullmatch(lines[-1])) and found[1] not in trailer:
        if found[1] == "Error" and found[2] != "(none)":
            break
        trailer[found[1]] = found[2]
        lines.pop()
    output = "\n".join(lines)
    has_ended = output.startswith(("Output: ", "Command: ")) and trailer.get("Signal", "(none)") == "(none)"
    code = trailer.get("Exit Code", "0" if has_ended else "")
    return output.removeprefix("Output: "), int(code) if re.fullmatch(r"-?\d{1,10}", code) else None
