"""A session as the passages that can be found in it, each with its true author."""

from collections.abc import Iterator

from briefs.carry import may_hold_brief, split_briefs
from hub.sessions.index.bundles import Passage
from schemas.text import head_and_tail
from schemas.transcript import Entry, Transcript

LONGEST_PASSAGE = 1_000_000


def passages_of(transcript: Transcript) -> list[Passage]:
    """Not yet redacted. Of what one author said several times, the first stands."""
    first: dict[tuple[str, str], Passage] = {}
    for entry in transcript.entries:
        for passage in _passages_in(entry):
            if passage.text:
                if len(passage.text) > LONGEST_PASSAGE:
                    passage = passage._replace(text=head_and_tail(passage.text, LONGEST_PASSAGE))
                first.setdefault((passage.author, passage.text), passage)
    passages = list(first.values())
    title = transcript.title or ""
    if passages and not any(entry.text.startswith(title[:40]) for entry in transcript.entries):
        passages.append(Passage(min(1, passages[-1].turn), "unknown", "summary", title))
    return passages


def own_words(entry: Entry) -> str:
    """Its text, less any brief that the user pasted."""
    return split_briefs(entry)[0] if entry.author == "human" and may_hold_brief(entry) else entry.text


def _passages_in(entry: Entry) -> Iterator[Passage]:
    turn, author, kind = entry.turn, entry.author, entry.kind
    if entry.tool_call:
        yield Passage(turn, author, kind, entry.text or entry.tool_call.summary)
    elif entry.tool_result:
        yield Passage(turn, author, kind, entry.tool_result.excerpt)
    elif entry.todos:
        yield from (Passage(turn, author, kind, todo.text) for todo in entry.todos)
    elif author == "human" and may_hold_brief(entry):
        own, briefs = split_briefs(entry)
        yield Passage(turn, author, kind, own)
        for brief in briefs:
            yield Passage(turn, "harness", "message", "\n".join(item.text for item in brief.items))
    elif kind != "mode":
        yield Passage(turn, author, kind, entry.text)
