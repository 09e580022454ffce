from typing import Annotated

import typer

from hub.cli.output import AsJson, note, print_json, warn

app = typer.Typer()


@app.command()
def doctor(
    copy: Annotated[bool, typer.Option("--copy", help="Copy it too.")] = False,
    share_paths: Annotated[bool, typer.Option("--share-paths", help="Keep paths and names.")] = False,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Add a task's event types and redacted stderr.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="REF", help="Add a session's unknown record types, and no text.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a block for a bug report, with no secret, name or path in it."""
    from pathlib import Path

    from hub.agents.diagnostics import diagnose, session_report, task_report
    from hub.failures import despite_storage
    from hub.sessions.listing import has_unreadable_sessions

    of_task = of_session = None
    if task is not None:
        from hub.store.tasks import events
        from hub.tasks.control import get_task

        found = get_task(task)
        of_task = task_report(found, (event.type for event in events(found.id)), share_paths=share_paths)
    if session is not None:
        from hub.sessions.reading import read_session

        of_session = session_report(despite_storage(lambda: read_session(session, Path.cwd()), warn))
    report = diagnose(
        share_paths=share_paths,
        task=of_task,
        session=of_session,
        warn=warn,
        has_unreadable_sessions=has_unreadable_sessions,
    )
    if as_json:
        print_json(report)
    else:
        print(report.markdown, end="", flush=True)
        note("\nPaste this into a bug report: aahub sends it nowhere. To mend an agent, see `aahub agents`.")
    if not report.agents:
        warn("The agents could not be listed. `aahub agents` says why.")
    if copy:
        from hub.clipboard import copy_text

        note(copy_text(report.markdown, name="doctor.md"))
