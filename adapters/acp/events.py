"""One turn's ACP `session/update`s as events."""

import shlex

from adapters.driver.api_errors import api_failure
from adapters.driver.diffs import unified_diff
from adapters.driver.events import StreamedAnswer, usage_in
from adapters.endings import Stop, stopped_for
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_text, dicts, text_of, texts
from adapters.tool_calls import paths_in, todo_list, tool_names, tool_result, unique
from schemas.errors import HubError
from schemas.events import Event, Todos, Token, TokenUsage, ToolFinished
from schemas.task import Usage
from schemas.tools import ToolCall, ToolOutcome, ToolResult

AUTH_REQUIRED = -32000

_NAMES = tool_names(
    read_file="read", edit_file="edit delete move", grep="search", execute="execute", webfetch="fetch"
)
_STOPS = {
    "max_tokens": Stop.LENGTH,
    "max_turn_requests": Stop.STEP_LIMIT,
    "refusal": Stop.REFUSED,
    "cancelled": Stop.INTERRUPTED,
}


class Translator:
    """Standard ACP. An agent's dialect overrides what it does otherwise."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.rejected = set[str]()
        self.announced = set[str]()
        self.stopping = False
        self.answer = StreamedAnswer()
        self._open: dict[str, Json] = {}

    def begin(self, session_id: str) -> None:
        """The session is open, and the prompt is about to be sent."""

    def translate(self, update: Json) -> list[Event]:
        match update.get("sessionUpdate"):
            case "agent_message_chunk" if text := text_of(update.get("content")):
                return self.answer.add(text)
            case "agent_thought_chunk" if text := text_of(update.get("content")):
                return [Token(text=text, thinking=True)]
            case "tool_call" | "tool_call_update":
                return self._tool_update(update)
            case "plan":
                return [Todos(todos=todo_list(update.get("entries")))]
            case "usage_update":
                used, size = as_int(update.get("used")), as_int(update.get("size"))
                return [TokenUsage(usage=Usage(), context_tokens=used, context_window=size)]
        return []

    def asked(self, fields: Json) -> tuple[ToolCall, list[Event]]:
        """The call that a permission request is about, and the events that must come before its answer."""
        fields = self._merge(fields)
        call = self.call(fields)
        call.diff = _diff(fields)
        return call, self._announce(fields)

    def late_events(self, *, final: bool) -> list[Event]:
        """What became known apart from the updates."""
        return []

    def finish(self, response: Json) -> list[Event]:
        events = self.answer.end_message()
        if counts := as_dict(response.get("usage")):
            cache = {"cache_read": "cachedReadTokens", "cache_write": "cachedWriteTokens"}
            usage = usage_in(counts, input="inputTokens", output="outputTokens+thoughtTokens", **cache)
            events.append(TokenUsage(usage=usage))
        return events

    def outcome(self, response: Json) -> Outcome:
        if (reason := as_text(response.get("stopReason"))) != "end_turn":
            raise stopped_for(reason, _STOPS, self.label)
        return Outcome(result=self.answer.text)

    def failure(self, code: int, message: str) -> HubError:
        status = 401 if code == AUTH_REQUIRED else code if 400 <= code < 600 else None
        return api_failure(self.label, message, status)

    def call(self, fields: Json) -> ToolCall:
        """The name comes from the kind alone: a title is free text, often the model's."""
        kind, title = as_text(fields.get("kind")), as_text(fields.get("title"))
        args = as_dict(fields.get("rawInput"))
        call = ToolCall(
            id=as_text(fields.get("toolCallId")),
            name=_NAMES.get(kind, "other"),
            native_name=kind,
            paths=paths_of(fields) or paths_in(args, "path", "file_path", "filePath"),
            args=args or {"title": title},
        )
        if kind == "execute":
            command = args.get("command", args.get("cmd")) if args else title
            call.command = (
                shlex.join(texts(command)) if isinstance(command, list) else as_text(command) or None
            )
        return call

    def ended(self, fields: Json) -> list[Event]:
        raw = as_dict(fields.get("rawOutput"))
        codes = (raw.get("exit_code"), raw.get("exitCode"), as_dict(raw.get("metadata")).get("exit"))
        code = next((code for code in map(as_int, codes) if code is not None), None)
        return [ToolFinished(tool_result=self.result(fields, code))]

    def result(self, fields: Json, code: int | None) -> ToolResult:
        call_id = as_text(fields.get("toolCallId"))
        outcome: ToolOutcome = "ok"
        if call_id in self.rejected:
            outcome = "rejected"
        elif self.stopping and code is None:
            outcome = "interrupted"
        elif code or fields.get("status") == "failed":
            outcome = "failed"
        elif code is None and fields.get("kind") == "execute":
            outcome = "unknown"
        output = text_of([item.get("content") for item in dicts(fields.get("content"))])
        return tool_result(call_id, outcome, output, code)

    def _merge(self, update: Json) -> Json:
        """An update holds only the fields that changed."""
        fields = self._open.setdefault(as_text(update.get("toolCallId")), {})
        fields.update((name, value) for name, value in update.items() if value is not None)
        return fields

    def _announce(self, fields: Json) -> list[Event]:
        call_id = as_text(fields.get("toolCallId"))
        if call_id in self.announced:
            return []
        self.announced.add(call_id)
        return self.answer.announce(self.call(fields))

    def _tool_update(self, update: Json) -> list[Event]:
        fields = self._merge(update)
        status = fields.get("status")
        if status not in ("in_progress", "completed", "failed"):
            return []  # its arguments may not be known yet
        events = self._announce(fields)
        if status != "in_progress":
            events += self.ended(self._open.pop(as_text(update.get("toolCallId"))))
        return events


def paths_of(fields: Json) -> list[str]:
    places = [*dicts(fields.get("content")), *dicts(fields.get("locations"))]
    return unique(as_text(place.get("path")) for place in places)


def _diff(fields: Json) -> str | None:
    changes = [item for item in dicts(fields.get("content")) if item.get("type") == "diff"]
    parts = (
        unified_diff(*(as_text(item.get(key)) for key in ("path", "oldText", "newText"))) for item in changes
    )
    return "".join(parts) or None
