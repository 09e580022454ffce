"""OpenCode's server events, and the lines of `opencode run --format json`, as events."""

from datetime import UTC, datetime, timedelta

import anyio

from adapters.driver.api_errors import api_failure, plain_message, says_quota_is_spent
from adapters.driver.events import usage_in
from adapters.endings import Stop, outdates_answer, stopped_for
from adapters.opencode.tools import call_ending, tool_call
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_text, as_time
from adapters.tool_calls import todo_list, tool_result
from schemas.errors import HubError
from schemas.events import (
    Compaction,
    Event,
    Message,
    Notice,
    Started,
    Todos,
    Token,
    TokenUsage,
    ToolCalled,
    ToolFinished,
)
from schemas.tools import ToolCall

LABEL = "OpenCode"
# OpenCode obeys a Retry-After however long it is.
LONGEST_RETRY = timedelta(minutes=2)

# It goes on for ever after answers that break off, and after compactions that do not make enough room.
MOST_SETBACKS = 4

_STOPS = {
    "length": Stop.LENGTH,
    "content-filter": Stop.REFUSED,
    "tool-calls": Stop.NO_REPLY,
    "": Stop.NO_REPLY,
    "unknown": Stop.BROKE_OFF,
    "other": Stop.BROKE_OFF,
}
_ERRORS = {
    "ContextOverflowError": Stop.OVERFLOW,
    "MessageOutputLengthError": Stop.LENGTH,
    "ContentFilterError": Stop.REFUSED,
    "MessageAbortedError": Stop.INTERRUPTED,
}


class BaseTranslator:
    """What both versions know of a turn.

    A subagent's calls and usage count as the task's; its prose is only its parent's to read.
    """

    def __init__(self) -> None:
        self.session = ""
        self.has_ended = False
        self.steps = 0
        self.failure: HubError | None = None
        self.calls: dict[tuple[str, str], ToolCall] = {}
        """The calls that are running, by their message's id and their own."""
        self._step_has_work = False
        self._answer = ""
        self._reason = ""

    def outcome(self) -> Outcome:
        if self.failure:
            raise self.failure
        if self._reason != "stop":
            raise stopped_for(self._reason, _STOPS, LABEL)
        return Outcome(result=self._answer)

    async def wait_for_call(self, key: tuple[str, str]) -> None:
        """A request for permission can overtake its call's event."""
        with anyio.move_on_after(10):
            while key not in self.calls:
                await anyio.sleep(0.01)

    def _announce(self, key: tuple[str, str], name: str, arguments: object, is_own: bool) -> list[Event]:
        if key in self.calls:
            return []
        call = self.calls[key] = tool_call(key[1], name, arguments)
        self._step_has_work |= is_own and outdates_answer(call)
        return [ToolCalled(tool_call=call)]


