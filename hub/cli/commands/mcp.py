import sys
from pathlib import Path
from typing import Annotated

import typer

from hub.cli import run_options as options
from hub.cli.task_flags import TaskFlags
from schemas.policy import Access

app = typer.Typer()


@app.command()
def mcp(
    access: Annotated[
        Access, typer.Option("--access", case_sensitive=False, help="The most access that a task can get.")
    ] = "ask",
    allow: options.AllowOption = None,
    permission_policy: options.PolicyOption = None,
    approval_timeout: options.ApprovalTimeoutOption = None,
    cwd: options.CwdOption = None,
    everywhere: Annotated[
        bool, typer.Option("--all", help="Let it search and read the sessions of every project.")
    ] = False,
) -> None:
    """Serve MCP on stdio, so that one agent can get briefs and delegate to the others."""
    from hub.cli.output import note
    from hub.serve.mcp import serve
    from hub.serve.mcp_environment import restore_environment
    from hub.serve.mcp_history import History
    from hub.serve.mcp_tasks import Delegations

    restore_environment()
    granted = TaskFlags(
        access=access,
        allow=allow,
        permission_policy=permission_policy,
        approval_timeout=approval_timeout,
        cwd=cwd,
    )
    spec = granted.spec([])
    delegations = Delegations(spec)
    if sys.stdin.isatty():
        note("This server is for an agent to start: `claude mcp add aahub -- aahub mcp`. Ctrl-D ends it.")
    serve(delegations, History(Path(spec.cwd).resolve(), everywhere=everywhere))
