from typing import Annotated

import typer

from hub.cli import run_options as options
from hub.cli.output import AsJson
from hub.cli.task_flags import TaskFlags, with_flags

app = typer.Typer()


@app.command()
@with_flags(without=("agent", "model", "worktree"))
def compare(
    prompt: Annotated[str | None, typer.Argument(help="What to do; - reads it from stdin.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option("--agent", "-a", metavar="ID[:MODEL]", help="An agent to try. Give two or more."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="M", help="One model for all, or one for each agent, in their order."
        ),
    ] = None,
    parallel: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="How many run at once. Default: tasks.max_parallel."),
    ] = None,
    *,
    flags: TaskFlags,
    source: options.FromOption = None,
    brief: options.BriefOption = None,
    detach: options.DetachOption = False,
    worktree: Annotated[bool, typer.Option("--worktree", hidden=True)] = True,
    yes: options.YesOption = False,
    as_json: AsJson = False,
    mode: options.ModeOption = "text",
) -> None:
    """Run one prompt on several agents, each in a worktree, and set the results side by side."""
    from hub.cli.comparing import compare_and_exit
    from hub.cli.prompt_input import read_request
    from hub.tasks.compare import with_models

    spec = flags.take_over(flags.spec(*read_request(prompt)), source, brief, "copy", yes=yes)
    agents = with_models(" ".join(agent or []).replace(",", " ").split(), model or [])
    compare_and_exit(spec, agents, parallel=parallel, detach=detach, as_json=as_json, mode=mode)
