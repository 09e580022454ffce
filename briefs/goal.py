"""Which message says what the user wants now, and which ones it grew from."""

import re
from dataclasses import dataclass, field

from briefs import wording
from briefs.messages import Message, Passage
from briefs.turns import History
from briefs.wording import Kind

_FOLLOWS_ON = (
    r"\W*+(?:(?:ok(?:ay)?|hmm|now|great|thanks|please|can (?:you|we))\W++)*+(?:also|and|but|no|nope|yes|so"
    r"|instead|actually|still|again|same"
    r"|that|this|it|they|those|wait|why|what about|the (?:first|second|other|issue))\b"
    r"|(?:\S++ ){1,3}(?:it\b|them\b|(?:that|this|those)(?:\W*+$|[,.?]| (?:one|in|to|for|instead"
    r"|similar)\b))|.{0,80}\b(?:too|as well|again|instead|still)\b"
    r"|不[对對是]|[还還]|也|再|那|另外|.{0,12}(?:[这這那][个個样樣]|它|上面)"
)
_STARTS_AFRESH = (
    r"\b(?:(?:new|different|separate|another|next|other) (?:task|topic|thing|subject|question|problem)"
    r"|unrelated|something (?:else|different)"
    r"|moving on|switch(?:ing)? (?:gears|topics)|forget (?:that|all|about))\b|[换換]一?[个個]|新的?"
    r"(?:任[务務]|需求)"
)
_LONGEST_THREAD = 8


@dataclass(slots=True)
class Goal:
    """`after` are the later messages that ask for nothing new, such as "yes" or a rule."""

    request: Message | None = None
    roots: list[Message] = field(default_factory=list)
    after: list[Message] = field(default_factory=list)


def find_goal(messages: list[Message], history: History) -> Goal:
    asking = (n for n in reversed(range(len(messages))) if _asks_for_work(messages[n], history))
    fallback = (n for n in reversed(range(len(messages))) if _could_be_goal(messages[n]))
    position = next(asking, None)
    if position is None and (position := next(fallback, None)) is None:
        return Goal(after=messages[-3:])
    request = messages[position]
    if request.carried:
        same_brief = [
            each for each in messages[:position] if each.carried and each.carried.section == "User Goal"
        ]
        return Goal(request, same_brief[-2:], messages[position + 1 :])
    earlier = [each for each in messages[max(0, position - 60) : position] if _asks_for_work(each, history)]
    return Goal(request, _roots(request, earlier, history), messages[position + 1 :])


def separable_rules(message: Message) -> set[Passage]:
    """The firm rules in a request, with the sentences that they need, where both make sense apart."""
    asking = {passage for passage in message.typed if wording.is_request(passage.text)}
    if not asking:
        asking = {passage for passage in message.typed[:1] if passage.kind != Kind.RULE}
    rules = {passage for passage in message.typed if passage.kind == Kind.RULE} - asking
    apart = rules.union(*(rule.needs for rule in rules)) - asking if asking else set()
    for passage in reversed(message.passages):  # what the request needs stays with it
        if passage not in apart:
            apart.difference_update(passage.needs)
    for passage in message.passages:  # and so does what needs the request
        if not apart.issuperset(passage.needs):
            apart.discard(passage)
    return apart


def _could_be_goal(message: Message) -> bool:
    return not message.is_filler and message.kind != "answer" and not message.carried


def _asks_for_work(message: Message, history: History) -> bool:
    if message.carried:
        return message.carried.section == "User Goal" and not message.is_filler
    if not _could_be_goal(message) or (wording.declines(message.text) and len(message.text) < 12):
        return False
    typed = message.typed
    proposes = bool(
        re.match(r"(?i)(?:can|could) we|let'?s ", message.text) and history.turn(message.turn).edited
    )
    if not typed or proposes or any(wording.is_request(passage.text) for passage in typed):
        return True
    if all(passage.kind == Kind.RULE or len(passage.text) < 25 for passage in typed) and any(
        p.kind == Kind.RULE for p in typed
    ):
        return False
    turn = history.turn(message.turn)
    return not (
        any(passage.is_rule for passage in typed)
        and turn.finished
        and not turn.calls
        and len(turn.reply) < 200
    )


def _leans_on_earlier(message: Message) -> bool:
    if (
        not message.typed
        or message.rejected
        or message.kind == "feedback"
        or message.answers
        or re.fullmatch(r"/\S+", message.text)
    ):
        return True
    opening = " ".join(message.typed[0].text.lower().split())[:200]
    about = wording.topics(message.text[:400])
    return (
        bool(re.match(_FOLLOWS_ON, opening))
        or len(about) < 2
        or (len(about) < 4 and bool(about & {"commit", "push"}))
    )


def _roots(request: Message, earlier: list[Message], history: History) -> list[Message]:
    """The first request of the thread, and the nearest one too if this one says little by itself."""
    thread = [request]
    for previous in reversed(earlier):
        current = thread[-1]
        if re.search(_STARTS_AFRESH, current.text[:200].lower()):
            break
        if not (_leans_on_earlier(current) or any(_related(each, previous, history) for each in thread)):
            break
        thread.append(previous)
        if len(thread) > _LONGEST_THREAD:  # no start in sight: all is related, so none of it is the root
            thread = thread[: 1 + _leans_on_earlier(request)]
            break
    nearest = thread[1:2] if _leans_on_earlier(request) else []
    return list(dict.fromkeys([*thread[1:][-1:], *nearest]))


def _related(later: Message, earlier: Message, history: History) -> bool:
    ours, theirs = wording.topics(later.text[:1000]), wording.topics(earlier.text[:1000])
    shared = len(ours & theirs)
    same_files = set(history.turn(later.turn).edited) & set(
        history.turn(None if earlier.carried else earlier.turn).edited
    )
    if same_files and later.order - earlier.order == 1 and re.match(r"(?i)\w+ the ", later.text):
        return True
    if same_files or earlier.carried:
        return shared >= 1
    return shared >= max(2, min(len(ours), len(theirs)) / 5) or (
        shared >= 1 and min(len(ours), len(theirs)) <= 4
    )
