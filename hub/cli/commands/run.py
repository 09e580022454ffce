from typing import Annotated

import typer

from hub.cli import run_options as flags
from hub.cli.output import AsJson

app = typer.Typer()


@app.command()
def run(
    prompt: Annotated[str | None, typer.Argument(help="What to do; - reads it from stdin.")] = None,
    agent: flags.AgentOption = None,
    source: flags.FromOption = None,
    brief: flags.BriefOption = None,
    no_record: flags.NoRecordOption = False,
    new: Annotated[
        bool, typer.Option("--new", help="With --from: start afresh, even when going back to an agent.")
    ] = False,
    cwd: flags.CwdOption = None,
    model: flags.ModelOption = None,
    access: flags.AccessOption = None,
    auto_approve: flags.AutoApproveOption = False,
    allow: flags.AllowOption = None,
    permission_policy: flags.PolicyOption = None,
    approval_timeout: flags.ApprovalTimeoutOption = None,
    detach: flags.DetachOption = False,
    worktree: flags.WorktreeOption = False,
    check: flags.CheckOption = None,
    retries: flags.RetriesOption = 0,
    schema: flags.SchemaOption = None,
    fallback: flags.FallbackOption = None,
    timeout: flags.TimeoutOption = None,
    stdin: Annotated[bool, typer.Option("--stdin", help="Wait for piped input, however slow.")] = False,
    yes: flags.YesOption = False,
    as_json: AsJson = False,
    mode: flags.ModeOption = "text",
) -> None:
    """Give a task to an agent. Text piped in beside a prompt is attached as data."""
    from hub.cli.prompt_input import read_prompt
    from hub.cli.running import run_and_exit

    spec = flags.spec_from_flags(read_prompt(prompt, wait_for_stdin=stdin), locals())
    if source is not None or brief is not None:
        from hub.cli.briefed_run import from_flags

        spec = from_flags(
            spec, source, brief, yes=yes, workspace="given" if cwd else "same", goes_back=not new
        )
    run_and_exit(spec, detach=detach, as_json=as_json, mode=mode)
