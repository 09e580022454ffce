"""A session as the Sessions screen shows it: its end, or from the turn that a search found."""

from itertools import groupby

from rich.text import Text

from hub.config.paths import from_home
from hub.sessions.redaction import redact_entries
from hub.ui.text import dotted, lines, plain
from hub.wording.sessions import entry_body, entry_label, is_talk
from schemas.search import SearchHit
from schemas.text import head_and_tail, one_line
from schemas.transcript import Entry, Transcript

PREVIEWED = 150
_AUTHOR_STYLES = {"human": "bold green", "delegator": "bold magenta", "model": "bold cyan"}
_MARKED = "black on yellow"


def preview(transcript: Transcript, hit: SearchHit | None) -> Text:
    entries = list(filter(is_talk, transcript.entries))
    place = dotted(from_home(transcript.cwd or ""), transcript.branch, transcript.model)
    place.stylize("dim")
    warnings = [plain(f"! {warning}", "yellow") for warning in transcript.warnings[:5]]
    if hit is None:
        first, last = entries[:-PREVIEWED][:1], entries[-PREVIEWED:]
        gap = _left_out(len(entries) - len(first) - len(last))
        return lines([place, *warnings, *_entries(first), *gap, *_entries(last)])
    last_turn = max((entry.turn for entry in transcript.entries), default=hit.turn)
    onward = [entry for entry in entries if entry.turn >= hit.turn]
    rest = lines([*_entries(onward[:PREVIEWED]), *_left_out(len(onward[PREVIEWED:]))])
    if words := {hit.snippet[start:end] for start, end in hit.marks}:
        rest.highlight_words(sorted(words, key=len, reverse=True), _MARKED, case_sensitive=False)
    heading = plain(f"\nFrom turn {hit.turn} of {last_turn}", "bold")
    return lines([*_match(hit), heading, place, *warnings, rest])


def _match(hit: SearchHit) -> list[Text]:
    """It comes first, since it may lie deep in a long turn, or in output that is not shown."""
    snippet = plain(hit.snippet)
    for start, end in hit.marks:
        snippet.stylize(_MARKED, start, end)
    label = plain(f"Match in turn {hit.turn}: ", "bold") + plain(
        hit.author, _AUTHOR_STYLES.get(hit.author, "")
    )
    return [label, plain("  ") + snippet]


def _left_out(count: int) -> list[Text]:
    return [plain(f"\n… {count:,} entries: `aahub sessions show` prints them all …", "dim")] if count else []


def _entries(entries: list[Entry]) -> list[Text]:
    redact_entries(entries)
    shown = []
    for label, group in groupby(
        entries, key=lambda each: each.author if each.tool_call else entry_label(each)
    ):
        same = list(group)
        shown.append(plain(f"\n{one_line(label)}", _AUTHOR_STYLES.get(same[0].author, "dim")))
        for entry in same:
            body = "\n".join(entry_body(entry)).strip()
            if entry.tool_call:
                shown.append(plain(f"  → {one_line(f'{entry.tool_call.name} {body}', 120)}", "dim"))
            else:
                shown.append(plain("  " + head_and_tail(body, 1_200).replace("\n", "\n  ")))
    return shown
