"""Items to Markdown. Quoted text is escaped so that it can open no heading, label, fence or front matter."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import get_args

from briefs.clean import Cleaner, plain_text
from schemas.brief import Brief, BriefItem, BriefMetadata, Provenance, Section
from schemas.transcript import Transcript

SECTIONS: tuple[Section, ...] = get_args(Section)
PROVENANCES: tuple[Provenance, ...] = get_args(Provenance)
TITLE = "Agent Task Brief"
UNFINISHED = "unfinished"
ENDING = "End of the brief."

_LABEL = rf"(?= *+(?i:{'|'.join(PROVENANCES)}))"
_CONTAINERS = r"^((?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t]++\S))*+)"
_OPENER = re.compile(
    _CONTAINERS + r"(?:(#++(?=\s|$)|`{3,}+|~{3,}+)|(\\|<(?=[A-Za-z/!?])|[-=](?=[-=]*+[ \t]*+$)))"
)
_TAG = r"<(?=(?i:h[1-6]\b|!--|script|style|/(?:blockquote|li|ul)\b))"


def escape(line: str) -> str:
    if opener := _OPENER.match(line):
        escaped = "".join(f"\\{character}" for character in opener[2] or opener[3])
        return opener[1] + escaped + _escape_inline(line[opener.end() :])
    return _escape_inline(line)


def _escape_inline(text: str) -> str:
    if "&" in text:
        text = re.sub(r"&(?=(?:amp;)*+(?:#91|#60);)", "&amp;", text)
    if "[" in text:
        text = re.sub(rf"\[{_LABEL}", "&#91;", text)
    return re.sub(f"(?<!`){_TAG}", "&#60;", text) if "<" in text else text


def unescape(line: str) -> str:
    if "\\" in line:
        pattern = _CONTAINERS + r"((?:\\#)++|(?:\\`)++|(?:\\~)++|\\[\\<=-])"
        line = re.sub(pattern, lambda found: found[1] + found[2][1::2], line)
    return unescape_inline(line)


def unescape_inline(text: str) -> str:
    if "&" not in text:
        return text
    text = text.replace("&#91;", "[").replace("&#60;", "<")
    return re.sub(r"&amp;(?=(?:amp;)*+(?:#91|#60);)", "&", text)


def safe_name(name: str) -> str:
    """A session's id, fit for front matter and labels."""
    return re.sub(r"[^\w.:-]", "_", name, flags=re.ASCII)[:100].rstrip(":")


def session_name(transcript: Transcript, clean: Cleaner) -> str:
    return safe_name(clean.text(f"{transcript.agent}:{transcript.id}"))


def turn_name(turn: int | None, origin: str | None) -> str:
    if origin:
        return f"from {safe_name(origin)}" if turn is None else f"turn {turn} of {safe_name(origin)}"
    return "" if turn is None else f"turn {turn}"


def is_statement(item: BriefItem) -> bool:
    """Whether the first line of the text is aahub's own sentence, and not a quotation."""
    one_line = item.provenance == "unverified_assumption" and "\n" not in item.text
    return (item.provenance == "observed" or one_line) and not item.note


def label_of(item: BriefItem) -> str:
    label = ", ".join(filter(None, (item.provenance, turn_name(item.turn, item.origin))))
    label += f"; {UNFINISHED}" if item.unfinished else ""
    return f"{label}; see {', '.join(item.see)}" if item.see else label


def render_item(item: BriefItem) -> str:
    lines = plain_text(item.text).split("\n")
    lead = lines.pop(0) if is_statement(item) else plain_text(item.note).replace("\n", " ")
    quoted = "".join(f"  > {escape(line)}\n" if line else "  >\n" for line in lines)
    return f"- [{label_of(item)}] {_escape_inline(lead)}".rstrip() + f"\n{quoted}"


def render(metadata: BriefMetadata, opening: str, items: Sequence[BriefItem]) -> str:
    head = (
        f"---\nsource: {metadata.source}\nkind: {metadata.kind}\nschema_version: {metadata.schema_version}\n"
        f"session_id: {safe_name(metadata.session_id)}\n"
        f"generated_at: {metadata.generated_at.isoformat().replace('+00:00', 'Z')}\n"
        f"provenance: {' | '.join(PROVENANCES)}\n---\n# {TITLE}\n"
    )
    head += "".join(f"{escape(line)}\n" for line in plain_text(opening).split("\n") if line)
    sections = (
        f"\n## {section}\n" + "".join(render_item(item) for item in items if item.section == section)
        for section in SECTIONS
    )
    return head + "".join(sections)


def with_items(brief: Brief, items: Sequence[BriefItem]) -> Brief:
    return replace(brief, items=list(items), markdown=render(brief.metadata, brief.opening, items))


def without_items(brief: Brief, indexes: Collection[int]) -> Brief:
    """The brief less these of its `items`. A rule goes with the later turn that changed it."""
    gone = {
        turn_name(item.turn, item.origin)
        for index, item in enumerate(brief.items)
        if index in indexes
        if item.provenance == "user_facts" and item.section != "User-Provided Context"
    }
    kept = [item for index, item in enumerate(brief.items) if index not in indexes]
    while True:
        gone -= {turn_name(item.turn, item.origin) for item in kept if item.provenance == "user_facts"}
        orphans = [item for item in kept if gone.intersection(item.see)]
        if not orphans:
            return with_items(brief, kept)
        gone |= {turn_name(item.turn, item.origin) for item in orphans}
        kept = [item for item in kept if item not in orphans]
