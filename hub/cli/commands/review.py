from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub.cli import run_options as flags
from hub.cli.output import AsJson, console, note, plain, print_json, warn

if TYPE_CHECKING:
    from schemas.task import Review

app = typer.Typer()

_SEVERITY_STYLES = {"high": "bold red", "medium": "yellow", "low": "dim"}


@app.command()
def review(
    ref: Annotated[
        str | None, typer.Argument(help="The session or task that did the work. Default: the newest.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="GITREF", help="Review all changes since this commit.")
    ] = None,
    agent: flags.AgentOption = None,
    model: flags.ModelOption = None,
    timeout: flags.TimeoutOption = None,
    as_json: AsJson = False,
) -> None:
    """Get another agent's opinion on the uncommitted work, against your goal and rules."""
    from hub.cli.running import chosen_agent, run_here
    from hub.cli.task_views import print_ending
    from hub.tasks.review import prepare_review, review_of

    subject = prepare_review(ref, Path.cwd(), base)
    spec = subject.spec
    spec.agent = chosen_agent(agent, Path(spec.cwd), avoid=[subject.author] if subject.author else [])
    spec.model, spec.timeout = model, timeout
    if spec.agent == subject.author:
        subject.notes.append(f"{spec.agent} wrote this work, so this is no second opinion.")
    note(f"{spec.agent} reviews the work" + (f" of {subject.source}." if subject.source else "."))
    for text in subject.notes:
        warn(text)
    result = review_of(run_here(spec, as_json=as_json), subject.author)
    result.warnings = [*subject.notes, *result.warnings]
    if as_json:
        print_json(result)
    else:
        _print_findings(result)
        print_ending(result)
    raise typer.Exit(result.exit_code)


def _print_findings(result: "Review") -> None:
    if not result.findings and result.error is None:
        print("No findings.")
    for finding in result.findings:
        place = finding.file if finding.line is None else f"{finding.file}:{finding.line}"
        severity = plain(finding.severity, _SEVERITY_STYLES[finding.severity])
        text = finding.text.strip().replace("\n", "\n    ")
        console().print(plain(f"{place}: ", "bold") + severity + plain(f": {text}"), soft_wrap=True)
