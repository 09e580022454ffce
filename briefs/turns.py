"""A session's turns, what came of each, and where the last one stopped."""

from dataclasses import dataclass, field
from typing import Literal

from briefs.clean import Cleaner
from briefs.lexicon import word_set
from schemas.tools import EDIT_TOOLS, SUBAGENT_TOOLS, ToolCall, ToolResult
from schemas.transcript import Entry, Transcript

_CAUSES = {
    "quota": "by a quota or rate limit",
    "auth": "by a failed login",
    "network": "by a network failure",
    "timeout": "by a timeout",
    "cancelled": "by an interrupt",
}


@dataclass(slots=True)
class Step:
    """A call with its result. `index` is its place among the entries."""

    index: int
    turn: int
    call: ToolCall
    result: ToolResult | None = None

    @property
    def outcome(self) -> str:
        return self.result.outcome if self.result else "pending"


@dataclass(slots=True)
class Turn:
    """`reply` is the last thing that the model said. A turn is `finished` if nothing came after that."""

    reply: str = ""
    finished: bool = False
    interrupted: bool = False
    calls: int = 0
    edited: tuple[str, ...] = ()

    @property
    def has_response(self) -> bool:
        return bool(self.reply or self.calls)


@dataclass(slots=True)
class History:
    entries: list[Entry]
    steps: list[Step] = field(default_factory=list)
    turns: dict[int, Turn] = field(default_factory=dict)

    def turn(self, number: int | None) -> Turn:
        return self.turns.get(-1 if number is None else number) or Turn()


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
    return (
        entry.author == "model" and entry.kind == "message" and bool(entry.text) and not entry.text.isspace()
    )


def closing_question(reply: str) -> str:
    """The last paragraph of a reply, or the two last if it lists choices, when it asks the user something."""
    paragraphs = reply.rstrip().rsplit("\n\n", 2)[-2:]
    last = paragraphs[-1]
    lines = last.split("\n")
    asks = [line.rstrip("*_ )").endswith(("?", "？")) or "? " in line[-160:] for line in lines]
    listed = all(line.lstrip()[:1] in "-*123456789" for line in lines[1:])
    if asks[-1] or (any(asks) and listed):
        courtesies = (
            "anything else",
            "can i help",
            "what next",
            "what's next",
            "like to work on",
            "还有什么",
            "還有什麼",
        )
        return "" if any(words in last.lower() for words in courtesies) else last
    if listed and last[:1] in "-*1" and paragraphs[0].rstrip("*_ ").endswith(("?", "？")):
        return "\n\n".join(paragraphs)
    return ""


@dataclass(slots=True)
class Stop:
    state: Literal["finished", "cut off", "waiting", "empty"]
    turn: int
    sentence: str
    in_plan_mode: bool = False
    step: Step | None = None


def find_stop(transcript: Transcript, history: History, clean: Cleaner) -> Stop:
    entries = history.entries
    last = next((entry for entry in reversed(entries) if _is_progress(entry, history)), None)
    if last is None:
        return Stop("empty", 0, "It did no work in this session.")
    number, turn = last.turn, history.turn(last.turn)
    mode = next((entry.text for entry in reversed(entries) if entry.kind == "mode"), "")
    planning = ", in plan mode" if mode == "plan" else ""
    step = _open_step(history, number)
    stop = Stop("cut off", number, "", mode == "plan", step)
    if step and step.call.name in ("ask_user", "plan") and step.outcome == "pending" and not turn.interrupted:
        what = "answer to its question" if step.call.name == "ask_user" else "approval of its plan"
        stop.state, stop.sentence = (
            "waiting",
            f"It stopped in turn {number}{planning}, waiting for the user's {what}.",
        )
    elif (turn.finished and (transcript.finished or not _announces_more(turn.reply) or not turn.calls)) or (
        transcript.finished and turn.has_response and not turn.interrupted and not step
    ):
        stop.state, stop.sentence, stop.step = "finished", f"It finished turn {number}{planning}.", None
        if transcript.finished is False:
            stop.sentence = (
                f"It seems to have finished turn {number}{planning}: the record ends with a reply, and no "
                "end mark."
            )
        if closing_question(turn.reply):
            stop.state = "waiting"
            stop.sentence = (
                f"It ended turn {number}{planning} with a question, and is waiting for the user's answer."
            )
    else:
        if last.kind == "error":
            cause = _CAUSES.get(last.error_class or "", "by an error")
        elif last.kind == "interrupt" or (step and step.outcome in ("interrupted", "rejected")):
            cause = "by an interrupt"
        else:
            cause = "with no reason recorded"
        place = "" if turn.has_response else ", before any reply"
        if step:
            place = (
                f", {'at the rejected' if step.outcome == 'rejected' else 'during the'} "
                f"{describe(step.call, clean)}"
            )
        stop.sentence = (
            f"It was cut off in turn {number} {cause}{planning}{place}. That turn is not finished."
        )
    return stop


def _announces_more(reply: str) -> bool:
    ending = reply.rstrip()[-300:].replace("’", "'").rpartition("\n")[2].rpartition(". ")[2].lower()
    intents = (
        "let me ",
        "i'll ",
        "i will ",
        "i'm going to",
        "i'm now ",
        "next i",
        "next, i",
        "now i",
        "让我",
        "讓我",
        "接下来我",
    )
    return ending.endswith((":", "：", "...", "…")) or (
        ending.startswith(intents)
        and not ending.startswith(("let me know", "i'll keep", "i'll wait"))
        and len(reply) < 400
    )


def _is_progress(entry: Entry, history: History) -> bool:
    if entry.kind == "command":  # "/exit" asks nothing of the model
        return " " in entry.text.strip() and not is_housekeeping(entry, history)
    if entry.kind in ("interrupt", "error", "tool_call", "tool_result"):
        return entry.author != "human"
    return entry.author in ("human", "delegator", "model") and entry.kind in ("message", "answer", "feedback")


def is_housekeeping(command: Entry, history: History) -> bool:
    """Whether a slash command works the CLI itself, as against asking the model for something."""
    name, _, arguments = command.text.strip().partition(" ")
    own = word_set(
        "/clear /exit /quit /model /compact /compress /mcp /login /logout /config /cost /status /resume "
        "/rename "
        "/help /context /usage /permissions /theme /effort /add-dir /export /memory /plugin /new /rewind "
        "/fast"
    )
    return name in own or not (arguments or history.turn(command.turn).has_response)


def _open_step(history: History, turn: int) -> Step | None:
    """The call that the turn ended in, if it did."""
    for step in reversed(history.steps[-8:]):
        if step.turn != turn or any(map(is_reply, history.entries[step.index + 1 :])):
            return None
        if step.outcome in ("pending", "interrupted") or (
            step.outcome == "rejected" and step is history.steps[-1]
        ):
            return step
    return None


def describe(call: ToolCall, clean: Cleaner) -> str:
    if call.name in EDIT_TOOLS and call.paths:
        return f"edit of {clean.path_list(call.paths, 3)}"
    if call.command:
        return f"command {clean.code(call.command, 100)}"
    if call.name == "plan":
        return "plan"
    if call.name in SUBAGENT_TOOLS:
        task = str(call.args.get("description") or call.native_name or call.name)
        return f"subagent call {clean.code(task, 60)}"
    on = f" on {clean.path_list(call.paths, 2)}" if call.paths else ""
    return f"call {clean.code(call.native_name or call.name, 60)}{on}"
