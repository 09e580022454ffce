"""All that the user said, once each, in order, with what came in earlier briefs."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from briefs import word_cues
from briefs.carry import Carried, may_hold_brief, short_name, split_briefs
from briefs.kept import is_kept
from briefs.passages import is_bullet, split_passages
from briefs.render import turn_name
from briefs.tokens import weigh
from briefs.turns import History, Step, closing_question, is_housekeeping, is_reply
from briefs.word_cues import Kind
from schemas.brief import BriefItem, Section
from schemas.transcript import Entry

ROUTINE = 0.1
"""Below this novelty a sentence is one of many alike, which standing rules are not."""
_SHORT_ANSWER = 16  # tokens
_ALWAYS_WEIGHED = 200
_RESEND_WINDOW = 6
_SHORT_PASTE = 240
_LONGEST_PROMPT = 12_000
_LOG = r"\d\d:\d\d|(?i:error|warn|fail)"
_NAMES_RULES = r"(?i).{0,30}(?:\b(?:rule|constraint|convention)s?\b|[规規][则則范範]|[约約]束|ルール).{0,20}"

Place = tuple[int, int]
"""The index of an entry, and of an item among those of a brief in it."""


@dataclass(slots=True, eq=False)
class Passage:
    """A pasted block, or a sentence together with the neighbours that it needs to be understood."""

    message: "Message"
    start: int
    end: int
    kind: Kind
    novelty: float = 1.0  # from 0 to 1: how unlike the user's other sentences it is
    repeated: bool = False  # the same words stand elsewhere
    may_lift_a_rule: bool = False
    later: tuple["Passage", ...] = ()  # those that may overrule it

    @property
    def text(self) -> str:
        return self.message.text[self.start : self.end].strip()


@dataclass(slots=True, eq=False)
class Message:
    """Something that the user typed, in this session or in one that an earlier brief tells of."""

    text: str
    turn: int | None
    place: Place
    kind: str = "message"
    prompted_by: Entry | None = None  # what the assistant had just said or asked
    rejected: Step | None = None  # the call that the user had just refused
    carried: BriefItem | None = None  # its item, if it came in an earlier brief
    passages: list[Passage] = field(default_factory=list)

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
    def is_rule(self) -> bool:
        """Whether it says nothing but rules."""
        return {passage.kind for passage in self.passages} - {Kind.FILLER} == {Kind.RULE}

    @property
    def answers(self) -> bool:
        """Whether it takes its meaning from what the assistant said, as a few words after a question do."""
        start, before = self.text[:100], self.prompted_by.text if self.prompted_by else ""
        if self.kind == "answer" or self.is_filler or word_cues.accepts(start) or word_cues.declines(start):
            return True
        return weigh(start) <= _SHORT_ANSWER and bool(closing_question(before))

    @property
    def document_start(self) -> int | None:
        """Where a pasted document begins: a text with headings that is introduced, or too long to type."""
        headings = [found.start() for found in re.finditer(r"(?m)^#{1,3} ", self.text)]
        if len(headings) < 3:
            return None
        is_introduced = self.text[: headings[0]].rstrip().endswith((":", "："))
        return headings[0] if is_introduced or len(self.text) > _LONGEST_PROMPT else None

    def came_under(self, section: Section) -> bool:
        return self.carried is not None and self.carried.section == section


@dataclass(slots=True)
class Said:
    """All that a session was told by the user and by earlier briefs."""

    messages: list[Message] = field(default_factory=list)
    inherited: list[tuple[Place, BriefItem]] = field(default_factory=list)  # briefs' items by other authors
    briefs: list[Carried] = field(default_factory=list)
    resent: list[int] = field(default_factory=list)  # turns left out because they were sent again
    thinned: list[int] = field(default_factory=list)  # turns left out of a session with very many


def collect(history: History, clean: Callable[[str], str] = str.strip, known_to: Sequence[str] = ()) -> Said:
    said = Said()
    known = set(map(short_name, known_to))
    told = ""
    rejections = {step.turn: step for step in history.steps if step.outcome == "rejected"}
    previous: Entry | None = None
    for index, entry in _thinned(history.entries, said.thinned):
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
        items = [item for brief in briefs for item in _oldest_first(brief) if item.origin not in known]
        items = [item for item in items if not is_kept(item)]
        for position, item in enumerate(items, -len(items)):
            if item.provenance == "user_facts":
                said.messages.append(Message(clean(item.text), item.turn, (index, position), carried=item))
            else:
                said.inherited.append(((index, position), item))
        if own.strip() and not is_housekeeping(entry, history.entries[index + 1 : index + 9]):
            if entry.kind == "answer":
                previous = Entry(author="model", text=entry.in_reply_to or "", turn=entry.turn)
            stopped = entry.kind in ("feedback", "message") and not history.turn(entry.turn - 1).finished
            rejected = rejections.get(entry.turn - 1) if stopped else None
            said.messages.append(Message(clean(own), entry.turn, (index, 1), entry.kind, previous, rejected))
            previous = None
    said.messages = _once_each([message for message in said.messages if message.text], said.resent)
    for message in said.messages:
        message.passages = _passages(message)
    return said


def _repeats(text: str, told: str) -> bool:
    """Whether a brief already holds this request. Only its start is compared, since briefs shorten."""
    spans = split_passages(text)[:3]
    return bool(spans) and all(text[start:end].strip()[:60] in told for start, end, _ in spans)


def _thinned(entries: list[Entry], left_out: list[int]) -> Iterator[tuple[int, Entry]]:
    """No budget holds thousands of messages, so of the old ones only the likeliest rules are weighed."""
    old = sum(entry.author == "human" for entry in entries) - _ALWAYS_WEIGHED
    if old < 3 * _ALWAYS_WEIGHED:
        yield from enumerate(entries)
        return
    kinds: dict[int, Kind] = {}
    room = {Kind.RULE: 2_000, Kind.PREFERENCE: 300, Kind.STATEMENT: 300}
    for index, entry in enumerate(entries):
        if entry.author == "human" and (old := old - 1) >= 0 and not may_hold_brief(entry):
            shape = hash(entry.text.encode("utf-8", "replace").translate(None, b"0123456789"))
            is_new = shape not in kinds
            kind = kinds[shape] = word_cues.strongest(entry.text) if is_new else kinds[shape]
            if not (room.get(kind) and (is_new or kind == Kind.RULE)):
                left_out.append(entry.turn)
                continue
            room[kind] -= 1
        yield index, entry


def _oldest_first(brief: Carried) -> list[BriefItem]:
    """Within a section, items already are in order; the goal is the latest of all."""
    ranks = {"User Goal": 2, "Constraints And Preferences": 1}
    items = sorted(brief.items, key=lambda item: ranks.get(item.section, 0))
    if len({item.origin for item in items}) == 1:
        items.sort(key=lambda item: 10**9 if item.turn is None else item.turn)
    return items


def _once_each(messages: list[Message], resent: list[int]) -> list[Message]:
    """Of a message that was sent again the last copy stands, or the first if the others are pieces of it."""
    flat = [" ".join(message.text.lower().split()).rstrip(".!?。！？ ") for message in messages]
    last = {text: position for position, text in enumerate(flat)}
    kept = []
    for position, (message, text) in enumerate(zip(messages, flat, strict=True)):
        before = flat[max(0, position - _RESEND_WINDOW) : position] if len(text) > 1_000 else []
        after = flat[position + 1 : position + _RESEND_WINDOW] if " " in text or weigh(text) >= 3 else []
        is_piece = any(text in other and text != other for other in before)
        grew = not message.carried and any(_extends(other, text) for other in after)
        is_copy = is_piece or grew or (len(text) > 30 and last[text] > position)
        if not is_copy or message.kind == "answer" or word_cues.is_filler(text):
            kept.append(message)
        elif not message.carried:
            resent.append(message.turn or 0)
    return kept


def _extends(later: str, text: str) -> bool:
    """Adding "0" to "fix step 1" makes another request, and quoting a rule to withdraw it is no resending."""
    if later.startswith(text):
        return not (later[len(text) :][:1].isascii() and later[len(text) :][:1].isalnum())
    return len(text) >= 40 and f". {text}" in later


def _passages(message: Message) -> list[Passage]:
    text = message.text
    if message.came_under("Constraints And Preferences"):
        return [Passage(message, 0, len(text), Kind.RULE)]
    passages: list[Passage] = []
    for start, end, pasted in split_passages(text):
        passage = Passage(message, start, end, Kind.PASTE if pasted else word_cues.classify(text[start:end]))
        if passages and _belongs_to(passages[-1], passage):
            passages[-1].end, passages[-1].kind = end, max(passage.kind, passages[-1].kind)
        else:
            passages.append(passage)
    if (document := message.document_start) is not None:
        for passage in (each for each in passages if each.start >= document):
            passage.kind = min(passage.kind, Kind.PREFERENCE)  # a pasted document's rules may be anyone's
        return passages
    return list(_with_lists_of_rules(passages)) if "\n" in text else passages


def _belongs_to(previous: Passage, passage: Passage) -> bool:
    """A rule goes with the sentence that it refers to, its exception, and the snippet that it introduces."""
    if max(previous.kind, passage.kind) < Kind.PREFERENCE or passage.end - previous.start > 3 * _SHORT_PASTE:
        return False
    text = passage.text
    if passage.kind == Kind.PASTE:
        return previous.text.endswith((":", "：")) and len(text) < _SHORT_PASTE and not re.search(_LOG, text)
    if previous.kind <= Kind.FILLER or passage.message.text[passage.start - 1] == "\n":
        return False
    excepts = text.lower().startswith(("unless", "except", "but", "not ", "除非", "但"))
    return excepts or (passage.kind >= Kind.PREFERENCE and word_cues.refers_back(text))


def _with_lists_of_rules(passages: list[Passage]) -> Iterator[Passage]:
    """A list is one rule if its heading says so, or if many of its items are rules."""
    blocks: list[list[Passage]] = []
    for passage in passages:
        line = passage.message.text[passage.start : passage.end]
        heading = blocks[-1][0].text if blocks else ""
        is_item = is_bullet(line) or (len(blocks[-1] if blocks else ()) > 1 and line[:1] in " \t")
        if is_item and (heading.rstrip("*").endswith((":", "：")) or heading.startswith("#")):
            blocks[-1].append(passage)
        else:
            blocks.append([passage])
    for head, *items in blocks:
        rules = sum(item.kind == Kind.RULE for item in items)
        is_named = items and head.kind != Kind.PASTE and re.fullmatch(_NAMES_RULES, head.text)
        if items and (head.kind == Kind.RULE or is_named or rules >= max(2, len(items) / 3)):
            yield Passage(head.message, head.start, items[-1].end, Kind.RULE)
        else:
            yield from (head, *items)
