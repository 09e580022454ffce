"""An agent's Markdown, for a terminal."""

from markdown_it import MarkdownIt
from rich.markdown import Markdown

from schemas.text import printable

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


def markdown(text: str) -> Markdown:
    """Rich's own parser drops whatever looks like HTML, such as `<T>`, and hides where a link leads."""
    shown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    shown.parsed = _PARSER.parse(printable(text))
    for token in (inner for block in shown.parsed for inner in block.children or ()):
        if token.type == "softbreak":  # a model means its line breaks
            token.type = "hardbreak"
    return shown
