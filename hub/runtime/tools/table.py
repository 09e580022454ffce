"""Every built-in tool, by name."""

from hub.runtime.tools import config, files, search, shell, todos

TOOLS = {
    tool.spec.name: tool
    for tool in (
        search.ls,
        files.read_file,
        files.write_file,
        files.edit_file,
        search.glob,
        search.grep,
        shell.execute,
        todos.write_todos,
        config.config_read,
        config.config_write,
    )
}
