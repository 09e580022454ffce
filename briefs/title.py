"""The line that aahub sends before a brief. A CLI lists a session by its first words."""

import re
from itertools import groupby

from briefs import word_cues
from briefs.passages import paragraphs
from schemas.brief import Brief
from schemas.text import one_line

_LINE = r"(?m)^[ \t>]{0,12}Handoff: .{1,200}? \(via aahub\)"


def title_line(brief: Brief) -> str:
    """It is taken from the brief as it is sent, so it tells nothing that the user took out."""
    goals = [item for item in brief.items if item.section == "User Goal" and item.provenance != "observed"]
    typed = [item for item in goals if item.provenance == "user_facts"]
    # A turn's later items are picked answers, which say little without their questions.
    typed = [next(same) for _, same in groupby(typed, lambda item: (item.origin, item.turn))]
    # Work that was cut off names the session best, and then the latest request.
    ordered = [*(item for item in typed if item.unfinished), *reversed(typed)] or goals
    name = max((_typed_part(item.text) for item in ordered), key=_names_work, default="")
    # Without what a CLI would expand, or a reader take for a label.
    name = one_line(re.sub(r"[@$#*`\[\]]|\(via aahub\)", "", name), 60)
    return f"Handoff: {name or 'unfinished work'} (via aahub)"


def _typed_part(text: str) -> str:
    """Without pasted output, and without the addresses of links."""
    typed = (text[start:end] for start, end, is_pasted in paragraphs(text) if not is_pasted)
    return re.sub(r"(?<=\])\([^)\s]*+\)|\[…\]", "", " ".join(typed)[:400])


def _names_work(text: str) -> tuple[bool, bool]:
    return not (word_cues.names_no_work(text) or word_cues.accepts(text)), bool(text)


def without_title(text: str) -> str:
    return re.sub(_LINE, "", text) if "(via aahub)" in text else text
