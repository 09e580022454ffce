from typing import Annotated

import typer

from hub.cli import run_options as flags
from hub.cli.output import AsJson

app = typer.Typer()


@app.command()
def compare(
    prompt: Annotated[str | None, typer.Argument(help="What to do; - reads it from stdin.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option("--agent", "-a", metavar="ID", help="An agent to try. Give two or more."),
    ] = None,
    parallel: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="How many run at once. Default: tasks.max_parallel."),
    ] = None,
    source: flags.FromOption = None,
    brief: flags.BriefOption = None,
    no_record: flags.NoRecordOption = False,
    cwd: flags.CwdOption = None,
    model: flags.ModelOption = None,
    access: flags.AccessOption = None,
    auto_approve: flags.AutoApproveOption = False,
    allow: flags.AllowOption = None,
    permission_policy: flags.PolicyOption = None,
    approval_timeout: flags.ApprovalTimeoutOption = None,
    detach: flags.DetachOption = False,
    worktree: Annotated[bool, typer.Option("--worktree", hidden=True)] = True,
    check: flags.CheckOption = None,
    retries: flags.RetriesOption = 0,
    schema: flags.SchemaOption = None,
    fallback: flags.FallbackOption = None,
    timeout: flags.TimeoutOption = None,
    yes: flags.YesOption = False,
    as_json: AsJson = False,
    mode: flags.ModeOption = "text",
) -> None:
    """Run one prompt on several agents, each in a worktree, and set the results side by side."""
    from hub.cli.comparing import compare_and_exit
    from hub.cli.prompt_input import read_prompt

    spec = flags.spec_from_flags(read_prompt(prompt), locals() | {"agent": None})
    if source is not None or brief is not None:
        from hub.cli.briefed_run import from_flags

        spec = from_flags(
            spec, source, brief, yes=yes, workspace="given" if cwd else "copy", chooses_agent=False
        )
    agents = " ".join(agent or []).replace(",", " ").split()
    compare_and_exit(spec, agents, parallel=parallel, detach=detach, as_json=as_json, mode=mode)
