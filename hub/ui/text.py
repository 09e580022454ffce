"""Outside text reaches a widget only through these: Textual reads a bare `str` as markup."""

from collections.abc import Iterable, Mapping
from itertools import dropwhile

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hub.failures import explain
from hub.wording.markdown import markdown
from hub.wording.tasks import short_count
from schemas.text import printable

MOST_LINES, MOST_CHARACTERS = 2_000, 150_000
_GAUGE_WIDTH = 10


def plain(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text).expandtabs(4), style))


def prose(text: str, width: int) -> Text:
    """Markdown, laid out. As a `Text` it can be selected, which Rich's own renderable cannot."""
    rows = []
    for segments in Console(width=width).render_lines(markdown(text), pad=False):
        rows.append(Text.assemble(*((printable(each.text), each.style or "") for each in segments)))
        rows[-1].rstrip()
    while rows and not rows[-1]:
        rows.pop()
    return lines(dropwhile(lambda row: not row, rows))


def lines(parts: Iterable[Text], gap: int = 0) -> Text:
    return Text("\n" * (gap + 1)).join(parts)


def dotted(*parts: Text | str | None) -> Text:
    return plain(" · ", "dim").join(plain(part) if isinstance(part, str) else part for part in parts if part)


def facts_grid(facts: Mapping[str, str], styles: Mapping[str, str] | None = None) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True, min_width=11)
    grid.add_column(overflow="fold")
    for name, value in facts.items():
        grid.add_row(plain(name, "dim"), plain(value, (styles or {}).get(name, "")))
    return grid


def gauge(used: int, window: int) -> Text:
    share = used / max(1, window)
    filled = min(_GAUGE_WIDTH, round(_GAUGE_WIDTH * share))
    colour = "red" if share > 0.9 else "yellow" if share > 0.7 else "green"
    figures = f" {short_count(used)}/{short_count(window)}".replace(".0k", "k")
    return plain("━" * filled, colour) + plain("─" * (_GAUGE_WIDTH - filled), "dim") + plain(figures)


def cut_short(text: Text, whole: str) -> Text:
    """Laying out more would stall the screen. `whole` is the command that prints all of it."""
    end = len("\n".join(text.plain[:MOST_CHARACTERS].split("\n")[:MOST_LINES]))
    if end == len(text):
        return text
    warning = plain(f"This is cut short. `{whole}` prints all of it.", "bold red")
    return lines([warning, text[:end], warning])


def failure_text(error: BaseException) -> str:
    failure = explain(error)
    return f"{failure.message}\n{failure.recovery}".strip()
