"""Markdown back to items, for a brief that may have been edited by hand or pasted."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from briefs.clean import plain_text
from briefs.render import PROVENANCES, SECTIONS, TITLE, UNFINISHED, unescape, unescape_inline
from schemas.brief import Brief, BriefItem, BriefMetadata, Provenance, Section
from schemas.errors import HubError

SCHEMA_VERSION = 1
NO_LABEL = "Written into a brief with no label."

_ITEM = r" {0,3}[-*+•] {1,3}\\?\[([A-Za-z][\w\\ -]{2,40}?)\\?(?:([,;][^\]]{0,400}))?\](?!\() ?(.*)"
_TURN = r"turn (\d{1,9})(?: of ([\w.:-]+))?|from ([\w.:-]+)"
_SECTION_NAMED = {section.lower(): section for section in SECTIONS}
_FRONT_KEYS = ("source", "kind", "schema_version", "session_id", "generated_at", "provenance")


@dataclass(slots=True)
class _Draft:
    section: Section
    provenance: Provenance | None
    label: str = ""
    lead: str = ""
    quoted: list[str] = field(default_factory=list)

    def item(self, unlabelled: Provenance) -> BriefItem:
        where, _, later = self.label.partition(";")
        turn = re.search(_TURN, where)
        item = BriefItem(
            section=self.section,
            provenance=self.provenance or unlabelled,
            text="\n".join(self.quoted),
            turn=int(turn[1]) if turn and turn[1] else None,
            origin=turn and (turn[2] or turn[3]),
            see=[found[0] for found in re.finditer(_TURN, later)],
            unfinished=later.partition(";")[0].strip() == UNFINISHED,
        )
        if self.provenance is None:
            item.text = "\n".join([self.lead, *self.quoted]).strip()
            item.note = "" if unlabelled == "user_facts" else NO_LABEL
        elif self.provenance == "observed" or not self.quoted:
            item.text = "\n".join([self.lead, *self.quoted])
        else:
            item.note = self.lead
        return item


@dataclass(slots=True)
class Reading:
    """All that could be read. `end` is the line after the last one that surely belongs to the brief."""

    front: dict[str, str] = field(default_factory=dict)
    opening: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    end: int = 0
    drafts: list[_Draft] = field(default_factory=list)
    labelled: int = 0

    def items(self, unlabelled: Provenance = "unverified_assumption") -> list[BriefItem]:
        return [draft.item(unlabelled) for draft in self.drafts]


def read_lines(lines: list[str]) -> Reading:
    reading = Reading()
    start = reading.end = _read_front_matter(lines, reading)
    draft: _Draft | None = None
    for number, line in enumerate(lines[start:], start + 1):
        bare = line.strip()
        name = bare.strip("#* ").lower()
        if not bare:
            following = lines[number] if number < len(lines) else ""
            draft = draft if draft and draft.provenance and following.startswith("  >") else None
            continue
        if name in _SECTION_NAMED or name == TITLE.lower():
            _open_section(reading, name, number)
            draft = None
        elif labelled := _labelled(line, reading, number):
            reading.drafts.append(draft := labelled)
        elif draft and bare.startswith(">"):
            draft.quoted.append(unescape(line.lstrip()[1:].removeprefix(" ")))
        elif draft and line.startswith((" ", "\t")):
            if draft.quoted:
                draft.quoted.append(unescape(bare))
            else:
                draft.lead += f" {unescape_inline(bare)}"
        elif not reading.sections and not reading.drafts:
            reading.opening.append(unescape(bare))
            continue
        else:
            draft = _unlabelled(bare, draft, reading, number)
        if not draft or draft.provenance:
            reading.end, reading.labelled = number, len(reading.drafts)
    return reading


def _read_front_matter(lines: list[str], reading: Reading) -> int:
    """The number of lines that it takes. Pasting can lose the dashes around it."""
    opened = False
    for number, line in enumerate(lines):
        key, colon, value = (part.strip() for part in line.partition(":"))
        if line.strip() == "---":
            if opened or reading.front:
                return number + 1
            opened = True
        elif colon and (key.lower() in _FRONT_KEYS or (opened and key.isidentifier())):
            reading.front[key.lower()] = value.strip("\"'")
        elif line.strip():
            return number
    return len(lines)


def _open_section(reading: Reading, name: str, number: int) -> None:
    if section := _SECTION_NAMED.get(name):
        if reading.sections and SECTIONS.index(section) <= SECTIONS.index(reading.sections[-1]):
            reading.problems.append(f'line {number}: the section "{section}" is repeated or out of order')
        reading.sections.append(section)


def _current_section(reading: Reading) -> Section:
    return reading.sections[-1] if reading.sections else "User-Provided Context"


def _labelled(line: str, reading: Reading, number: int) -> _Draft | None:
    if not (match := re.match(_ITEM, line)):
        return None
    name = match[1].replace("\\", "").strip().lower()
    provenance = next((known for known in PROVENANCES if known == name), None)
    if provenance is None:
        reading.problems.append(f'line {number}: "{name}" is not a label ({", ".join(PROVENANCES)})')
    if not reading.sections:
        reading.problems.append(f"line {number}: an item stands before the first section")
    lead = unescape_inline(match[3].strip())
    return _Draft(_current_section(reading), provenance or "unverified_assumption", match[2] or "", lead)


def _unlabelled(bare: str, draft: _Draft | None, reading: Reading, number: int) -> _Draft:
    if re.match("#{1,2} ", bare):
        reading.problems.append(f'line {number}: "{bare[:40]}" is not a section of a brief')
    if draft and draft.provenance is None and not bare.startswith(("- ", "* ")):
        draft.quoted.append(bare)
        return draft
    reading.warnings.append(f"Line {number} has no label, so it does not count as the user's words.")
    reading.drafts.append(draft := _Draft(_current_section(reading), None, lead=re.sub("^[-*>] ", "", bare)))
    return draft


def parse(markdown: str, *, strict: bool = True, unlabelled: Provenance = "unverified_assumption") -> Brief:
    """Raises HubError if it is no valid brief. Without `strict`, sections may be missing."""
    text = plain_text(markdown)
    reading = read_lines(text.split("\n"))
    metadata = _metadata(reading.front)
    missing = [section for section in SECTIONS if section not in reading.sections]
    if missing and (strict or not reading.sections):
        reading.problems.append(f"it lacks the section {', '.join(missing)}")
    if reading.problems:
        raise _invalid("; ".join(reading.problems[:5]))
    return Brief(
        markdown=text,
        metadata=metadata,
        opening="\n".join(reading.opening),
        items=reading.items(unlabelled),
        warnings=[] if unlabelled == "user_facts" else reading.warnings[:20],
    )


def _metadata(front: dict[str, str]) -> BriefMetadata:
    if not front:
        raise _invalid("it does not start with front matter")
    if missing := [key for key in _FRONT_KEYS if not front.get(key)]:
        raise _invalid(f"its front matter lacks {', '.join(missing)}")
    for key, value in (("source", "aahub"), ("kind", "agent-task-brief"), ("schema_version", SCHEMA_VERSION)):
        if front[key] != str(value):
            raise _invalid(f'its {key} is "{front[key][:40]}", and this aahub reads "{value}"')
    try:
        moment = datetime.fromisoformat(front["generated_at"])
    except ValueError:
        raise _invalid("its generated_at is not a time such as 2026-12-25T09:00:00Z") from None
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return BriefMetadata(session_id=front["session_id"], generated_at=moment)


def _invalid(problem: str) -> HubError:
    recovery = "Mend it, or make it again with `aahub brief -o FILE`. `aahub brief example` shows the form."
    return HubError(f"This is not a valid brief: {problem}.", recovery=recovery)
