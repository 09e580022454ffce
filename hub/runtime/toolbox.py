"""Every built-in tool, and which of them an agent has."""

from hub.policy import globs
from hub.policy.policy_file import TODO_EDIT_TOOLS
from hub.runtime.roles.role import tool_name
from hub.runtime.setup import Setup
from hub.runtime.team.team import Team
from hub.runtime.team.tools import abort, list_subagents, spawn, subagent
from hub.runtime.thread import Thread
from hub.runtime.tools import config, files, questions, search, shell, todos, web
from hub.runtime.tools.base import Tool
from hub.runtime.tools.context import ToolContext

_NOT_FOR_SUBAGENTS = ("subagent", "spawn", "list", "abort", "todo_done", "todo_block", "config_write")


def tools_of(
    setup: Setup, context: ToolContext, thread: Thread, team: Team, mcp_tools: list[Tool], has_todo_file: bool
) -> dict[str, Tool]:
    tools = [
        *(each(context) for each in (search.ls, files.read_file, files.write_file, files.edit_file)),
        *(each(context) for each in (search.glob, search.grep, search.outline)),
        *(each(context) for each in (shell.execute, web.web_search, web.webfetch)),
        *(each(team) for each in (subagent, spawn, list_subagents, abort)),
        *(each(context) for each in (todos.write_todos, todos.todos_open, todos.todo_done, todos.todo_block)),
        *(each(setup) for each in (config.config_read, config.config_write)),
        *([questions.ask_user(setup)] if setup.request.ask and not thread.info.is_subagent else []),
        *mcp_tools,
    ]
    off = list(_NOT_FOR_SUBAGENTS) if thread.info.is_subagent else []
    if setup.role.tools is None and not has_todo_file:
        off += TODO_EDIT_TOOLS  # of no use without a TODO.md, and their schemas cost tokens
    for name in setup.settings.tools.disabled:
        try:
            off.append(tool_name(name))
        except ValueError as error:
            setup.warn(f"In `tools.disabled`, {error}.")
    allowed = {tool.spec.name: tool for tool in tools if setup.role.has(tool.spec.name)}
    return {name: tool for name, tool in allowed.items() if not any(globs.matches(it, name) for it in off)}
