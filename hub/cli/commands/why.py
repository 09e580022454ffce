from pathlib import Path
from typing import Annotated

import typer

from hub.cli.output import AsJson, note, print_json, warn

app = typer.Typer()


@app.command()
def why(
    file: Annotated[str, typer.Argument(help="A file, which may have been deleted since.")],
    as_json: AsJson = False,
) -> None:
    """Show the sessions that changed a file, each with what was asked and the commit."""
    from hub.cli.search_views import IndexProgress, print_file_history
    from hub.failures import despite_storage
    from hub.sessions.index.why import file_history

    history = despite_storage(
        lambda: file_history(file, Path.cwd(), warn=warn, progress=IndexProgress()), warn
    )
    if as_json:
        print_json(history)
    elif history.sessions:
        print_file_history(history)
    else:
        missing = "" if Path(history.file).exists() else ", and there is no such file now"
        note(
            f"No session's record shows a change to {history.file}{missing}.\nWhy it changed is unknown: an "
            "edit by hand, or by a script that a session ran, leaves no trace there. Try `git log`."
        )
