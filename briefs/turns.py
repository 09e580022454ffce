"""A session's turns, what came of each, and where the last one stopped."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from briefs.clean import Cleaner
from briefs.lexicon import word_set
from schemas.tools import EDIT_TOOLS, ToolCall, ToolResult
from schemas.transcript import Entry, EntryKind, Transcript

_CAUSES = {
    "quota": "by a quota or rate limit",
    "auth": "by a failed login",
    "network": "by a network failure",
    "timeout": "by a timeout",
    "cancelled": "by an interrupt",
}
_CLI_COMMANDS = word_set(
    "/clear /exit /quit /model /compact /compress /mcp /login /logout /config /cost /status /resume /rename "
    "/help /context /usage /permissions /theme /effort /add-dir /export /memory /plugin /new /rewind /fast"
)
_COURTESY = r"anything else|can i help|what(?:'s)? next|like to work on|[还還]有什[么麼]"
_INTENT = (
    r"(?:let me (?!know)|i'll (?!keep|wait)|i will |i'm (?:going to|now )|next,? i|now i|[让讓]我|接下来我)"
)
_MOST_UNFINISHED_TURNS = 4


@dataclass(slots=True, eq=False)
class Step:
    """A call with its result. `index` is its place among the entries."""

    index: int
    turn: int
    call: ToolCall
    result: ToolResult | None = None

    @property
    def outcome(self) -> str:
        return self.result.outcome if self.result else "pending"

    @property
    def output(self) -> str:
        return self.result.excerpt if self.result else ""

    @property
    def exit_code(self) -> int | None:
        return self.result.exit_code if self.result else None

    @property
    def failed(self) -> bool:
        return self.outcome == "failed" or bool(self.exit_code)


@dataclass(slots=True)
class Turn:
    """`reply` is the last thing that the model said. A turn is `finished` if nothing came after that."""

    reply: str = ""
    finished: bool = False
    interrupted: bool = False
    calls: int = 0
    edited: tuple[str, ...] = ()


@dataclass(slots=True)
class History:
    entries: list[Entry]
    steps: list[Step] = field(default_factory=list)
    turns: dict[int, Turn] = field(default_factory=dict)

    def turn(self, number: int | None) -> Turn:
        return self.turns.get(-1 if number is None else number) or Turn()

    def last(self, kind: EntryKind) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.kind == kind), None)

    def index_of(self, entry: Entry) -> int:
        return next(index for index in reversed(range(len(self.entries))) if self.entries[index] is entry)


def read_history(entries: list[Entry]) -> History:
    history = History(entries)
    waiting: dict[str, Step] = {}
    left_in: int | None = None
    for index, entry in enumerate(entries):
        turn = history.turns.get(entry.turn) or history.turns.setdefault(entry.turn, Turn())
        if call := entry.tool_call:
            waiting[call.id] = Step(index, entry.turn, call)
            history.steps.append(waiting[call.id])
            if entry.author == "model":  # not a command that the user ran, or a task's check
                turn.calls += 1
                turn.finished &= call.name == "write_todos" or entry.turn == left_in
        if result := entry.tool_result:
            if step := waiting.pop(result.call_id, None):
                step.result = result
                if step.call.name in EDIT_TOOLS and result.outcome == "ok" and len(turn.edited) < 20:
                    turn.edited += tuple(path for path in step.call.paths if path not in turn.edited)
        elif is_reply(entry):
            turn.reply, turn.finished, turn.interrupted = entry.text, True, False
        elif entry.kind in ("interrupt", "error"):
            turn.finished, turn.interrupted = False, True
        elif entry.kind == "command" and entry.text in ("/exit", "/quit"):  # tidying up may follow
            left_in = entry.turn
    return history


def is_reply(entry: Entry) -> bool:
    return entry.author == "model" and entry.kind == "message" and bool(entry.text.strip())


def closing_question(reply: str) -> str:
    """The last paragraph of a reply, or the two last if it lists choices, when it asks the user something."""
    paragraphs = reply.rstrip().rsplit("\n\n", 2)[-2:]
    last = paragraphs[-1]
    lines = last.split("\n")
    asks = [line.rstrip("*_ )").endswith(("?", "？")) or "? " in line[-160:] for line in lines]
    listed = all(line.lstrip()[:1] in "-*123456789" for line in lines[1:])
    if asks[-1] or (any(asks) and listed):
        return "" if re.search(_COURTESY, last.lower()) else last
    if listed and last[:1] in "-*1" and paragraphs[0].rstrip("*_ ").endswith(("?", "？")):
        return "\n\n".join(paragraphs)
    return ""


def announces_more(reply: str) -> bool:
    ending = reply.rstrip()[-300:].replace("’", "'").rpartition("\n")[2].rpartition(". ")[2].lower()
    return ending.endswith((":", "：", "...", "…")) or (len(reply) < 400 and bool(re.match(_INTENT, ending)))


def is_housekeeping(entry: Entry, following: list[Entry]) -> bool:
    """Whether it is a slash command that works the CLI itself, as against asking the model for something."""
    if entry.kind != "command":
        return False
    name, _, arguments = entry.text.strip().partition(" ")
    answerer = next((each.author for each in following if each.author in ("human", "model")), None)
    return name in _CLI_COMMANDS or not (arguments or answerer == "model")


@dataclass(slots=True)
class Stop:
    """Where and how the session stopped."""

    state: Literal["finished", "unsure", "cut off", "waiting", "empty"]
    sentence: str  # for the brief's opening
    turn: int = 0
    in_plan_mode: bool = False
    step: Step | None = None  # the call that it stopped in
    open_turns: range = range(0)  # the unfinished last turn, and unfinished ones just before it


def find_stop(transcript: Transcript, history: History, clean: Cleaner) -> Stop:
    last = next((entry for entry in reversed(history.entries) if _is_progress(entry)), None)
    if last is None:
        return Stop("empty", "It did no work in this session.")
    number, turn, mode = last.turn, history.turn(last.turn), history.last("mode")
    planning, step = bool(mode and mode.text == "plan"), _open_step(history, number)
    first = number
    while first > max(0, number + 1 - _MOST_UNFINISHED_TURNS) and not history.turn(first - 1).finished:
        first -= 1
    stop = partial(Stop, turn=number, in_plan_mode=planning, step=step, open_turns=range(first, number + 1))
    in_mode = ", in plan mode" * planning
    if step and step.call.name in ("ask_user", "plan") and step.outcome == "pending" and not turn.interrupted:
        what = "answer to its question" if step.call.name == "ask_user" else "approval of its plan"
        return stop("waiting", f"It stopped in turn {number}{in_mode}, waiting for the user's {what}.")
    if not _has_ended(last, history, step, is_marked=bool(transcript.finished)):
        was_stopped = last.kind == "interrupt" or (step and step.result)
        cause = "by an interrupt" if was_stopped else "with no reason recorded"
        cause = _CAUSES.get(last.error_class or "", "by an error") if last.kind == "error" else cause
        place = "" if turn.reply or turn.calls else ", before any reply"
        if step:
            place = ", at the rejected " if step.outcome == "rejected" else ", during the "
            place += describe(step.call, clean)
        sentence = f"It was cut off in turn {number} {cause}{in_mode}{place}. That turn is not finished."
        return stop("cut off", sentence)
    if closing_question(turn.reply):
        sentence = f"It ended turn {number}{in_mode} with a question, and is waiting for the user's answer."
        return Stop("waiting", sentence, number, planning)
    if transcript.finished is False and turn.calls:
        sentence = f"It seems to have finished turn {number}{in_mode}: a reply comes last, but no end mark."
        return stop("unsure", sentence)
    return Stop("finished", f"It finished turn {number}{in_mode}.", number, planning)


def _has_ended(last: Entry, history: History, step: Step | None, *, is_marked: bool) -> bool:
    turn = history.turn(last.turn)
    if is_marked:
        return turn.finished or bool((turn.reply or turn.calls) and not turn.interrupted and not step)
    own = (each for each in history.steps[-8:] if history.entries[each.index].author == "model")
    is_unread = any(each.call.command and each.result and each.result is last.tool_result for each in own)
    return turn.finished and not (turn.calls and (is_unread or announces_more(turn.reply)))


def _is_progress(entry: Entry) -> bool:
    if entry.kind == "command":  # "/exit" asks nothing of the model
        return not is_housekeeping(entry, [])
    if entry.kind in ("interrupt", "error", "tool_call", "tool_result"):
        return entry.author != "human"
    return entry.author in ("human", "delegator", "model") and entry.kind in ("message", "answer", "feedback")


def _open_step(history: History, turn: int) -> Step | None:
    """The call that the turn ended in, if it did."""
    for step in reversed(history.steps[-8:]):
        if step.turn != turn or any(map(is_reply, history.entries[step.index + 1 :])):
            return None
        is_refusal = step.outcome == "rejected" and step is history.steps[-1]
        if is_refusal or step.outcome in ("pending", "interrupted"):
            return step
    return None


def describe(call: ToolCall, clean: Cleaner) -> str:
    if call.name in EDIT_TOOLS and call.paths:
        return f"edit of {clean.path_list(call.paths, 3)}"
    if call.command:
        return f"command {clean.code(call.command, 100)}"
    on = f" on {clean.path_list(call.paths, 2)}" if call.paths else ""
    return "plan" if call.name == "plan" else f"call {clean.code(call.native_name or call.name, 60)}{on}"
