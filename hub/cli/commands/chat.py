import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from hub.cli import run_options as options
from hub.cli.groups import Group
from hub.cli.output import AsJson, confirm, has_terminal, note, print_json
from hub.cli.task_flags import TaskFlags, with_flags
from schemas.errors import HubError, usage_error
from schemas.ids import BUILT_IN
from schemas.task import TaskSpec


class _Group(Group):
    hint = "A prompt goes after -p."


app = typer.Typer(cls=_Group)

ThreadArgument = Annotated[str, typer.Argument(metavar="REF", help="A thread's id, or its first characters.")]


@app.callback(invoke_without_command=True)
@with_flags(without=("agent", "fallback", "reviewer"))
def chat(
    ctx: typer.Context,
    prompt: Annotated[
        str | None, typer.Option("--prompt", "-p", help="Print the answer to this and exit; - reads stdin.")
    ] = None,
    role: Annotated[
        str | None,
        typer.Option("--role", metavar="R", help="The agent's role; `orchestrator` leads a team."),
    ] = None,
    resume: Annotated[
        str | None,
        typer.Option("--resume", metavar="REF", help="Go on in this thread; `hub` is the newest here."),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="REF", help="Start from a brief of this session, or a copy of this thread."
        ),
    ] = None,
    mode: Annotated[
        Literal["text", "json", "rpc"],
        typer.Option("--mode", help="json prints one event a line; rpc also takes commands on stdin."),
    ] = "text",
    *,
    flags: TaskFlags,
    yes: options.YesOption = False,
    as_json: AsJson = False,
) -> None:
    """Talk to the built-in agent."""
    if ctx.invoked_subcommand:
        return
    if mode == "rpc" and (prompt is not None or as_json):
        raise usage_error(
            "--mode rpc takes its prompts on stdin, and cannot go with -p or --json.", "Give one of them."
        )
    if resume is not None and source is not None:
        raise usage_error("--resume goes on in a thread, and --from starts a new one.", "Give one of them.")
    spec = flags.spec([])
    spec.agent, spec.kind, spec.role = BUILT_IN, "chat", role
    if resume is not None:
        _resume(spec, resume, cwd_given=flags.cwd is not None)
    if mode != "rpc":
        _check_role_and_model(spec, can_ask=has_terminal() and mode == "text" and not (as_json or yes))
    is_interactive = (
        prompt is None and mode == "text" and not as_json and has_terminal() and sys.stdout.isatty()
    )
    if not is_interactive and mode != "rpc":
        from hub.cli.prompt_input import read_request

        parts, piped_images = read_request(prompt)
        spec.prompt = [part for part in parts if part.text.strip()]
        spec.images += piped_images
        if not spec.prompt and resume is None and source is None:
            raise usage_error(
                "The prompt is empty." if prompt is not None else "A chat needs a terminal, or a prompt.",
                'Give one: aahub chat -p "explain this project".',
            )
    spec = flags.take_over(spec, source, None, "same", yes=yes)
    _start(spec, mode="terminal" if is_interactive else mode, as_json=as_json)


def _check_role_and_model(spec: TaskSpec, *, can_ask: bool) -> None:
    """Before the user is asked anything, and before there is a task."""
    from hub.agents.models import model_and_effort
    from hub.cli.model_picker import ensure_model
    from hub.config.settings import load_settings
    from hub.runtime.roles.catalog import primary_role

    settings, cwd = load_settings(), Path(spec.cwd)
    try:
        role = primary_role(spec.role or settings.default_role, cwd, settings)
    except HubError as error:
        if error.failure.class_ == "untrusted" and has_terminal():
            return  # trust is offered next
        raise
    wanted = model_and_effort(spec, BUILT_IN)[0] or role.model
    spec.model = ensure_model(settings, wanted, can_ask=can_ask) or spec.model


