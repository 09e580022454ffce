"""Copilot CLI's tools under aahub's names. A stored session and a running one have the same events."""

import re

from adapters.shapes import Json, as_dict, as_int, as_text
from adapters.tool_calls import command_outcome, named_call, patch_paths, tool_names
from schemas.tools import ToolCall, ToolOutcome

REFUSED = "Refused in aahub:"

NAMES = tool_names(
    execute="bash powershell",
    read_file="view",
    glob="glob",
    grep="grep rg",
    write_file="create",
    edit_file="edit apply_patch str_replace_editor",
    webfetch="web_fetch",
    web_search="web_search",
    subagent="task",
    write_todos="sql update_todo",  # `sql` reaches only the session's own database, which has the to-dos
    ask_user="ask_user",
    plan="exit_plan_mode",
    skill="skill tool_search_tool fetch_copilot_cli_documentation",
    report="report_intent task_complete",
    background="""read_bash stop_bash list_bash read_powershell stop_powershell list_powershell
        read_agent list_agents write_agent""",
)

_EXIT_NOTE = re.compile(r"\n?<shellId: \S{1,80} completed with exit code -?\d{1,10}>\Z")


def tool_call(start: Json) -> ToolCall:
    """From the data of `tool.execution_start`."""
    tool, args = as_text(start.get("toolName")), start.get("arguments")
    args = {"input": args} if isinstance(args, str) else args  # a patch comes as free text
    call = named_call(as_text(start.get("toolCallId")), tool, args, NAMES, "path", "paths")
    if server := as_text(start.get("mcpConfigServerName") or start.get("mcpServerName")):
        call.name, call.command = f"mcp__{server}__{as_text(start.get('mcpToolName')) or tool}", None
    elif tool == "apply_patch":
        call.paths = patch_paths("\n".join(map(as_text, call.args.values())))
    elif tool == "str_replace_editor" and call.args.get("command") == "view":
        call.name = "read_file"
    return call


def call_ending(call: ToolCall, end: Json) -> tuple[ToolOutcome, str, int | None]:
    """The outcome, output and exit code in `tool.execution_complete`, where a failed command succeeds."""
    if not end.get("success"):
        error = as_dict(end.get("error"))
        is_refusal = error.get("code") in ("denied", "rejected")
        return "rejected" if is_refusal else "failed", as_text(error.get("message")), None
    output = as_text(as_dict(end.get("result")).get("content"))
    if call.name != "execute":
        return "ok", output, None
    code = as_int(as_dict(end.get("shellExecution")).get("exitCode"))  # none while it runs on
    return command_outcome(code), _EXIT_NOTE.sub("", output), code