class Translator(BaseTranslator):
    def __init__(self, session: str = "") -> None:
        super().__init__()
        self.session = session
        self._children = set[str]()
        self._has_started = False
        self._replies: dict[str, bool] = {}  # the model's messages, and whether each is a summary
        self._streaming: dict[str, bool] = {}  # the parts being written, and whether each is reasoning
        self._finished = set[str]()
        self._setbacks = 0

    @property
    def is_stuck(self) -> bool:
        return self._setbacks >= MOST_SETBACKS

    def translate(self, event: Json, now: datetime) -> list[Event]:
        details = as_dict(event.get("properties"))
        session = as_text(details.get("sessionID"))
        is_own = session == self.session
        match event.get("type"), details:
            case "session.created", {"info": {"parentID": str(parent)}} if self._is_ours(parent):
                self._children.add(session)
            case "message.updated", {"info": dict(info)} if is_own:
                return self._message(info)
            case "message.part.updated", {"part": dict(part)} if self._is_ours(session):
                return self._part(part, is_own)
            case "message.part.delta", {"partID": str(part), "delta": str(text)} if part in self._streaming:
                return [Token(text=text, thinking=self._streaming[part])]
            case "todo.updated", _ if is_own:
                return [Todos(todos=todo_list(details.get("todos")))]
            case "session.status", {"status": {"type": "retry"} as status} if self._is_ours(session):
                return self._retry(status, now)
            case "session.status", {"status": {"type": "idle"}} if is_own and self._has_started:
                self.has_ended = True
            case "session.error", {"error": dict(error)} if is_own:
                self._fail(error)
            case "session.error", {"error": dict(error)} if not session:
                return [Notice(text=f"{LABEL}: {plain_message(_said(error))}", level="warning")]
        return []

    def translate_line(self, line: Json) -> list[Event]:
        """`run` prints only the finished parts of its own session."""
        self.session = self.session or as_text(line.get("sessionID"))
        if line.get("type") == "error":
            self._fail(as_dict(line.get("error")))
        part = as_dict(line.get("part"))
        events = self._message({"id": part.get("messageID"), "role": "assistant"}) if self.session else []
        return events + self._part(part, True)

    def _fail(self, error: Json) -> None:
        """An overflow leads to compaction. After some other errors no idle event comes."""
        self.failure = _failure(error)
        self._setbacks += 1
        self.has_ended = error.get("name") != "ContextOverflowError" or self.is_stuck

    def _is_ours(self, session: str) -> bool:
        return session == self.session or session in self._children

    def _message(self, info: Json) -> list[Event]:
        if info.get("role") == "assistant":
            self._replies[as_text(info.get("id"))] = info.get("summary") is True
        if self._has_started:
            return []
        self._has_started = True
        model = as_dict(info.get("model")) or info
        name = f"{model.get('providerID')}/{model['modelID']}" if "modelID" in model else None
        return [Started(agent="opencode", session_id=self.session, model=name)]

    def _part(self, part: Json, is_own: bool) -> list[Event]:
        if as_text(part.get("id")) in self._finished:
            return []  # compaction sends old parts again
        match part.get("type"):
            case "text" | "reasoning" if is_own and as_text(part.get("messageID")) in self._replies:
                return self._text(part)
            case "tool":
                return self._tool(part, is_own)
            case "step-finish":
                self._finished.add(as_text(part.get("id")))
                if is_own:
                    self._end_step(part)
                return [step_usage(part, is_own)]
        return []

    def _end_step(self, step: Json) -> None:
        """A step's text may be whole only after its calls have begun."""
        self.steps += 1
        self._reason = as_text(step.get("reason"))
        self.failure = self.failure if self.has_ended else None
        if self._step_has_work:
            self._answer, self._step_has_work, self._setbacks = "", False, 0
        elif _STOPS.get(self._reason) is Stop.BROKE_OFF:
            self._answer = ""
            self._setbacks += 1
            if self.is_stuck:
                self.failure, self.has_ended = Stop.BROKE_OFF.error(LABEL), True

    def _text(self, part: Json) -> list[Event]:
        part_id, text = as_text(part.get("id")), as_text(part.get("text"))
        is_summary = self._replies[as_text(part.get("messageID"))]
        is_reasoning = part.get("type") == "reasoning"
        if not as_dict(part.get("time")).get("end"):
            if not is_summary:
                self._streaming[part_id] = is_reasoning
            return []
        self._streaming.pop(part_id, None)
        self._finished.add(part_id)
        if is_reasoning or not text.strip():
            return []
        if is_summary:
            return [Compaction(summary=text)]
        self._answer = text
        return [Message(text=text)]

    def _tool(self, part: Json, is_own: bool) -> list[Event]:
        state, name = as_dict(part.get("state")), as_text(part.get("tool"))
        key = as_text(part.get("messageID")), as_text(part.get("callID"))
        if state.get("status") == "pending" or "compacted" in as_dict(state.get("time")):
            return []
        events = self._announce(key, name, state.get("input"), is_own)
        if ending := call_ending(name, state):
            del self.calls[key]
            self._finished.add(as_text(part.get("id")))
            events.append(ToolFinished(tool_result=tool_result(key[1], *ending)))
        return events

    def _retry(self, status: Json, now: datetime) -> list[Event]:
        message, due = as_text(status.get("message")), as_time(status.get("next")) or now
        is_far = due - now > LONGEST_RETRY
        if is_far or says_quota_is_spent(message) or status.get("action"):
            self.failure = api_failure(LABEL, message, 429, resets_at=due if is_far else None)
            self.has_ended = True
            return []
        return [retry_notice(status.get("attempt"), due - now, message)]


def retry_notice(attempt: object, delay: timedelta, message: str) -> Notice:
    seconds = max(0, round(delay.total_seconds()))
    return Notice(text=f"Retry {attempt} in {seconds} s: {plain_message(message)}", level="retry")


def step_usage(step: Json, is_own: bool) -> TokenUsage:
    tokens, cost = as_dict(step.get("tokens")), step.get("cost")
    counts = tokens | as_dict(tokens.get("cache"))
    usage = usage_in(
        counts, input="input+read+write", output="output+reasoning", cache_read="read", cache_write="write"
    )
    usage.cost_usd = float(cost) if cost and isinstance(cost, int | float) else None
    context = usage.input_tokens + (as_int(tokens.get("output")) or 0)
    return TokenUsage(usage=usage, context_tokens=context if is_own else None)


def _said(error: Json) -> str:
    message = as_text(as_dict(error.get("data")).get("message") or error.get("name"))
    return message.partition("\n    at ")[0]  # a stack trace may follow


def _failure(error: Json) -> HubError:
    if stop := _ERRORS.get(as_text(error.get("name"))):
        return stop.error(LABEL, _said(error))
    data = as_dict(error.get("data"))
    status = 401 if error.get("name") == "ProviderAuthError" else as_int(data.get("statusCode"))
    wait = as_text(as_dict(data.get("responseHeaders")).get("retry-after"))
    resets_at = (
        datetime.now(UTC) + timedelta(seconds=int(wait)) if wait.isdecimal() and len(wait) < 9 else None
    )
    return api_failure(LABEL, _said(error), status, resets_at=resets_at)
