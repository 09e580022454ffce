"""All that the user said, once each, in order, with what came in earlier briefs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from briefs import wording
from briefs.carry import Carried, may_hold_brief, short_name, split_briefs
from briefs.passages import is_bullet, split_passages
from briefs.render import turn_name
from briefs.tokens import weigh
from briefs.turns import History, Step, closing_question, is_housekeeping, is_reply
from briefs.wording import Kind
from schemas.brief import BriefItem
from schemas.transcript import Entry

GAP = "[…]"
PASTED = "Pasted by the user, not typed."
ROUTINE = 0.1
"""Below this novelty a sentence is one of many alike, which standing rules are not."""
_SHORT_ANSWER = 16  # tokens
_ALWAYS_WEIGHED = 200
_RESEND_WINDOW = 6
_SHORT_PASTE = 240
_LOG = r"\d\d:\d\d|(?i:error|warn|fail)"


@dataclass(slots=True, eq=False)
class Passage:
    """A sentence or a pasted block. It makes no sense without its `needs`; `later` ones may overrule it.

    One that `may_lift_a_rule` allows something, in words that tie it to no rule in particular.
    """

    message: "Message"
    start: int
    end: int
    kind: Kind
    novelty: float = 1.0
    repeated: bool = False
    may_lift_a_rule: bool = False
    needs: tuple["Passage", ...] = ()
    later: tuple["Passage", ...] = ()

    @property
    def text(self) -> str:
        return self.message.text[self.start : self.end].strip()

    @property
    def is_rule(self) -> bool:
        return self.kind >= Kind.PREFERENCE

    @property
    def is_one_off(self) -> bool:
        asks = self.kind == Kind.REQUEST or self.message.kind == "command"
        return self.kind > Kind.FILLER and (asks or self.novelty < ROUTINE)


@dataclass(slots=True, eq=False, kw_only=True)
class Message:
    """`prompted_by` is what the assistant had just said or asked. `carried` is the item that it came in."""

    text: str
    turn: int | None
    kind: str = "message"
    order: int = 0
    prompted_by: Entry | None = None
    rejected: Step | None = None
    carried: BriefItem | None = None
    passages: list[Passage] = field(default_factory=list)
    typed_length: int = 0

    @property
    def origin(self) -> str | None:
        return self.carried.origin if self.carried else None

    @property
    def name(self) -> str:
        return turn_name(self.turn, self.origin)

    @property
    def typed(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.kind > Kind.FILLER]

    @property
    def is_filler(self) -> bool:
        return all(passage.kind == Kind.FILLER for passage in self.passages)

    @property
    def answers(self) -> bool:
        """Whether it takes its meaning from what the assistant said, as a few words after a question do."""
        if self.kind == "answer" or wording.agrees(self.text) or wording.declines(self.text):
            return True
        brief = weigh(self.text[:100]) <= _SHORT_ANSWER
        return brief and self.prompted_by is not None and bool(closing_question(self.prompted_by.text))


@dataclass(slots=True)
class Said:
    """`inherited` are the items of earlier briefs that are not the user's words, each with its order."""

    messages: list[Message] = field(default_factory=list)
    inherited: list[tuple[int, BriefItem]] = field(default_factory=list)
    briefs: list[Carried] = field(default_factory=list)
    resent: list[int] = field(default_factory=list)
    thinned: list[int] = field(default_factory=list)


def collect(
    history: History, clean: Callable[[str], str] = str.strip, known_to: tuple[str, ...] = ()
) -> Said:
    said = Said()
    known = set(map(short_name, known_to))
    told = ""
    rejections = {step.turn: step for step in history.steps if step.outcome == "rejected"}
    previous: Entry | None = None
    order = 0
    for entry in _thinned(history.entries, said.thinned):
        if entry.author == "model":
            previous = entry if is_reply(entry) or entry.kind == "plan" else previous
            continue
        if entry.author not in ("human", "harness") or entry.kind in ("shell", "interrupt", "mode"):
            continue
        own, briefs = split_briefs(entry)
        said.briefs += briefs
        told += "".join(item.text for brief in briefs for item in brief.items if item.origin in known)
        if told and previous is None and _repeats(clean(own), told):  # a failover sends the request again
            continue
        for item in (item for brief in briefs for item in _oldest_first(brief) if item.origin not in known):
            order += 1
            if item.provenance == "user_facts":
                said.messages.append(
                    Message(text=clean(item.text), turn=item.turn, order=order, carried=item)
                )
            else:
                said.inherited.append((order, item))
        if not own.strip() or (entry.kind == "command" and is_housekeeping(entry, history)):
            continue
        order += 1
        message = Message(
            text=clean(own), turn=entry.turn, kind=entry.kind, order=order, prompted_by=previous
        )
        if entry.kind == "answer":
            message.prompted_by = Entry(author="model", text=entry.in_reply_to or "", turn=entry.turn)
        before = history.turn(entry.turn - 1)
        if entry.kind == "feedback" or not before.finished:
            same_turn = rejections.get(entry.turn) if entry.kind == "feedback" else None
            message.rejected = rejections.get(entry.turn - 1) if not before.finished else same_turn
        said.messages.append(message)
        previous = None
    said.messages = _once_each([message for message in said.messages if message.text], said.resent)
    for message in said.messages:
        message.passages = list(_passages(message))
        message.typed_length = sum(passage.end - passage.start for passage in message.typed)
    return said


