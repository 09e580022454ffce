from pathlib import Path
from typing import Annotated

import typer

from hub.cli import run_options as options
from hub.cli.output import AsJson, console, note, plain, print_json, warn
from schemas.task import NO_FINDINGS, Review, Severity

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
    focus: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to look at above all, such as `the locking`.")
    ] = None,
    fail_on: Annotated[
        Severity | None,
        typer.Option(case_sensitive=False, help="Exit 1 on a finding of this severity or a worse one."),
    ] = None,
    agent: options.AgentOption = None,
    model: options.ModelOption = None,
    timeout: options.TimeoutOption = None,
    as_json: AsJson = False,
) -> None:
    """Get another agent's opinion on the uncommitted work, against your goal and rules."""
    from hub.cli.person import AtTerminal
    from hub.cli.running import run_here
    from hub.cli.task_views import print_ending
    from hub.tasks.review import review_of
    from hub.work.review import prepare_review

    subject = prepare_review(
        ref, Path.cwd(), AtTerminal(), agent=agent, model=model, base=base, focus=focus, fail_on=fail_on
    )
    spec = subject.spec
    spec.timeout = timeout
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


def _print_findings(result: Review) -> None:
    if not result.findings and result.error is None:
        print(NO_FINDINGS)
    for finding in result.findings:
        line = plain(str(finding))
        line.highlight_regex(f": {finding.severity}(?=: )", _SEVERITY_STYLES[finding.severity])
        line.stylize("bold", 0, len(finding.place))
        console().print(line, soft_wrap=True)