def _resume(spec: TaskSpec, ref: str, *, cwd_given: bool) -> None:
    from hub.sessions.threads import resolve_thread
    from hub.store.threads import locked
    from hub.tasks.worktrees import lifecycle

    info = resolve_thread(ref, Path(spec.cwd))
    spec.resume, spec.role = info.id, spec.role or info.role
    if not cwd_given and (task := lifecycle.owner_of(Path(info.cwd))):
        with locked(info.id):  # fails now if the thread is open
            lifecycle.make_ready(task)  # else a thread whose empty worktree has gone edits the user's files
        spec.previous = None if task.is_live else task.id  # a chat never queues
    if not cwd_given and Path(info.cwd).is_dir() and Path(info.cwd) != Path(spec.cwd).resolve():
        spec.cwd = info.cwd
        note(f"Working in {info.cwd}, as that thread did.")


def _start(spec: TaskSpec, *, mode: str, as_json: bool) -> None:
    from hub.cli.running import ask_first, run_and_exit

    if mode == "rpc":
        from hub.cli.streams import stop_with_user
        from hub.serve.rpc import serve_stdio

        raise typer.Exit(serve_stdio(spec, stop_with_user()))
    if mode != "terminal":
        from hub.config.settings import load_settings

        spec.role = spec.role or load_settings().default_role
        return run_and_exit(spec, detach=False, as_json=as_json, mode=mode)
    from hub.cli.chat.terminal import chat_on_terminal

    ask_first(spec)
    task, handoff = chat_on_terminal(spec)
    if handoff and not task.error:
        from hub.cli.person import AtTerminal
        from hub.work.handoff import hand_off

        raise typer.Exit(hand_off(handoff[0], Path(task.project_folder), AtTerminal(), to=handoff[1]))
    raise typer.Exit(task.exit_code)


@app.command()
def threads(
    everywhere: Annotated[bool, typer.Option("--all", help="Of every project.")] = False,
    cwd: options.ProjectOption = Path(),
    as_json: AsJson = False,
) -> None:
    """List this project's threads, the newest first."""
    from hub.cli.chat.views import print_threads
    from hub.sessions.threads import threads_in
    from hub.store.threads import list_threads
    from schemas.thread import ThreadList

    found = list_threads() if everywhere else threads_in(cwd.resolve())
    print_json(ThreadList(found)) if as_json else print_threads(found)


@app.command()
def roles(cwd: options.ProjectOption = Path()) -> None:
    """List the roles that can be used here."""
    from hub.cli.output import console, plain, table, warn
    from hub.config.settings import load_settings
    from hub.runtime.roles.catalog import Roles

    found = Roles(cwd.resolve(), load_settings())
    listing = table("Role", "Does", "Runs on", "Tools")
    for role in found.usable:
        runs_on = " ".join(filter(None, [role.agent or BUILT_IN, role.model]))
        tools = "all" if role.tools is None else ", ".join(role.tools)
        limits = {"Writes": role.writes, "Runs": role.commands, "Starts": role.spawns}
        only = [f"{verb} only: {', '.join(names)}" for verb, names in limits.items() if names is not None]
        listing.add_row(*map(plain, (role.name, role.description, runs_on, "\n".join([tools, *only]))))
    console().print(listing)
    for problem in [*found.problems, *found.ignored]:
        warn(problem)


@app.command()
def fork(ref: ThreadArgument, cwd: options.ProjectOption = Path(), as_json: AsJson = False) -> None:
    """Copy a thread, and print the copy's id."""
    from hub.sessions.threads import resolve_thread
    from hub.store.threads import fork_thread

    copy = fork_thread(resolve_thread(ref, cwd.resolve()))
    print_json(copy) if as_json else print(copy.id)


@app.command()
def delete(
    ref: ThreadArgument,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask first. Only a terminal is asked.")
    ] = False,
    cwd: options.ProjectOption = Path(),
    as_json: AsJson = False,
) -> None:
    """Delete a thread for good. The logs of its tasks stay until `aahub tasks prune`."""
    from hub.sessions.threads import resolve_thread
    from hub.store.threads import delete_thread

    info = resolve_thread(ref, cwd.resolve())
    if has_terminal() and not yes and not confirm(f"Delete {info.id[:8]}, {info.title or 'untitled'}?"):
        raise typer.Exit(1)
    delete_thread(info)
    print_json(info) if as_json else note(f"Deleted the thread {info.id[:8]}.")
