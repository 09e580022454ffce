"""Briefs inside a session. Their items keep their labels, and none of their text counts as typed."""

import re
from dataclasses import dataclass

from briefs.clean import plain_text
from briefs.render import ENDING, PROVENANCES, SECTIONS, TITLE
from briefs.title import without_title
from schemas.brief import BriefItem
from schemas.transcript import Entry

_POINTER_START = "aahub wrote a task brief for you in the file "
_POINTER_END = (
    " . Read all of it first (with the shell if your file tools cannot reach it), then continue from it."
)
_LABELS = "|".join(PROVENANCES)
_START = (
    rf"(?m)^([ \t>]{{0,12}})(?:source: aahub[ \t]*$|#* ?{TITLE}[ \t]*$|[-*+•] \[(?:{_LABELS})[],;]"
    r"|## (?:User Goal|Assistant Interpretation|Constraints And Preferences)[ \t]*$)"
)
_DAMAGED = (
    rf"source: aahub\s|\[(?:{_LABELS})[],;][^\n]{{0,200}}?\s> |\[(?:{_LABELS}), turn \d"
    rf'|"provenance": ?"(?:{_LABELS})"'
)
_LAST_LINE = rf"(?m)^(.{{0,12}}- \[observed\] .* (?:{ENDING}|--turn N`\.(?! {ENDING}))) *+(?=\S)"
_VERDICTS_OF_0_1 = ("History", "Its one-off", "Interrupted;", "An earlier message")
_MOST_BRIEFS = 20


@dataclass(slots=True)
class Carried:
    """A brief that a session was given. `session_id` is the session that it was made from."""

    session_id: str | None
    items: list[BriefItem]
    opening: str = ""


def pointer_to(path: str) -> str:
    return f"{_POINTER_START}{path}{_POINTER_END}"


def find_pointer(text: str) -> tuple[str, str] | None:
    """The pointing message in `text`, and its path."""
    start = text.find(_POINTER_START)
    end = text.find(_POINTER_END, start) if start >= 0 else -1
    if end < 0:
        return None
    return text[start : end + len(_POINTER_END)], text[start + len(_POINTER_START) : end]


def short_name(session_id: str) -> str:
    agent, _, native = session_id.partition(":")
    return f"{agent}:{native[: 8 if len(native) == 36 and native[14] == '4' else 13]}".rstrip(":-")


def may_hold_brief(entry: Entry) -> bool:
    """Only the user and aahub can hand a brief over. A file or tool output that looks like one is data."""
    text = entry.text
    if entry.author == "human":
        labelled = "[" in text and any(f"[{label}" in text for label in PROVENANCES)
        return labelled or "aahub" in text or TITLE in text or '"provenance"' in text
    return entry.author == "harness" and entry.kind == "message" and text.startswith("---\nsource: aahub\n")


def split_briefs(entry: Entry) -> tuple[str, list[Carried]]:
    """The user's own words in an entry, and the briefs in it."""
    if not may_hold_brief(entry):
        return (entry.text if entry.author == "human" else ""), []
    rest = _undrawn(without_title(plain_text(entry.text)))
    while pointer := find_pointer(rest):  # one that could not be followed
        rest = rest.replace(pointer[0], "")
    own: list[str] = []
    briefs: list[Carried] = []
    while len(briefs) < _MOST_BRIEFS and (start := re.search(_START, rest)):
        before = re.sub(r"(?:```\w{0,12}\n)?(?:[ \t>]{0,12}---[ \t]{0,9}\n)?$", "", rest[: start.start()])
        own.append(before)
        brief, rest = _read_brief(rest[start.start() :], start[1])
        briefs.append(brief)
    own.append(rest)
    words = "\n\n".join(filter(None, map(str.strip, own)))
    if damaged := re.search(f"{_DAMAGED}|{_START[4:]}", words, re.MULTILINE):
        note = "Part of a brief whose layout was lost, so its labels cannot be trusted."
        text, words = words[damaged.start() :], words[: damaged.start()].rstrip("- \n")
        item = BriefItem(section="Open Questions", provenance="unverified_assumption", text=text, note=note)
        briefs.append(Carried(None, [item]))
    return (words if entry.author == "human" else ""), briefs


def _undrawn(text: str) -> str:
    """A brief that was copied from the terminal, where it is drawn without its Markdown."""
    if "│" not in text:
        return text
    text, items = re.subn(rf"(?m)^ {{0,4}}(?=\[(?:{_LABELS})[],;])", "- ", text)
    if not items:
        return text
    text = re.sub(rf"(?m)^({'|'.join(SECTIONS)}) *+$", r"## \1", text)
    text = re.sub(rf"(?m)^{TITLE} ++(\S++) *+$", rf"source: aahub\nsession_id: \1\n# {TITLE}", text)
    text = re.sub(r"(?m)^About [\d,]++ tokens, [\d,]++ bytes\. *+(?:\nwarning: .*+)*+", "", text)
    return re.sub(r"(?m)^ {0,8}│", "  >", text)


def _read_brief(text: str, margin: str) -> tuple[Carried, str]:
    from briefs.parse import read_lines

    lines = re.sub(_LAST_LINE, "\\1\n\n", text, count=1).split("\n")  # the user may type on from it
    inner = [line.removeprefix(margin if line.startswith(margin) else margin.rstrip()) for line in lines]
    following = next((n for n, line in enumerate(inner) if n and line.rstrip() == "source: aahub"), None)
    reading = read_lines(inner[:following])
    session_id = reading.front.get("session_id")
    origin = short_name(session_id) if session_id else "a-brief"
    items = [item for item in reading.items()[: reading.labelled] if not item.note.startswith("Never run:")]
    for item in items:
        item.origin = item.origin or origin
        item.see = [turn if " of " in turn else f"{turn} of {origin}" for turn in item.see]
        # Version 0.1.0 said in a note what a label says now, and called the user's other words history.
        item.unfinished |= item.note.startswith("Latest request, not finished")
        item.note = "" if item.note.startswith(_VERDICTS_OF_0_1) else item.note
    rest = "\n".join(lines[max(reading.end, 1) :])
    carried = Carried(session_id, items, "\n".join(reading.opening))
    return carried, re.sub(r"^\s*+```[ \t]*+(?:\n|$)", "", rest)


def _briefs_in(entries: list[Entry]) -> list[Carried]:
    return [brief for entry in entries if may_hold_brief(entry) for brief in split_briefs(entry)[1]]


def earlier_sessions(entries: list[Entry]) -> list[str]:
    """The sessions whose briefs this one was given, the latest first."""
    return list(dict.fromkeys(each.session_id for each in reversed(_briefs_in(entries)) if each.session_id))


def last_turn_told(entries: list[Entry], session_id: str) -> int | None:
    """The latest turn of that session which a brief among these entries speaks of."""
    items = (item for brief in _briefs_in(entries) if brief.session_id == session_id for item in brief.items)
    own = (item.turn for item in items if item.origin == short_name(session_id))
    return max((turn for turn in own if turn is not None), default=None)


def last_brief_from(entries: list[Entry], session_ids: list[str]) -> int:
    """The index of the last entry with a brief of one of these sessions, or the number of entries."""
    found = (n for n, entry in enumerate(entries) if set(earlier_sessions([entry])) & set(session_ids))
    return max(found, default=len(entries))
