"""Gemini CLI's dialect of ACP."""

import re

from adapters.acp import events as acp
from adapters.api_errors import plain_message, unfinished
from adapters.gemini.live_session import LiveSession
from adapters.gemini.tools import tool_call
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_text, text_of
from adapters.tool_calls import todo_list
from schemas.events import Event, Notice, Todos, TokenUsage, ToolCalled, ToolFinished
from schemas.task import Usage
from schemas.tools import ToolCall, ToolResult

LABEL = "Gemini CLI"

_RETRY = re.compile(r"\[Retry (\d+/\d+)\] (.*)\. Retrying in (\d+)s\.\.\.", re.DOTALL)
_MODE_UPDATE = re.compile(r"\[MODE_UPDATE\] \w+")


class Translator(acp.Translator):
    def __init__(self, live: LiveSession) -> None:
        super().__init__(LABEL)
        self._live = live
        self._unstored: list[Json] = []
        self._is_retrying = False

    def begin(self, session_id: str) -> None:
        self._live.follow(session_id)

    def translate(self, update: Json) -> list[Event]:
        # A command's result is stored just after it is sent, and so before any later update.
        return [*self._stored_results(final=True), *self._translate(update)]

    def _translate(self, update: Json) -> list[Event]:
        text = text_of(update.get("content"))
        match update.get("sessionUpdate"):
            case "agent_message_chunk" if _MODE_UPDATE.fullmatch(text):
                return []
            case "agent_thought_chunk" if retry := _RETRY.fullmatch(text):
                attempt, reason, delay = retry.groups()
                return [Notice(text=f"Retry {attempt} in {delay} s: {plain_message(reason)}", level="retry")]
            case "agent_thought_chunk" if as_dict(update.get("_meta")).get("retry"):
                self.writing.clear()  # the answer broke off, and starts again
                self._is_retrying = True
                return []
            case "usage_update":
                self._is_retrying = False
        return super().translate(update)

    def late_events(self, *, final: bool) -> list[Event]:
        self._live.read()
        events = self._stored_results(final=final)
        if (usage := self._live.take_usage()) != Usage():
            events.append(TokenUsage(usage=usage))
        return events

    def finish(self, response: Json) -> list[Event]:
        events: list[Event] = []
        for call_id, stored in self._live.calls.items():
            if call_id not in self.announced:  # the wire has no word of a call to a tool that is not there
                refusal = ToolResult(
                    call_id=call_id, outcome="rejected", excerpt="The tool is not available."
                )
                events.append(ToolCalled(tool_call=tool_call(call_id, stored.name, stored.args)))
                events.append(ToolFinished(tool_result=refusal))
        return events + super().finish({} if self._live.counted else response)

    def outcome(self, response: Json) -> Outcome:
        if self._is_retrying and response.get("stopReason") == "end_turn":
            raise unfinished(LABEL, "the model's answers were empty, blocked or cut off")
        return super().outcome(response)

    def call(self, fields: Json) -> ToolCall:
        call_id = as_text(fields.get("toolCallId"))
        self._live.read()
        if stored := self._live.calls.get(call_id):
            call = tool_call(call_id, stored.name, stored.args)
        elif "__" in call_id:
            title = as_text(fields.get("title"))
            arguments = {"command" if fields.get("kind") == "execute" else "prompt": title}
            call = tool_call(call_id, call_id.rpartition("__")[0], arguments)
        else:
            call = super().call(fields)
        call.paths = acp.located(fields) or call.paths  # Gemini CLI corrects the model's paths
        return call

    def ended(self, fields: Json) -> list[Event]:
        if fields.get("kind") == "execute" and fields.get("status") == "completed":
            self._unstored.append(fields)
            return self._stored_results(final=False)
        result = self.result(fields, None)
        if result.outcome == "failed" and "denied by policy" in result.excerpt:
            result.outcome = "rejected"
        events: list[Event] = [ToolFinished(tool_result=result)]
        stored = self._live.calls.get(result.call_id)
        if stored and stored.name == "write_todos" and result.outcome == "ok":
            events.append(Todos(todos=todo_list(stored.args.get("todos"))))
        return events

    def _stored_results(self, *, final: bool) -> list[Event]:
        events: list[Event] = []
        while self._unstored:
            self._live.read()
            stored = self._live.calls.get(as_text(self._unstored[0].get("toolCallId")))
            if not (final or (stored and stored.has_ended)):
                break
            code = stored.exit_code if stored else None
            events.append(ToolFinished(tool_result=self.result(self._unstored.pop(0), code)))
        return events
