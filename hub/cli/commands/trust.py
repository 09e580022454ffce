from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub.cli.output import AsJson, confirm, has_terminal, note, print_json

if TYPE_CHECKING:
    from hub.policy.brought import BroughtFile

SHOWN_CHARACTERS = 20_000
SHOWN_OF_MARKDOWN = 1_000
"""Of a skill or a command, it is the front matter that can run something."""

app = typer.Typer()
_offered: set[Path] = set()

Folder = Annotated[Path, typer.Option("--cwd", exists=True, file_okay=False, help="The project's folder.")]


@app.callback(invoke_without_command=True)
def trust(
    ctx: typer.Context,
    revoke: Annotated[bool, typer.Option("--revoke", help="Forget all trust in this project.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Agree without being asked.")] = False,
    cwd: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Show the agent settings, hooks and plugins that this project brings, and let them take effect."""
    if ctx.invoked_subcommand:
        return
    from hub.policy import trust as store
    from schemas.errors import HubError

    if revoke:
        store.revoke(cwd)
    elif not _review(cwd, yes=yes, ask=has_terminal() and not as_json) and not as_json:
        raise HubError(
            "Nothing was trusted."
            if has_terminal()
            else "Nothing was trusted, as there is no terminal to ask on.",
            recovery="To agree to these files, run `aahub trust --yes`.",
            error_class="untrusted",
        )
    report = store.trust_report(cwd)
    if as_json:
        print_json(report)
    elif revoke:
        _say(f"{report.project} is no longer trusted.")
    elif not report.trusted:
        raise HubError(
            "The files changed while you were reading them.",
            recovery="Run `aahub trust` again.",
            error_class="untrusted",
        )
    elif not report.files:
        _say(f"{report.project} brings no agent settings, so there is nothing to trust.")
    else:
        _say(f"Trusted in {report.project}, until they change:")
        for file in report.files:
            _say(f"  {file.path} ({file.agent})")


@app.command()
def defaults(
    agent: Annotated[str | None, typer.Option(help="The agent that runs tasks here.")] = None,
    access: Annotated[str | None, typer.Option(help="read, ask or edit.")] = None,
    allow: Annotated[list[str] | None, typer.Option(help="Allow a command, such as 'pnpm *'.")] = None,
    check: Annotated[str | None, typer.Option(help="The command that decides a task's status.")] = None,
    setup: Annotated[str | None, typer.Option(help="The command that prepares a new worktree.")] = None,
    cwd: Folder = Path(),
) -> None:
    """Save this project's defaults in .aahub/config.toml, and trust that file. An empty value removes one."""
    from hub.policy.project import save_defaults
    from schemas.errors import HubError

    if agent:
        from hub.agents.catalog import find_adapter

        agent = find_adapter(agent).id
    given = {"agent": agent, "access": access, "check": check, "setup": setup}
    values = {key: value for key, value in given.items() if value is not None}
    if not values and not allow:
        raise HubError(
            "There is nothing to save.",
            recovery="Name a default, as in `aahub trust defaults --access edit --allow 'pnpm *'`.",
            error_class="usage",
        )
    _say(f"Saved and trusted {save_defaults(cwd, values, allow or [])}.")


def offer_trust(cwd: Path, *, agent: str | None = None) -> bool:
    """On a terminal, show what is not trusted yet and ask. Returns whether the project is trusted now.

    With `agent`, it asks only if that agent or aahub itself has an untrusted file. A process asks once.
    """
    from hub.policy.trust import is_trusted, untrusted_files
    from hub.task_marker import calling_tasks

    if not has_terminal() or calling_tasks() or cwd in _offered:
        return is_trusted(cwd)
    if agent and not (untrusted_files(cwd, agent=agent) or untrusted_files(cwd, agent="hub")):
        return is_trusted(cwd)
    _offered.add(cwd)
    return _review(cwd, yes=False, ask=True) and is_trusted(cwd)


def _review(cwd: Path, *, yes: bool, ask: bool) -> bool:
    from hub.policy.brought import brought_files
    from hub.policy.trust import grant, state_of

    pending = [file for file in brought_files(cwd) if state_of(file) != "trusted"]
    if not pending:
        return True
    note("This project brings agent settings. They can run programs as you, and send your keys elsewhere.")
    for file in pending:
        note(f"\n{_one_line(file.name)} ({file.agent}, {state_of(file)})\n{_preview(file)}")
    if yes or (ask and confirm("\nTrust these files?")):
        grant(cwd, pending)
        return True
    return False


def _preview(file: "BroughtFile") -> str:
    """Not redacted as a whole, since a command could hide behind a mask. Only a `.env` loses its secrets."""
    from hub.policy.brought import read_content
    from schemas.text import decode, visible

    text = decode(read_content(file.path)).replace("\r\n", "\n")
    if "\0" in text:
        return "  (binary)"
    if file.path.name.startswith(".env"):
        from briefs.redact import redact

        text = redact(text)
    text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    limit = SHOWN_OF_MARKDOWN if file.path.suffix == ".md" else SHOWN_CHARACTERS
    shown = [f"(a link to {_one_line(str(file.path.readlink()))})"] if file.path.is_symlink() else []
    shown += [f"| {visible(line)}" for line in text[:limit].split("\n") if line]
    if len(text) > limit:
        shown.append(f"({len(text) - limit:,} more characters: read them in the file)")
    return "\n".join(f"  {line}" for line in shown or ["(empty)"])


def _one_line(name: str) -> str:
    from schemas.text import visible

    return visible(name).replace("\n", "\\n")


def _say(text: str) -> None:
    print(_one_line(text))
