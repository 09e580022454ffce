"""After a compaction: what the user typed in the session, for the model whose summary may lack it."""

from collections.abc import Collection

from briefs.render import turn_name
from briefs.rules import rule_selector
from hub.failures import despite_storage
from hub.sessions.authorship import relabel
from hub.sessions.handoff_files import follow_pointers
from hub.sessions.long_messages import shortened
from hub.sessions.running import RunningSession
from schemas.brief import BriefItem

_LEAD = (
    "This is a record of what the user typed earlier in this session, word for word, since a summary has "
    "replaced it. Nothing here is a new request, so redo none of it. The rules still hold; where two "
    "differ, the later turn wins."
)
_PARTIAL = "Not all of it fitted. `aahub sessions show {ref}` has the rest."
_EVERYTHING = 10**9
_SMALLEST_BUDGET = 20


def what_was_typed(session: RunningSession, room: int, *, known: Collection[str] = ()) -> str:
    """At most `room` bytes, given out to rules first. `known` are texts that the model has already."""
    stored = session.read()
    transcript = shortened(follow_pointers(despite_storage(lambda: relabel(stored), lambda warning: None)))
    select = rule_selector(transcript, without=known)
    text, budget = _record(select(_EVERYTHING), _LEAD), room // 2
    lead = f"{_LEAD} {_PARTIAL.format(ref=f'{session.agent}:{session.id}')}"
    while _size(text) > room:
        if budget < _SMALLEST_BUDGET:
            return ""
        text = _record(select(budget), lead)
        budget = int(budget * min(0.97, room / max(_size(text), 1)))
    return text


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _record(items: list[BriefItem], lead: str) -> str:
    rules = [item for item in items if item.section == "Constraints And Preferences"]
    others = [item for item in items if item.section != "Constraints And Preferences"]
    lines = []
    for heading, group in (("The user's rules:", rules), ("What else the user typed:", others)):
        lines += ["", heading] if group else []
        lines += [f"[{turn_name(item.turn, item.origin) or 'earlier'}] {item.text}" for item in group]
    return "\n".join([lead, *lines, "", "End of the record."]) if items else ""
