"""Claude Code's tools under aahub's names."""

import re
from dataclasses import replace
from typing import Any

from adapters.shapes import as_text
from adapters.tool_calls import named_call, tool_names
from schemas.tools import ToolCall

NAMES = tool_names(
    execute="Bash PowerShell Monitor",
    read_file="Read NotebookRead",
    ls="LS",
    glob="Glob",
    grep="Grep",
    write_file="Write",
    edit_file="Edit MultiEdit NotebookEdit",
    webfetch="WebFetch",
    web_search="WebSearch",
    subagent="Agent Task",
    write_todos="TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet",
    ask_user="AskUserQuestion",
    plan="EnterPlanMode ExitPlanMode exit_plan_mode",
    skill="Skill ToolSearch DeferredToolPlaceholder",
    report="ReportFindings",
    background="ListAgents CronList TaskOutput TaskStop BashOutput KillShell",
    structured_output="StructuredOutput",
)

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    return named_call(call_id, native_name, arguments, NAMES, "file_path", "notebook_path", "path")


def for_policy(call: ToolCall) -> ToolCall:
    """With the arguments that rules are matched against. Claude Code itself refuses one that is made up."""
    if call.name == "subagent":
        return replace(call, args=call.args | {"agent": call.args.get("subagent_type") or "general-purpose"})
    if call.name == "grep" and (words := as_text(call.args.get("glob")).split()):
        globs = [each for word in words for each in ([word] if "{" in word else word.split(","))]
        return replace(call, args=call.args | {"include": globs})
    return call


def exit_code(output: str) -> int | None:
    """The code with which a failed command's result starts."""
    found = _EXIT_CODE.match(output)
    return int(found[1]) if found else None
