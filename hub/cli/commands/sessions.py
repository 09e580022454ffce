from pathlib import Path
from typing import Annotated

import typer

from hub.cli.groups import Group
from hub.cli.output import AsJson, note, print_json, warn

app = typer.Typer(cls=Group)


@app.callback(invoke_without_command=True)
def sessions(
    ctx: typer.Context,
    everywhere: Annotated[bool, typer.Option("--all", help="Every project, not only this one.")] = False,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only those where this was said.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the newest N.")] = None,
    subagents: Annotated[bool, typer.Option("--subagents", help="List subagents' sessions too.")] = False,
    no_tasks: Annotated[
        bool, typer.Option("--no-tasks", help="Leave out those that aahub's tasks began.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List, search and show the sessions that the agents have stored."""
    if ctx.invoked_subcommand:
        return
    from hub.failures import despite_storage
    from hub.sessions.listing import list_sessions
    from schemas.transcript import SessionList

    unread: list[str] = []
    found = despite_storage(
        lambda: list_sessions(
            Path.cwd(),
            everywhere=everywhere,
            agent=agent,
            search=search,
            limit=limit,
            subagents=subagents,
            tasks=not no_tasks,
            warn=unread.append,
        ),
        warn,
    )
    for warning in unread:
        warn(warning)
    if as_json:
        print_json(SessionList(found, unread))
    elif found:
        from hub.cli.session_views import print_sessions

        print_sessions(sorted(found, key=lambda each: each.is_task), with_folders=everywhere)
    elif unread:
        note("There may be sessions among those that could not be read.")
    else:
        what = "No sessions match" if search or agent or no_tasks else "No sessions found"
        note(f"{what}." if everywhere else f"{what} in this project. `--all` looks in every project.")


@app.command()
def show(
    ref: Annotated[
        str | None, typer.Argument(help="A session id or its start, AGENT:ID, an agent, a task id or a file.")
    ] = None,
    turn: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only this turn, in full.")] = None,
    keep_secrets: Annotated[bool, typer.Option("--keep-secrets", help="Do not redact secrets.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a session, with the true author of every entry."""
    from hub.failures import despite_storage
    from hub.sessions.viewing import view_session

    transcript = despite_storage(
        lambda: view_session(ref, Path.cwd(), turn=turn, keep_secrets=keep_secrets, on_choice=note), warn
    )
    if as_json:
        print_json(transcript)
        return
    from hub.cli.session_views import print_transcript

    print_transcript(transcript, in_full=turn is not None)
    for warning in transcript.warnings:
        warn(warning)


@app.command()
def keep(as_json: AsJson = False) -> None:
    """Bring the kept copies up to date now. With keep_sessions on, this also happens by itself."""
    from hub.config.settings import load_settings
    from hub.sessions.keeping import keep_changed
    from hub.sessions.kept import kept_dir
    from schemas.errors import usage_error

    if not load_settings().keep_sessions:
        raise usage_error("keep_sessions is off.", "Turn it on: aahub config set keep_sessions true")
    report = keep_changed(Path.cwd(), warn=warn)
    if as_json:
        print_json(report)
    else:
        note(f"Records in {kept_dir()}: {report.written} written, {report.unchanged} already up to date.")
    raise typer.Exit(1 if report.failed else 0)


@app.command()
def forget(
    ref: Annotated[str, typer.Argument(help="A session id or its start, AGENT:ID, or a task id.")],
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask first. Only a terminal is asked.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a session's kept copy and its words in the search index, for good."""
    from hub.cli.output import confirm, has_terminal
    from hub.work import forgetting

    found = forgetting.session_to_forget(ref, Path.cwd())
    name = found.summary.ref
    question = f"Forget {name}, “{found.summary.title or 'untitled'}”, for good?"
    if has_terminal() and not yes and not confirm(question):
        raise typer.Exit(1)
    result = forgetting.forget(found, Path.cwd())
    if as_json:
        return print_json(result)
    removed = "Its record is removed, and " if result.removed_record else ""
    note("\n".join([f"Forgot {name}. {removed}aahub will not list, search or keep it.", *result.remaining]))
    return None