def _repeats(text: str, told: str) -> bool:
    """A brief holds the start of a long request, and has its rules apart from the rest."""
    spans = split_passages(text)[:3]
    return bool(spans) and all(text[start:end].strip()[:60] in told for start, end, _ in spans)


def _thinned(entries: list[Entry], left_out: list[int]) -> Iterator[Entry]:
    """No budget holds thousands of messages, so of the old ones only the likeliest rules are weighed."""
    old = sum(entry.author == "human" for entry in entries) - _ALWAYS_WEIGHED
    if old < 3 * _ALWAYS_WEIGHED:
        yield from entries
        return
    kinds: dict[int, Kind] = {}
    room = {Kind.RULE: 2_000, Kind.PREFERENCE: 300, Kind.STATEMENT: 300}
    for entry in entries:
        if entry.author == "human" and (old := old - 1) >= 0 and not may_hold_brief(entry):
            shape = hash(entry.text.encode("utf-8", "replace").translate(None, b"0123456789"))
            is_new = shape not in kinds
            kind = kinds[shape] = wording.strongest(entry.text) if is_new else kinds[shape]
            if not (room.get(kind) and (is_new or kind == Kind.RULE)):
                left_out.append(entry.turn)
                continue
            room[kind] -= 1
        yield entry


def _oldest_first(brief: Carried) -> list[BriefItem]:
    """Within a section, items already are in order; the goal is the latest of all."""
    ranks = {"User Goal": 2, "Constraints And Preferences": 1}
    items = sorted(brief.items, key=lambda item: ranks.get(item.section, 0))
    if len({item.origin for item in items}) == 1:
        items.sort(key=lambda item: 10**9 if item.turn is None else item.turn)
    return items


def _once_each(messages: list[Message], resent: list[int]) -> list[Message]:
    """Of a message that was sent again, with or without additions, the last copy stands."""
    kept: list[Message] = []
    flat: list[str] = []
    seen: set[str] = set()
    for message in reversed(messages):
        text = " ".join(message.text.lower().split()).rstrip(".!?。！？ ")
        stands_alone = message.kind != "answer" and not wording.is_filler(text) and not wording.declines(text)
        grown = (
            (" " in text or weigh(text[:12]) >= 3)
            and not message.carried
            and any(_extends(other, text) for other in flat[-_RESEND_WINDOW:])
        )
        if stands_alone and (text in seen or grown):
            if message.turn is not None and not message.carried:
                resent.append(message.turn)
            continue
        seen.add(text)
        flat.append(text)
        kept.append(message)
    return kept[::-1]


def _extends(later: str, text: str) -> bool:
    """Adding "0" to "fix step 1" makes another request, and quoting a rule to withdraw it is no resending."""
    if later.startswith(text):
        return not (later[len(text) :][:1].isascii() and later[len(text) :][:1].isalnum())
    return len(text) >= 40 and f". {text}" in later


def _passages(message: Message) -> Iterator[Passage]:
    text, item = message.text, message.carried
    if item and (item.section == "Constraints And Preferences" or item.note.startswith(PASTED)):
        kind = Kind.PASTE if item.note.startswith(PASTED) else Kind.RULE
        yield Passage(message, 0, len(text), kind)
        return
    previous: Passage | None = None
    heading: Passage | None = None
    for start, end, pasted in split_passages(text):
        introduced = pasted and previous and previous.is_rule and previous.text.endswith((":", "："))
        if previous and introduced and end - start < _SHORT_PASTE and not re.search(_LOG, text[start:end]):
            previous.end = end
            continue
        passage = Passage(message, start, end, Kind.PASTE if pasted else wording.classify(text[start:end]))
        if not pasted:
            heading = _tie(passage, previous, heading)
        previous = passage
        yield passage


def _tie(passage: Passage, previous: Passage | None, heading: Passage | None) -> Passage | None:
    """Tie a sentence to the one before it and to the line that heads its list. Returns that line."""
    text = passage.text
    starts_line = passage.message.text[passage.start - 1 : passage.start] == "\n"
    if heading and (is_bullet(text) or not starts_line):
        passage.needs = (heading,)
        names_rules = any(
            word in heading.text.lower() for word in ("rule", "constraint", "convention", "规", "規", "要求")
        )
        passage.kind = max(
            passage.kind, Kind.RULE if names_rules else heading.kind if heading.is_rule else passage.kind
        )
    else:
        heading = None
    if (
        previous
        and previous.kind > Kind.FILLER
        and wording.leans_back(text)
        and not (is_bullet(text) or text.endswith(":"))
    ):
        if passage.is_rule and len(previous.needs) < 2:
            passage.needs += (previous,)
        elif previous.is_rule and text.lower().startswith(("unless", "except", "but", "not ", "除非", "但")):
            previous.needs += (passage,)
    return passage if text.rstrip("*").endswith((":", "：")) else heading


def join(passages: list[Passage]) -> str:
    """These passages of one message as they were typed, with a mark where others were left out."""
    message = passages[0].message
    pieces: list[str] = []
    start = end = passages[0].start
    for passage in passages:
        if message.text[end : passage.start].strip():
            pieces.append(message.text[start:end].strip())
            start = passage.start
        end = passage.end
    pieces.append(message.text[start:end].strip())
    return (f"\n{GAP}\n" if "\n" in message.text else f" {GAP} ").join(pieces)
