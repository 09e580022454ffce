"""`aahub resume`."""

from pathlib import Path
from typing import Annotated

import typer

from hub.cli.output import has_terminal, warn
from schemas.errors import HubError, usage_error

app = typer.Typer()

_MOST_CHOICES = 15
_MOST_FOUND = 7
_MOST_SEARCHED = 200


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
    from hub.work.handoff import stay_with
    from hub.work.resume import prepare_resume

    if not has_terminal():
        raise usage_error(
            "An agent's own screen needs a terminal.",
            "Run it in one, or go on without: aahub run --from REF --yes PROMPT",
        )
    here = Path.cwd()
    reopen = prepare_resume(_pick(here, everywhere) if ref is None else ref, here, AtTerminal())
    raise typer.Exit(stay_with(reopen, AtTerminal()))


def _pick(here: Path, everywhere: bool) -> str:
    from hub.cli.search_views import IndexProgress
    from hub.cli.session_picker import Choices, pick_session
    from hub.sessions.index.search import search_sessions
    from hub.sessions.listing import list_sessions

    def search(words: str) -> Choices:
        hits = search_sessions(
            words, here, everywhere=everywhere, limit=_MOST_SEARCHED, warn=warn, progress=IndexProgress()
        )
        return [hit for hit in hits if not (hit.is_task or hit.is_subagent or hit.is_kept)][:_MOST_FOUND]

    own = list_sessions(here, everywhere=everywhere, tasks=False, limit=_MOST_SEARCHED, warn=warn)
    if newest := [each for each in own if not each.is_kept][:_MOST_CHOICES]:
        return pick_session(newest, with_folders=everywhere, search=search)
    raise HubError(
        f"There is no session of your own to resume{'' if everywhere else ' in this project'}.",
        recovery=("" if everywhere else "`--all` looks in every project. ")
        + "`aahub sessions` also lists those of tasks, which can be named.",
        error_class="unknown_session",
    )
