"""The root command, and the one place where a failure is printed and becomes an exit code."""

import sys
from contextlib import suppress
from importlib import import_module
from itertools import takewhile
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hub.cli.interrupted import finish_interrupted_closings
from hub.cli.output import print_failure, warn
from hub.cli.streams import outlast_reader, prepare_streams, stdout_has_failed
from hub.sessions.keeping_times import keep_in_background, keep_now
from hub.version import VERSION
from schemas.errors import Failure, sole_exception, usage_error

COMMANDS = (
    *("agents", "doctor", "sessions", "search", "why"),
    *("brief", "handoff", "run", "tasks", "review", "compare", "chat"),
    *("resume", "schedule", "ui", "mcp", "rules", "trust", "setup", "config", "schema", "pw", "gen"),
)
_DONE_TO_TASKS = ("approve", "deny", "cancel", "reply", "wait", "log", "diff", "accept", "discard", "undo")


class LazyCommands(TyperGroup):
    """Imports a command's module only when that command is wanted."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            self.commands = dict.fromkeys(COMMANDS, self)  # the names that "Did you mean" picks from
            return None
        command = typer.main.get_command(import_module(f"hub.cli.commands.{cmd_name}").app)
        command.name = cmd_name
        command.params = [param for param in command.params if not str(param.name).endswith("_completion")]
        _hide_flag_types(command, ctx)
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in _DONE_TO_TASKS and not ctx.resilient_parsing:
            recovery = f"Did you mean `aahub tasks {args[0]}`?"
            raise usage_error(f"There is no command `{args[0]}`.", recovery)
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self, ctx)
        super().format_help(ctx, formatter)


def _hide_flag_types(command: Any, ctx: Any) -> None:
    """Typer's help would show `--json <bool>`, as if a flag took a value."""
    for param in (*command.params, command.get_help_option(ctx)):
        if getattr(param, "is_flag", False):
            param.metavar = ""
    if not isinstance(command, LazyCommands):
        for subcommand in getattr(command, "commands", {}).values():
            _hide_flag_types(subcommand, ctx)


app = typer.Typer(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})


@app.callback(invoke_without_command=True)
def root(
    ctx: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Log to stderr, with secrets redacted.")] = False,
) -> None:
    """See which coding agents work, move a session from one to another, and delegate tasks to them."""
    if version:
        print(f"aahub {VERSION}")
        raise typer.Exit
    if ctx.invoked_subcommand != "tasks":
        finish_interrupted_closings()
    if ctx.invoked_subcommand in ("sessions", "search", "why", "config"):
        ctx.call_on_close(lambda: keep_now(warn))  # after its output, and after a change of the setting
    else:
        keep_in_background()
    if ctx.invoked_subcommand is None:
        from hub.cli.overview import show_overview

        show_overview()


def run(arguments: list[str]) -> int:
    prepare_streams()
    options = list(takewhile(lambda argument: argument != "--", arguments))
    if "--debug" in options:  # accepted after any command too
        from hub.cli.debug import start_debug_log

        arguments.remove("--debug")
        start_debug_log()
    try:
        code = typer.main.get_command(app).main(arguments, prog_name="aahub", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer's way out on a closed pipe
            return 0
        raise
    except Exception as error:
        if isinstance(sole_exception(error), BrokenPipeError):  # the reader has what it wanted
            return 0
        failure = _failure(error)
        outlast_reader()
        with suppress(OSError):
            print_failure(failure, as_json=_wants_json(options))
        if _wants_json(options) and stdout_has_failed():
            print_failure(failure)
        return failure.exit_code
    return code if isinstance(code, int) else 0


def _wants_json(options: list[str]) -> bool:
    joined = f" {' '.join(options)} "
    return "--json" in options or " --mode json " in joined or "--mode=json" in options


def _failure(error: Exception) -> Failure:
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "aahub")
        message = error.format_message().replace("Value error, ", "") or "A command is missing."
        quoting = "Put a text of several words in quotes. " if "unexpected extra argument" in message else ""
        return Failure("usage", message, f"{quoting}See `{command} --help`.")
    from hub.failures import explain

    return explain(error)
