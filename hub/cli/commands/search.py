from pathlib import Path
from typing import Annotated

import typer

from hub.cli.output import AsJson, note, print_json, warn

app = typer.Typer()


@app.command(context_settings={"ignore_unknown_options": True})  # `--force` can be a word to look for
def search(
    words: Annotated[
        list[str], typer.Argument(help="In any order. A phrase goes in quotes: '\"a phrase\"'.")
    ],
    everywhere: Annotated[bool, typer.Option("--all", help="Every project, not only this one.")] = False,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's sessions.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="T", help="Only those active since: 3d, yesterday, 2030-01-31.")
    ] = None,
    author: Annotated[
        str | None,
        typer.Option(
            metavar="A",
            help="Only the words of: human, model, tool, harness, delegator, reviewer or unknown.",
        ),
    ] = None,
    file: Annotated[
        str | None, typer.Option(metavar="PATH", help="Only those that read or changed this file or folder.")
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="Only the best N.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find a session of any agent by words that were said, run or printed in it."""
    from hub.cli.search_options import author_named, moment_since
    from hub.cli.search_views import IndexProgress, print_hits
    from hub.failures import despite_storage
    from hub.sessions.index.search import search_sessions
    from schemas.search import SearchHits
    from schemas.text import one_line

    typed = " ".join(words)
    hits = despite_storage(
        lambda: search_sessions(
            typed,
            Path.cwd(),
            everywhere=everywhere,
            agent=agent,
            since=None if since is None else moment_since(since),
            author=None if author is None else author_named(author),
            file=file,
            limit=limit,
            warn=warn,
            progress=IndexProgress(),
        ),
        warn,
    )
    if as_json:
        print_json(SearchHits(hits))
    elif hits:
        print_hits(hits, with_folders=everywhere)
    else:
        where, wider = ("", "") if everywhere else (" in this project", " `--all` looks in every project.")
        narrowed = " that the flags allow" if agent or since or author or file else ""
        note(f"No session{where}{narrowed} has all of `{one_line(typed)}`. Try fewer words.{wider}")
