"""execute."""

from pydantic import Field

from adapters.shell import run_shell
from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from hub.runtime.tools.context import ToolContext
from hub.runtime.utilities.shims import with_shims
from schemas.text import printable
from schemas.thread import Returned

_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


class ExecuteArguments(Arguments):
    command: str = Field(min_length=1)


@tool(ExecuteArguments)
def execute(context: ToolContext, args: ExecuteArguments) -> Action:
    """Run a shell command, with no input and a time limit. What it starts ends with it."""
    if "\0" in args.command:
        raise ToolError("A command cannot hold a NUL character.")

    async def run(room: Room) -> Returned:
        timeout = context.settings.execute_timeout
        result = await run_shell(
            args.command,
            cwd=context.cwd,
            env=with_shims(context.secrets.child_environment(), context.scratch) | _UNATTENDED,
            timeout=timeout,
            limit=room.bytes,
        )
        # Before the cut: half of a key would no longer be recognised.
        stdout, stderr = (
            printable(context.secrets.hide_keys(text)) for text in (result.stdout, result.stderr)
        )
        lines = [stdout.rstrip("\n"), *(f"[stderr] {line}" for line in stderr.splitlines())]
        output = "\n".join(filter(None, lines))
        shown = room.fit(output)
        truncated = result.truncated or shown != output
        code = result.exit_code
        ending = f"timed out after {timeout:g} s, exit code null" if code is None else f"exit code {code}"
        return Returned(
            text=f"{shown}\n[{ending}{', output truncated' * truncated}]".lstrip("\n"),
            outcome="ok" if code == 0 else "failed",
            exit_code=code,
            truncated=truncated,
        )

    return Action(run=run, command=args.command)
