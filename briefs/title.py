"""The line that aahub sends before a brief. A CLI lists a session by its first words."""

import re

from schemas.brief import Brief
from schemas.text import one_line

_LINE = r"(?m)^[ \t>]{0,12}Handoff: .{1,200}? \(via aahub\)"
_ENOUGH_TO_NAME_IT = 16


def title_line(brief: Brief) -> str:
    """It is taken from the brief as it is sent, so it tells nothing that the user took out."""
    goals = [item for item in brief.items if item.section == "User Goal" and item.provenance != "observed"]
    typed = [item for item in goals if item.provenance == "user_facts"]
    # Without what a CLI would expand, or a reader take for a label.
    names = [one_line(re.sub(r"[@$#*`\[\]]|\(via aahub\)", "", item.text), 60) for item in (*typed, *goals)]
    telling = (name for name in names if len(name.encode()) >= _ENOUGH_TO_NAME_IT)
    return f"Handoff: {next(telling, None) or next(filter(None, names), 'unfinished work')} (via aahub)"


def without_title(text: str) -> str:
    return re.sub(_LINE, "", text) if "(via aahub)" in text else text
