"""OpenCode's tools under aahub's names."""

import re
from collections.abc import Iterable
from typing import Any

from adapters.shapes import Json, as_dict, as_int, as_text, dicts
from adapters.tool_calls import excerpt, named_call, patch_paths, paths_in, unique
from schemas.tools import EXCERPT_LIMIT, ToolCall, ToolOutcome, ToolResult

NAMES = {
    "bash": "execute",
    "shell": "execute",
    "read": "read_file",
    "list": "ls",
    "glob": "glob",
    "grep": "grep",
    "lsp": "outline",
    "write": "write_file",
    "edit": "edit_file",
    "multiedit": "edit_file",
    "patch": "edit_file",
    "apply_patch": "edit_file",
    "webfetch": "webfetch",
    "websearch": "web_search",
    "codesearch": "web_search",
    "task": "subagent",
    "todowrite": "write_todos",
    "todoread": "write_todos",
    "question": "ask_user",
    "plan_enter": "plan",
    "plan_exit": "plan",
    "skill": "skill",
    "StructuredOutput": "structured_output",
}

_REFUSALS = (
    "The user rejected permission",
    "The user has specified a rule",
    "The user dismissed",
    "Model tried to call unavailable tool",
)


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    """`args` is the native input, whole."""
    call = named_call(call_id, native_name, arguments, NAMES)
    name, args = call.name, call.args
    if name == "execute":
        return call
    if native_name in NAMES:
        edited = (as_text(edit.get("filePath")) for edit in dicts(args.get("edits")))
        patched = patch_paths(as_text(args.get("patchText")))
        call.paths = unique([*paths_in(args, "filePath", "path"), *edited, *patched])
    return call


def mcp_name(native_name: str, servers: Iterable[str]) -> str:
    """OpenCode calls an MCP server's tool `SERVER_TOOL`. Any other name is returned as it is."""
    for server in sorted((re.sub(r"[^A-Za-z0-9_-]", "_", each) for each in servers), key=len, reverse=True):
        if native_name.startswith(f"{server}_"):
            return f"mcp__{server}__{native_name.removeprefix(f'{server}_')}"
    return native_name


def tool_result(call_id: str, native_name: str, state: Json) -> ToolResult | None:
    """The result in a tool part's `state`, or None while the call has not ended."""
    ending = call_ending(native_name, state)
    if ending is None:
        return None
    outcome, output, code = ending
    return ToolResult(
        call_id=call_id,
        outcome=outcome,
        exit_code=code,
        excerpt=excerpt(output),
        truncated=len(output) > EXCERPT_LIMIT,
    )


def call_ending(native_name: str, state: Json) -> tuple[ToolOutcome, str, int | None] | None:
    """The outcome, the whole output and the exit code."""
    metadata = as_dict(state.get("metadata"))
    if state.get("status") == "error":
        error = as_text(state.get("error"))
        if error.removeprefix("Error: ").startswith(_REFUSALS):
            return "rejected", error, None
        stopped = metadata.get("interrupted") or "Tool execution aborted" in error
        return "interrupted" if stopped else "failed", error, None
    if state.get("status") != "completed":
        return None
    output = as_text(state.get("output"))
    if native_name == "invalid":
        return "rejected", output, None
    if NAMES.get(native_name) != "execute":
        return "ok", output, None
    code = as_int(metadata.get("exit"))
    if code is None:
        return "interrupted" if "exit" in metadata else "unknown", output, None
    return "failed" if code else "ok", output, code
