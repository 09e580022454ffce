"""`aahub brief` and `aahub brief check`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.cli.brief_options import REF_HELP, Budget, FromTurn, Goal, KeepPaths, Yes, with_goal
from hub.cli.output import AsJson, note, print_json, warn
from schemas.errors import HubError

if TYPE_CHECKING:
    from schemas.brief import Brief

app = typer.Typer()


@app.command()
def brief(
    ref: Annotated[str | None, typer.Argument(metavar="[REF | check]", help=REF_HELP)] = None,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="With `check`: the brief to validate.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("--for", metavar="ID", help="Add how to continue in this agent.")
    ] = None,
    goal: Goal = None,
    from_turn: FromTurn = None,
    budget: Budget = DEFAULT_BUDGET,
    keep_paths: KeepPaths = False,
    summarize: Annotated[
        bool, typer.Option("--summarize", help="Add a summary by the built-in agent's model.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write Markdown to a file.")
    ] = None,
    copy: Annotated[bool, typer.Option("--copy", help="Review it, then copy it to the clipboard.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Cut a session down to what the next agent needs. `brief check FILE` validates a saved brief."""
    if ref == "check" or file:
        return _check(ref, file, as_json=as_json)
    from hub.cli.brief_review import needs_review, review_brief, show_brief, show_warnings

    if copy:
        needs_review(yes=yes)
    options = BriefOptions(target=target, from_turn=from_turn, budget=budget, keep_paths=keep_paths)
    made = _make(ref, with_goal(options, goal), summarize=summarize)
    if copy:
        made = review_brief(made, yes=yes, question="Copy it?")
    to_file = output is not None and str(output) != "-"
    if output and to_file:
        from hub.sessions.brief_files import save_brief

        note(save_brief(made, output, ref=ref))
    if copy:
        from hub.clipboard import copy_text

        note(copy_text(made.markdown, name="brief"))
    if as_json:
        return print_json(made)
    if sys.stdout.isatty() and not (output or copy):
        return show_brief(made)
    if not (to_file or copy):
        sys.stdout.write(made.markdown)
    return None if copy else show_warnings(made)


def _make(ref: str | None, options: BriefOptions, *, summarize: bool) -> "Brief":
    from hub.failures import despite_storage
    from hub.sessions.briefing import brief_of
    from hub.sessions.reading import read_session

    transcript = despite_storage(lambda: read_session(ref, Path.cwd(), on_choice=note), warn)
    if summarize:
        from hub.runtime.summarize import summarize_transcript

        wanted = [entry for entry in transcript.entries if entry.turn >= (options.from_turn or 0)]
        options = replace(options, summary=summarize_transcript(replace(transcript, entries=wanted)))
    return brief_of(transcript, Path.cwd(), options, ref=ref)


def _check(ref: str | None, file: Path | None, *, as_json: bool) -> None:
    from collections import Counter

    from briefs.tokens import estimate_tokens
    from hub.cli.brief_review import show_warnings
    from hub.sessions.brief_files import load_brief

    if ref != "check" or file is None:
        problem = "`brief check` needs a file." if file is None else "`brief` takes one session."
        raise HubError(
            problem, recovery="Use `aahub brief [REF]` or `aahub brief check FILE`.", error_class="usage"
        )
    checked = load_brief(file, strict=True)
    if as_json:
        return print_json(checked)
    labels = ", ".join(
        f"{count} {label}" for label, count in Counter(item.provenance for item in checked.items).items()
    )
    print(f"A valid brief: about {estimate_tokens(checked.markdown):,} tokens; items: {labels or 'none'}.")
    return show_warnings(checked)
