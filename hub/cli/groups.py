"""A command that also has subcommands."""

from typing import Any

from typer.core import TyperGroup

from schemas.errors import usage_error
from schemas.text import one_line


class Group(TyperGroup):
    """A flag that stands before the subcommand counts as that subcommand's, or is refused: never ignored."""

    hint = ""
    """For a word that is no subcommand."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if self.hint and not self.get_command(ctx, args[0]):
            raise usage_error(
                f"`{ctx.command_path}` has no command `{one_line(args[0], 40)}`.",
                f"{self.hint} The commands are {', '.join(self.commands)}.",
            )
        name, command, rest = super().resolve_command(ctx, args)
        ctx.default_map = {name: self._passed_on(ctx, command)}
        return name, command, rest

    def _passed_on(self, ctx: Any, command: Any) -> dict[str, Any]:
        takes = {flag: param.name for param in command.params for flag in param.opts}
        passed = {}
        for param in self.params:
            source = ctx.get_parameter_source(param.name)
            if source is None or source.name != "COMMANDLINE":
                continue
            if (flag := param.opts[0]) not in takes:
                whole = f"{ctx.command_path} {command.name}"
                raise usage_error(f"`{whole}` has no {flag}.", f"See `{whole} --help`.")
            passed[takes[flag]] = ctx.params[param.name]
        return passed
