"""What every command prints with. Outside text goes through `plain`, never through Rich's markup."""

import sys
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

from schemas.codec import to_json
from schemas.errors import ErrorReport, Failure
from schemas.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=200 if piped else None)


def plain(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(printable(text), style=style)


def table(*headers: str) -> "Table":
    from rich.table import Table

    return Table(*headers, box=None, pad_edge=False, header_style="bold")


def print_json(value: Any) -> None:
    print(to_json(value, indent=sys.stdout.isatty()), flush=True)


def print_facts(facts: Mapping[str, str]) -> None:
    for name, value in facts.items():
        print(f"{name:<11}" + printable(value).replace("\n", "\n" + " " * 11))


def note(text: str) -> None:
    """A line for the person, kept out of stdout."""
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def print_failure(failure: Failure, *, as_json: bool = False) -> None:
    if as_json:
        print_json(ErrorReport(failure))
    else:
        note(f"error: {failure.message}\n{failure.recovery}")


def has_terminal() -> bool:
    """Whether a person can be asked. Nothing prompts without one."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, default: bool = False) -> bool:
    return typer.confirm(printable(question), default=default, err=True)
