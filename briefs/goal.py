"""Which message says what the user wants now, which ones it grew from, and which were left unfinished."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from briefs import word_cues
from briefs.messages import Message
from briefs.tokens import weigh
from briefs.turns import History, announces_more, closing_question, is_reply
from briefs.word_cues import Kind

_FEW_WORDS, _SUBSTANCE = 18, 50  # tokens
_NEAREST = 3
_LONGEST_THREAD = 12


@dataclass(slots=True)
class Goal:
    request: Message | None = None  # the latest
    earlier: list[Message] = field(default_factory=list)  # the requests that it goes on from
    after: list[Message] = field(default_factory=list)  # later messages that ask nothing new, such as "yes"
    unfinished: set[Message] = field(default_factory=set)


def find_goal(messages: list[Message], history: History) -> Goal:
    requests: list[Message] = []
    for position, message in list(enumerate(messages))[-200:]:
        before = messages[position - 1]
        is_choice = position and message.turn and before.name == message.name  # which starts no turn
        if not (is_choice and before.came_under("User Goal")) and _asks(message, requests[-1:], history):
            requests.append(message)
    requests = requests[-_LONGEST_THREAD:] or [each for each in messages if _could_be_goal(each)][-1:]
    replies = [each for each in messages if (each.came_under("User Goal") if each.carried else each.answers)]
    if not requests:
        return Goal(after=replies[-_NEAREST:])
    request = requests[-1]
    hops = (pair for pair in pairwise(requests) if pair[0].carried or pair[1].carried)
    unfinished = {
        earlier for earlier, later in (*hops, (request, None)) if _is_left_open(earlier, later, history)
    }
    start = max((each.place for each in requests if word_cues.starts_afresh(each.text)), default=(-1, 0))
    after = [each for each in replies if each.place > request.place]
    go_ahead = next((each for each in (request, *after) if word_cues.accepts(each.text[:100])), None)
    thread = {each for each in unfinished if each.place >= start}.union(_thread(requests, go_ahead, history))
    return Goal(request, [each for each in requests[:-1] if each in thread], after, unfinished)


def _is_left_open(request: Message, following: Message | None, history: History) -> bool:
    """Whether the work on a request had not come to a reply by the time of the next one."""
    work = history.entries[request.place[0] + 1 : following.place[0] if following else None]
    called = any(entry.kind == "tool_call" and entry.author == "model" for entry in work)
    if request.carried and not called:  # no work was done on it here, so its state is unchanged
        return request.carried.unfinished
    for entry in reversed(work):
        if is_reply(entry):
            return called and announces_more(entry.text)
        is_work = entry.tool_call and entry.author == "model" and entry.tool_call.name != "write_todos"
        if is_work or entry.kind in ("error", "interrupt"):
            return True
    return True


def _could_be_goal(message: Message) -> bool:
    if message.is_filler or message.kind == "answer":
        return False
    return not message.carried or message.carried.unfinished or message.came_under("User Goal")


def _asks(message: Message, previous: list[Message], history: History) -> bool:
    if not _could_be_goal(message) or (word_cues.declines(message.text) and len(message.text) < 12):
        return False
    if message.carried or any(word_cues.is_request(passage.text) for passage in message.typed):
        return True
    turn = history.turn(message.turn)
    if message.is_rule:  # it is a request too if it set the agent to work
        return bool(turn.calls) and not any(_is_left_open(each, message, history) for each in previous)
    only_heard = turn.finished and not turn.calls and len(turn.reply) < 200
    return not (only_heard and any(passage.kind >= Kind.PREFERENCE for passage in message.typed))


def _thread(requests: list[Message], go_ahead: Message | None, history: History) -> list[Message]:
    """The last few requests on the same work as the latest, and the one that began it."""
    sizes = [weigh(request.text[:400]) for request in requests]
    start = len(requests) - 1
    while start and not word_cues.starts_afresh(requests[start].text):
        # A few words, such as "add tests", mostly follow up the last request of substance.
        follows_up = max(sizes[start:]) < _FEW_WORDS and max(sizes[-1 - _NEAREST :]) > _SUBSTANCE
        # "Go ahead" accepts the whole discussion since files were last changed.
        discussion = (each for each in requests[start - 1 :] if each is not go_ahead)
        accepts_it = go_ahead and not any(history.turn(each.turn).edited for each in discussion)
        if not (follows_up or accepts_it or _goes_on_from(requests[start], requests[start - 1], history)):
            break
        start -= 1
    thread = requests[start:]
    is_fresh = word_cues.starts_afresh(thread[0].text)
    related = [each for each in requests[:start] if not is_fresh and _is_related(thread[0], each, history)]
    return thread[-1 - _NEAREST :] + ([*related, *thread][:1] if len(thread) < _LONGEST_THREAD else [])


def _goes_on_from(later: Message, earlier: Message, history: History) -> bool:
    if earlier.carried and (not later.carried or later.place[0] == earlier.place[0]):
        return earlier.came_under("User Goal")  # the session was opened for this
    turn = history.turn(None if earlier.carried else earlier.turn)
    discussed = not turn.edited and (closing_question(turn.reply) or re.search("[?？]", earlier.text[-200:]))
    continues = later.carried or discussed or _is_left_open(earlier, later, history)
    return bool(continues) or _needs_earlier_request(later) or _is_related(later, earlier, history)


def _is_related(later: Message, earlier: Message, history: History) -> bool:
    ours, theirs = word_cues.topics(later.text[:1000]), word_cues.topics(earlier.text[:1000])
    fewest = min(len(ours), len(theirs))
    same_files = set(history.turn(later.turn).edited) & set(history.turn(earlier.turn).edited)
    return len(ours & theirs) >= (1 if same_files or fewest <= 4 else max(2, fewest / 5))


def _needs_earlier_request(message: Message) -> bool:
    if not message.typed or message.is_rule or message.answers:
        return True
    return word_cues.names_no_work(message.text) or word_cues.follows_on(message.typed[0].text)
