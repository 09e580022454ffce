"""Every built-in tool by name, and which of them an agent has."""

from typing import TYPE_CHECKING

from hub.policy import globs
from hub.policy.policy_file import TODO_EDIT_TOOLS
from hub.runtime.roles.role import tool_name
from hub.runtime.team.todo_file import todo_path
from hub.runtime.tools import config, files, search, shell, team, todos, web
from hub.runtime.tools.base import Tool

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation

_NOT_FOR_SUBAGENTS = ("subagent", "spawn", "list", "abort", "todo_done", "todo_block", "config_write")

TOOLS = {
    tool.spec.name: tool
    for tool in (
        search.ls,
        files.read_file,
        files.write_file,
        files.edit_file,
        search.glob,
        search.grep,
        search.outline,
        shell.execute,
        web.web_search,
        web.webfetch,
        team.subagent,
        team.spawn,
        team.list_subagents,
        team.abort,
        todos.write_todos,
        todos.todos_open,
        todos.todo_done,
        todos.todo_block,
        config.config_read,
        config.config_write,
    )
}


def tools_of(conversation: "Conversation", mcp_tools: dict[str, Tool]) -> dict[str, Tool]:
    off = list(_NOT_FOR_SUBAGENTS) if conversation.thread.info.is_subagent else []
    if conversation.role.tools is None and not todo_path(conversation.workspace.root).exists():
        off += TODO_EDIT_TOOLS  # every request pays for a schema
    for name in conversation.settings.tools.disabled:
        try:
            off.append(tool_name(name))
        except ValueError as error:
            conversation.warn(f"In `tools.disabled`, {error}.")
    return {
        name: tool
        for name, tool in (TOOLS | mcp_tools).items()
        if conversation.role.has(name) and not any(globs.matches(pattern, name) for pattern in off)
    }
