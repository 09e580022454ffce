"""OpenCode's tools under aahub's names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from adapters.shapes import Json, as_dict, as_int, as_text, dicts, text_of
from adapters.tool_calls import as_obeyed, command_outcome, named_call, patch_paths, tool_names, unique
from schemas.tools import ToolCall, ToolOutcome

SCRIPT = "script"
"""Version 2's `execute`, which is JavaScript that calls other tools."""
REFUSED = "The call was refused"
FEEDBACK = "with the following feedback:"

NAMES = tool_names(
    script="execute",
    execute="bash shell",
    read_file="read",
    ls="list",
    glob="glob",
    grep="grep",
    outline="lsp",
    write_file="write",
    edit_file="edit multiedit patch apply_patch",
    webfetch="webfetch fetch",
    web_search="websearch codesearch",
    subagent="task subagent",
    write_todos="todowrite todoread",
    ask_user="question",
    plan="plan_enter plan_exit",
    skill="skill",
    structured_output="StructuredOutput",
)

_REFUSALS = (
    "The user rejected permission",
    "The user has specified a rule",
    "The user dismissed",
    "Model tried to call unavailable tool",
    "No tool named",
    "Tool is not available",
    REFUSED,
)


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    call = named_call(call_id, native_name, arguments, NAMES, "filePath", "path")
    if native_name in NAMES and call.name != "execute":
        call.paths = unique([*call.paths, *patch_paths(as_text(call.args.get("patchText")))])
    return call


def for_policy(call: ToolCall, mcp_servers: Iterable[str]) -> ToolCall:
    if call.native_name not in NAMES:
        return replace(call, name=_mcp_name(call.native_name, mcp_servers))
    if call.native_name == "task":
        return replace(call, args=call.args | {"agent": call.args.get("subagent_type")})
    return as_obeyed(call, "workdir", "path", "include")


def _mcp_name(native_name: str, servers: Iterable[str]) -> str:
    """OpenCode calls an MCP server's tool `SERVER_TOOL`. Any other name is returned as it is."""
    for server in sorted((re.sub(r"[^A-Za-z0-9_-]", "_", each) for each in servers), key=len, reverse=True):
        if native_name.startswith(f"{server}_"):
            return f"mcp__{server}__{native_name.removeprefix(f'{server}_')}"
    return native_name


def call_ending(native_name: str, state: Json) -> tuple[ToolOutcome, str, int | None] | None:
    """The outcome, the whole output and the exit code in a tool part's `state`. None while the call runs."""
    metadata = as_dict(state.get("metadata"))
    if state.get("status") == "error":
        typed = as_dict(state.get("error"))  # version 1 has only the text
        error, kind = as_text(typed.get("message") or state.get("error")), typed.get("type")
        if kind == "permission.rejected" or error.removeprefix("Error: ").startswith(_REFUSALS):
            return "rejected", error, None
        stopped = metadata.get("interrupted") or "Tool execution aborted" in error
        return "interrupted" if stopped or kind in ("aborted", "tool.interrupted") else "failed", error, None
    if state.get("status") != "completed":
        return None
    output = as_text(state.get("output")) or text_of(state.get("content"))
    if native_name == "invalid":
        return "rejected", output, None
    if NAMES.get(native_name) == SCRIPT and metadata.get("error"):
        return "failed", output, None
    if NAMES.get(native_name) != "execute":
        return "ok", output, None
    code = as_int(metadata.get("exit"))
    return "interrupted" if code is None and "exit" in metadata else command_outcome(code), output, code


def calls_of_script(script: ToolCall, state: Json) -> Iterator[tuple[ToolCall, ToolOutcome]]:
    """They are known only once the script has ended, and have no ids of their own."""
    made = dicts(as_dict(state.get("metadata")).get("toolCalls")) if script.name == SCRIPT else []
    for number, each in enumerate(made, 1):
        call = tool_call(f"{script.id}.{number}", as_text(each.get("tool")), each.get("input"))
        yield call, "ok" if each.get("status") == "completed" else "failed"
