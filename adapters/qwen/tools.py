"""Qwen Code's tools under aahub's names."""

from typing import Any

from adapters.shapes import as_dict, as_int, as_text
from adapters.tool_calls import named_call, tool_names
from schemas.tools import ToolCall

NAMES = tool_names(
    execute="run_shell_command monitor",
    read_file="read_file zoom_image",
    ls="list_directory",
    glob="glob",
    grep="grep_search",
    write_file="write_file",
    edit_file="edit notebook_edit",
    webfetch="web_fetch",
    web_search="web_search",
    subagent="agent",
    write_todos="todo_write",
    ask_user="ask_user_question",
    plan="enter_plan_mode exit_plan_mode",
    skill="skill tool_search",
    background="list_agents task_stop get_goal",
)
REFUSED = "The call was refused and did not run."


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    if native_name == "tool_call":  # the way to a tool that is not in the model's list
        native_name, arguments = as_text(as_dict(arguments).get("name")), as_dict(arguments).get("arguments")
    call = named_call(call_id, native_name, arguments, NAMES, "file_path", "notebook_path", "path")
    if call.name == "subagent":  # what a rule's pattern is matched against
        call.args = call.args | {"agent": call.args.get("subagent_type") or "general-purpose"}
    return call


def command_result(display: Any, told: str) -> tuple[str, int | None]:
    """A command's output and exit code. What the model was `told` stands in where no more was recorded."""
    result = as_dict(display)
    return as_text(result.get("output", told)), as_int(result.get("exitCode"))
