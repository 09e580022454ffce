from typing import Annotated

import typer

from hub.cli import run_options as options
from hub.cli.output import AsJson
from hub.cli.task_flags import TaskFlags, with_flags

app = typer.Typer()


@app.command()
@with_flags()
def run(
    prompt: Annotated[str | None, typer.Argument(help="What to do; - reads it from stdin.")] = None,
    *,
    flags: TaskFlags,
    source: options.FromOption = None,
    brief: options.BriefOption = None,
    new: Annotated[
        bool, typer.Option("--new", help="With --from: start afresh, even when going back to an agent.")
    ] = False,
    detach: options.DetachOption = False,
    stdin: options.StdinOption = False,
    yes: options.YesOption = False,
    as_json: AsJson = False,
    mode: options.ModeOption = "text",
) -> None:
    """Give a task to an agent. Text or an image that is piped in beside a prompt is attached."""
    from hub.cli.prompt_input import read_request
    from hub.cli.running import run_and_exit

    spec = flags.spec(*read_request(prompt, wait_for_stdin=stdin))
    spec = flags.take_over(spec, source, brief, "same", yes=yes, chooses_agent=True, goes_back=not new)
    run_and_exit(spec, detach=detach, as_json=as_json, mode=mode)
