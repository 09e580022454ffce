"""Asking the user which session they mean."""

from collections.abc import Callable, Sequence

import typer

from hub.cli.output import console, note, plain, table
from hub.config.paths import from_home
from hub.wording.times import relative_time
from schemas.search import SearchHit
from schemas.text import one_line
from schemas.transcript import SessionSummary

Choices = Sequence[SessionSummary | SearchHit]
Search = Callable[[str], Choices]


def pick_session(choices: Choices, *, with_folders: bool = False, search: Search | None = None) -> str:
    """The REF of the one that they take. With `search`, an answer in words finds other choices."""
    _show(choices, with_folders)
    question = "Which session?" + (" Give its number, or words to search for" if search else "")
    while True:
        answer = typer.prompt(question, default="1", err=True).strip()
        refs = {str(number): each.ref for number, each in enumerate(choices, 1)}
        if answer in refs:
            return refs[answer]
        if search is None or (len(answer) < 3 and answer.isascii()):
            note(f"Give a number from 1 to {len(choices)}, or press Ctrl-C to stop.")
        elif found := search(answer):
            choices = found
            _show(choices, with_folders)
        else:
            note(f"No session that can be resumed matches “{one_line(answer)}”.")


def _show(choices: Choices, with_folders: bool) -> None:
    rows = table("#", "Agent", "Active", *(["Folder"] if with_folders else []), "Title")
    for number, each in enumerate(choices, 1):
        folder = [from_home(each.cwd or "")] if with_folders else []
        title = plain(each.title or each.id)
        if isinstance(each, SearchHit):
            title += plain(f"\n{each.author}: {each.snippet}", "dim")
        rows.add_row(*map(plain, (str(number), each.agent, relative_time(each.updated_at), *folder)), title)
    console(stderr=True).print(rows)
