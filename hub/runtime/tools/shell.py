"""execute."""

from collections.abc import Awaitable, Callable
from functools import partial

from pydantic import Field

from adapters.shell import ShellResult, run_shell
from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from hub.runtime.tools.commands import Job, Output
from hub.runtime.tools.context import ToolContext
from hub.runtime.utilities.shims import with_shims
from schemas.text import printable
from schemas.thread import Returned

LONGEST_TIMEOUT = 3_600
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}
_UNATTENDED |= {"PYTHONUNBUFFERED": "1"}  # into a pipe, a server's first line would never come
_FIRST_LINES = 20


class ExecuteArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: int = Field(0, ge=0)
    background: bool = False


@tool(ExecuteArguments)
def execute(context: ToolContext, args: ExecuteArguments) -> Action:
    """Run a shell command, with no input. Servers need background."""
    if "\0" in args.command:
        raise ToolError("A command cannot hold a NUL character.")
    run = _run_in_background if args.background else _run_to_end
    return Action(run=partial(run, context, args), command=args.command)


def _prepared(
    context: ToolContext, args: ExecuteArguments
) -> tuple[Output, Callable[..., Awaitable[ShellResult]]]:
    path = context.commands.path_for(args.command, background=args.background)
    output = context.commands.latest = Output(
        path, context.settings.max_file_bytes, context.secrets.hide_keys
    )
    env = with_shims(context.secrets.child_environment(), context.scratch) | _UNATTENDED
    return output, partial(run_shell, args.command, cwd=context.cwd, env=env, on_output=output.add)


async def _run_to_end(context: ToolContext, args: ExecuteArguments, room: Room) -> Returned:
    usual = context.settings.execute_timeout
    longest = max(usual, LONGEST_TIMEOUT)
    timeout = min(args.timeout or usual, longest)
    output, run = _prepared(context, args)
    result = await run(timeout=timeout, limit=room.bytes)
    shown, truncated = _fitted(context, result, room)
    notes = []
    if truncated and output.is_saved:
        context.commands.keep(output)
        notes.append(f"[{'All' if output.is_whole else 'More'} of it is in {output.path}: grep or read it.]")
    else:
        output.discard()
    code = result.exit_code
    if code is None:
        notes.append(f"[Set timeout to allow up to {longest:g} s, or background if it never ends.]")
    ending = f"timed out after {timeout:g} s, exit code null" if code is None else f"exit code {code}"
    return Returned(
        text="\n".join(filter(None, [shown, *notes, f"[{ending}{', output truncated' * truncated}]"])),
        outcome="ok" if code == 0 else "failed",
        exit_code=code,
        truncated=truncated,
    )


async def _run_in_background(context: ToolContext, args: ExecuteArguments, room: Room) -> Returned:
    if job := context.commands.jobs.get(args.command):
        raise ToolError(f"It runs already, and was not started again. {_how_to_follow(job)}")
    output, run = _prepared(context, args)
    job = Job(args.command, output)
    context.commands.start(job, partial(run, timeout=None, on_start=job.started, waits_for_all=True))
    await job.settled()
    if isinstance(job.ending, OSError):
        raise job.ending
    if job.ending is None:
        shown = room.fit("\n".join(output.last_lines(_FIRST_LINES)))
        note = f"[{_how_to_follow(job)}]\n[running in the background until this task ends]"
        return Returned(text=f"{shown}\n{note}".lstrip("\n"))
    (shown, truncated), code = _fitted(context, job.ending, room), job.ending.exit_code
    note = f"[It has ended already. Its output is in {output.path}]\n[exit code {code}]"
    return Returned(
        text=f"{shown}\n{note}".lstrip("\n"),
        outcome="ok" if code == 0 else "failed",
        exit_code=code,
        truncated=truncated,
    )


def _how_to_follow(job: Job) -> str:
    return f"Read its output in {job.output.path}. To stop it: kill -TERM -{job.pid}"


def _fitted(context: ToolContext, result: ShellResult, room: Room) -> tuple[str, bool]:
    """What the model is shown, and whether that was cut."""
    # Before the cut: half of a key would no longer be recognised.
    stdout, stderr = (printable(context.secrets.hide_keys(text)) for text in (result.stdout, result.stderr))
    lines = [stdout.rstrip("\n"), *(f"[stderr] {line}" for line in stderr.splitlines())]
    output = "\n".join(filter(None, lines))
    shown = room.fit(output)
    return shown, result.truncated or shown != output
