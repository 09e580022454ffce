"""`aahub resume`."""

from pathlib import Path
from typing import Annotated

import typer

from hub.cli.output import has_terminal, warn
from schemas.errors import HubError, usage_error

app = typer.Typer()

_MOST_CHOICES = 15


@app.command()
def resume(
    ref: Annotated[
        str | None,
        typer.Argument(
            metavar="[REF]", help="A session id or its start, AGENT:ID, an agent or a task id. Default: ask."
        ),
    ] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Choose from every project.")] = False,
) -> None:
    """Open a session again in its own agent, folder and account."""
    from hub.cli.person import AtTerminal
    from hub.work.resume import prepare_resume

    if not has_terminal():
        raise usage_error(
            "An agent's own UI needs a terminal.",
            "Run it in one, or go on without: aahub run --from REF --yes PROMPT",
        )
    here = Path.cwd()
    reopen = prepare_resume(_pick(here, everywhere) if ref is None else ref, here, AtTerminal())
    raise typer.Exit(reopen())


def _pick(here: Path, everywhere: bool) -> str:
    from hub.cli.session_picker import pick_session
    from hub.sessions.listing import list_sessions
    from schemas.transcript import SessionSummary

    def choices(words: str | None = None) -> list[SessionSummary]:
        found = list_sessions(here, everywhere=everywhere, search=words, tasks=False, warn=warn)
        return [each for each in found if not each.is_kept][:_MOST_CHOICES]

    if newest := choices():
        return pick_session(newest, with_folders=everywhere, search=choices)
    raise HubError(
        f"There is no session of your own to resume{'' if everywhere else ' in this project'}.",
        recovery=("" if everywhere else "`--all` looks in every project. ")
        + "`aahub sessions` also lists those of tasks, which can be named.",
        error_class="unknown_session",
    )
