import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from hub.cli.output import has_terminal
from schemas.errors import usage_error

app = typer.Typer()


@app.command()
def ui(
    screen: Annotated[
        Literal["inbox", "agents", "sessions", "tasks", "chat", "schedules"],
        typer.Argument(
            case_sensitive=False,
            metavar="[SCREEN]",
            help="inbox, agents, sessions, tasks, chat or schedules.",
        ),
    ] = "inbox",
) -> None:
    """Open the dashboard: the inbox, agents, sessions, tasks, chat and schedules on one screen."""
    if not (has_terminal() and sys.stdout.isatty()):
        raise usage_error(
            "The dashboard needs a terminal.",
            "In a script, use `aahub agents`, `sessions`, `tasks` or `schedule list`, with --json.",
        )
    from hub.tasks.signals import stop_on_signals
    from hub.ui.app import Dashboard

    stop = stop_on_signals()
    dashboard = Dashboard(
        Path.cwd(), offer_trust=_offer_trust, first=screen, must_end=lambda: stop.is_set() or not os.isatty(0)
    )
    dashboard.run()
    raise typer.Exit(dashboard.return_code or 0)


def _offer_trust(cwd: Path, agent: str) -> None:
    from hub.cli.trust_review import offer_trust

    try:
        offer_trust(cwd, agent=agent)
    except typer.Abort:
        raise KeyboardInterrupt from None
