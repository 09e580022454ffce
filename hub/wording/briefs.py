"""A brief under review."""

from briefs.carry import short_name
from briefs.render import is_statement
from briefs.tokens import estimate_tokens
from hub.sessions.handover import Handover
from schemas.brief import Brief, BriefItem
from schemas.text import some_of

PROVENANCE_STYLES = {
    "user_facts": "green",
    "assistant_interpretation": "cyan",
    "unverified_assumption": "yellow",
    "observed": "blue",
}


def lead_and_quotation(item: BriefItem) -> tuple[str, str]:
    """What aahub says, and what it quotes."""
    lead, _, quoted = item.text.partition("\n") if is_statement(item) else (item.note, "", item.text)
    return lead, quoted


def size_line(brief: Brief) -> str:
    return f"About {estimate_tokens(brief.markdown):,} tokens, {len(brief.markdown.encode()):,} bytes."


def record_line(handover: Handover) -> str:
    """Whether the record goes along, and what the next agent could then read."""
    if handover.record is None:
        return ""
    cut = " It still holds what you took out of the brief." if handover.was_cut else ""
    if handover.is_withheld:
        return f"The record is withheld.{cut}"
    names = some_of([short_name(name) for name in handover.record.sessions], 4)
    size = max(1, round(len(handover.record.text.encode()) / 1000))
    return f"The record goes along: the whole of {names}, with tool output, redacted ({size:,} kB).{cut}"
