import sys
from typing import Annotated

import typer

from hub.cli import run_options as flags
from schemas.policy import Access

app = typer.Typer()


@app.command()
def mcp(
    access: Annotated[
        Access, typer.Option("--access", case_sensitive=False, help="The most access that a task can get.")
    ] = "ask",
    allow: flags.AllowOption = None,
    permission_policy: flags.PolicyOption = None,
    approval_timeout: flags.ApprovalTimeoutOption = None,
    cwd: flags.CwdOption = None,
) -> None:
    """Serve MCP on stdio, so that one agent can get briefs and delegate to the others."""
    from hub.cli.output import note
    from hub.serve.mcp import serve
    from hub.serve.mcp_environment import restore_environment
    from hub.serve.mcp_tasks import Delegations

    restore_environment()
    delegations = Delegations(flags.spec_from_flags([], locals()))
    if sys.stdin.isatty():
        note("This server is for an agent to start: `claude mcp add aahub -- aahub mcp`. Ctrl-D ends it.")
    serve(delegations)
