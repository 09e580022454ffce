"""The docs say what the program does."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from hub.cli.main import app
from scripts.reference import PAGE, reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(page for page in (ROOT / "docs").glob("*.md") if page != PAGE)]


def text_of(page):
    return page.read_text(encoding="utf-8")


def commands_in(page):
    """The arguments of each `aahub` command in the page's shell blocks."""
    for block in re.findall(r"```(?:sh|console)\n(.*?)```", text_of(page), re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|^\$ |\| |&& |bin/)aahub( .*|$)", line):
                words = shlex.split(found[1], comments=True)
                yield words[
                    : next((i for i, word in enumerate(words) if word in ("|", ">", "<", "&&", "&")), None)
                ]


def parse(command, words, parent=None):
    """Check the words as the command would, without running it."""
    context = command.make_context(command.name, list(words), parent=parent)
    if hasattr(command, "resolve_command") and (rest := [*context._protected_args, *context.args]):
        _, child, rest = command.resolve_command(context, rest)
        parse(child, rest, context)


def test_the_command_reference_is_current():
    assert text_of(PAGE) == reference(), "run `python scripts/reference.py`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links_are_real(page):
    for words in commands_in(page):
        parse(typer.main.get_command(app), words)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", text_of(linked), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        ]


def test_a_wrong_command_would_be_caught():
    assert sum(1 for page in PAGES for _ in commands_in(page)) > 40
    with pytest.raises(typer.TyperException):
        parse(typer.main.get_command(app), ["tasks", "log", "last", "--folow"])


def test_the_readme_shows_a_real_brief(sandbox):
    shown = re.search(r"```markdown\n(.*?)```", text_of(ROOT / "README.md"), re.DOTALL)[1].splitlines()
    real = iter(sandbox.aahub("brief", "example").ok().stdout.splitlines())
    assert [line for line in shown if line != "…" and line not in real] == []
