"""`aahub brief` and `aahub brief check`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.cli.brief_options import REF_HELP, Budget, FromTurn, Goal, KeepPaths, Yes, with_goal
from hub.cli.output import AsJson, note, print_json, warn
from schemas.errors import usage_error

if TYPE_CHECKING:
    from hub.sessions.handover import Handover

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
    record: Annotated[
        Path | None,
        typer.Option("--record", metavar="FILE", help="Also write the whole session there, to search."),
    ] = None,
    copy: Annotated[bool, typer.Option("--copy", help="Review it, then copy it to the clipboard.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Cut a session down to what the next agent needs. `brief check FILE` validates a saved brief."""
    if ref == "check" or file:
        return _check(ref, file, as_json=as_json)
    from hub.cli.brief_review import needs_review, review_brief, show_brief, show_warnings
    from hub.failures import despite_storage

    if copy:
        needs_review(yes=yes)
    options = BriefOptions(target=target, from_turn=from_turn, budget=budget, keep_paths=keep_paths)
    record = _record_file(record, ref, output) if record else None
    handover = despite_storage(
        lambda: _make(ref, with_goal(options, goal), record, summarize=summarize), warn
    )
    if copy:
        handover = review_brief(handover, yes=yes, question="Copy it?")
    if handover.record and not handover.is_withheld:
        handover.record.store()
        note(f"Wrote the record to {record}.")
    made = handover.brief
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


def _record_file(path: Path, ref: str | None, output: Path | None) -> Path:
    from hub.config.paths import expanded

    full = Path(os.path.abspath(expanded(path)))  # noqa: PTH100  # as the user named it, links and all
    taken = {os.path.realpath(expanded(other)) for other in (ref, output) if other}
    if str(path) == "-" or os.path.realpath(full) in taken:
        raise usage_error(
            "The record needs a file of its own, which the brief can name.",
            "Give --record one that is neither the session nor the file of -o.",
        )
    return full


def _make(ref: str | None, options: BriefOptions, record: Path | None, *, summarize: bool) -> "Handover":
    from hub.sessions.briefing import brief_of
    from hub.sessions.handover import Handover
    from hub.sessions.reading import read_session

    transcript = read_session(ref, Path.cwd(), on_choice=note)
    if summarize:
        from hub.runtime.summarize import summarize_transcript

        wanted = [entry for entry in transcript.entries if entry.turn >= (options.from_turn or 0)]
        options = replace(options, summary=summarize_transcript(replace(transcript, entries=wanted)))
    made = None
    if record:
        from hub.sessions.recording import make_record

        made = replace(make_record(transcript, Path.cwd(), options, ref=ref), file=record)
        options = replace(options, record=str(record))
    return Handover(brief_of(transcript, Path.cwd(), options, ref=ref), made)


def _check(ref: str | None, file: Path | None, *, as_json: bool) -> None:
    from collections import Counter

    from briefs.tokens import estimate_tokens
    from hub.cli.brief_review import show_warnings
    from hub.sessions.brief_files import load_brief

    if ref != "check" or file is None:
        problem = "`brief check` needs a file." if file is None else "`brief` takes one session."
        raise usage_error(problem, "Use `aahub brief [REF]` or `aahub brief check FILE`.")
    checked = load_brief(file, strict=True)
    if as_json:
        return print_json(checked)
    labels = ", ".join(
        f"{count} {label}" for label, count in Counter(item.provenance for item in checked.items).items()
    )
    print(f"A valid brief: about {estimate_tokens(checked.markdown):,} tokens; items: {labels or 'none'}.")
    return show_warnings(checked)
