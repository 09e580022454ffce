"""A brief under review."""

from briefs.render import is_statement
from briefs.tokens import estimate_tokens
from schemas.brief import Brief, BriefItem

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
