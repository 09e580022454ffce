"""Gemini CLI's tools under aahub's names."""

import re
from dataclasses import replace
from typing import Any

from adapters.shapes import as_text
from adapters.tool_calls import as_obeyed, named_call, tool_names
from schemas.tools import ToolCall

NAMES = tool_names(
    execute="run_shell_command",
    read_file="read_file read_many_files",
    ls="list_directory",
    glob="glob",
    grep="grep_search search_file_content",
    write_file="write_file",
    edit_file="replace",
    webfetch="web_fetch",
    web_search="google_web_search",
    subagent="invoke_agent delegate_to_agent codebase_investigator",
    write_todos="write_todos update_topic",
    ask_user="ask_user",
    plan="enter_plan_mode exit_plan_mode",
    skill="activate_skill",
    background="list_background_processes read_background_output",
    structured_output="complete_task",
)

_PATH_KEYS = {"read_many_files": ("paths", "include"), "web_fetch": ()}
_URL = re.compile(r"https?://[^\s<>\"']+")
_MCP_TOOL = re.compile(r"mcp_([^_]+)_(.+)")
_TRAILER = re.compile(r"(Exit Code|Signal|Error|Background PIDs|Process Group PGID): (.*)")


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    """A fetch also gets its prompt's `urls`, and the first as `url` if it has none."""
    keys = _PATH_KEYS.get(native_name, ("file_path", "absolute_path", "dir_path", "path"))
    call = named_call(call_id, native_name, arguments, NAMES, *keys)
    if call.name == "webfetch":
        if urls := _URL.findall(as_text(call.args.get("prompt"))):
            call.args = {"url": urls[0], **call.args, "urls": urls}
    elif mcp := _MCP_TOOL.fullmatch(native_name):
        call.name = f"mcp__{mcp[1]}__{mcp[2]}"
    return call


def for_policy(call: ToolCall) -> ToolCall:
    if call.name == "subagent":
        return replace(call, args=call.args | {"agent": call.args.get("agent_name")})
    return as_obeyed(call, "dir_path", "include_pattern")


def without_hook_text(response: str) -> str:
    """A hook's text follows the tool's own, with each `<` in it escaped."""
    own, mark, _ = response.rpartition("\n\n<hook_context>")
    return own if mark and response.endswith("</hook_context>") else response


def command_output(response: str) -> tuple[str, int | None]:
    """What a command printed and its exit code, from what the model was told. A signal leaves no code."""
    text = without_hook_text(response).strip()
    text = text.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip()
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
