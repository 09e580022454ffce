"""One palette, for Textual's variables and for the colour names in `hub.wording`."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

BACKGROUND, FOREGROUND = "#14161d", "#d5d9e4"
RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN = "#f4788c", "#9ad17b", "#e6b86a", "#7aa2f7", "#bb9af7", "#6fd0dd"

THEME = Theme(
    name="aahub",
    primary=BLUE,
    secondary=MAGENTA,
    accent=CYAN,
    warning=YELLOW,
    error=RED,
    success=GREEN,
    foreground=FOREGROUND,
    background=BACKGROUND,
    surface="#1c1f2a",
    panel="#272b3a",
    variables={
        "border-blurred": "#3b4158",
        "block-cursor-background": "#2f3b5c",
        "block-cursor-foreground": FOREGROUND,
        "block-cursor-text-style": "none",
        "block-cursor-blurred-background": "#272b3a",
        "scrollbar": "#3b4158",
        "scrollbar-background": BACKGROUND,
    },
)
NAMED_COLOURS = TerminalTheme(
    Color.parse(BACKGROUND).rgb,
    Color.parse(FOREGROUND).rgb,
    [Color.parse(each).rgb for each in (BACKGROUND, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN, FOREGROUND)],
)
