"""Gemini CLI's dialect of ACP."""

import re

from adapters.acp import events as acp
from adapters.driver.api_errors import plain_message
from adapters.endings import Stop
from adapters.gemini.failures import LABEL, login_failure
from adapters.gemini.live_session import LiveSession, StoredCall
from adapters.gemini.tools import for_policy, tool_call
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_text, text_of
from adapters.tool_calls import todo_list, tool_result
from schemas.errors import HubError
from schemas.events import Event, Notice, Todos, TokenUsage, ToolCalled, ToolFinished
from schemas.task import Usage
from schemas.text import one_line
from schemas.tools import ToolCall

_RETRY = re.compile(r"\[Retry (\d+/\d+)\] (.*)\. Retrying in (\d+)s\.\.\.", re.DOTALL)
_INVALID_REPLIES = {
    "NO_FINISH_REASON": Stop.BROKE_OFF,
    "MAX_TOKENS_EXCEEDED": Stop.LENGTH,
    **dict.fromkeys(("SAFETY_BLOCKED", "RECITATION_BLOCKED", "OTHER_BLOCKED"), Stop.REFUSED),
}
_LONG_OUTPUT = 50_000  # characters; by itself, Gemini CLI sends a little over 40,000 at most
_MODE_UPDATE = re.compile(r"\[MODE_UPDATE\] \w+")


class Translator(acp.Translator):
    def __init__(self, live: LiveSession) -> None:
        super().__init__(LABEL)
        self._live = live
        self._unstored: list[Json] = []
        self._is_retrying = False
        self._retried_for: Stop | None = None
        self._marks_replies = False  # older versions, and some gateways, give no usage at a reply's end
        self._awaits_reply = True

    def begin(self, session_id: str) -> None:
        self._live.follow(session_id)

    def failure(self, code: int, message: str) -> HubError:
        known = login_failure(message) if code == acp.AUTH_REQUIRED else None
        return known or super().failure(code, message)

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
                self._retried_for = _INVALID_REPLIES.get(reason, Stop.NO_ANSWER)
                return [Notice(text=f"Retry {attempt} in {delay} s: {plain_message(reason)}", level="retry")]
            case "agent_thought_chunk" if as_dict(update.get("_meta")).get("retry"):
                self.answer.pieces.clear()  # the answer broke off, and starts again
                self._is_retrying = True
                return []
            case "usage_update":
                self._is_retrying, self._marks_replies, self._awaits_reply = False, True, False
            case "agent_message_chunk":
                self._awaits_reply = True
            case "tool_call" | "tool_call_update":
                self._awaits_reply, self._retried_for = True, None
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
                refusal = tool_result(call_id, "rejected", "The tool is not available.")
                events.append(ToolCalled(tool_call=tool_call(call_id, stored.name, stored.args)))
                events.append(ToolFinished(tool_result=refusal))
        return events + super().finish({} if self._live.counted else response)

    def outcome(self, response: Json) -> Outcome:
        """Gemini CLI also says `end_turn` when it gives up on the model, and when a hook stops it."""
        if response.get("stopReason") == "max_tokens":  # it does not tell of an answer at its length limit
            raise Stop.OVERFLOW.error(LABEL)
        outcome = super().outcome(response)
        if self._is_retrying or (self._retried_for and not outcome.result):
            raise (self._retried_for or Stop.NO_ANSWER).error(LABEL)
        if self._awaits_reply and (self._marks_replies or not self.announced) and not outcome.result:
            raise Stop.NO_REPLY.error(LABEL)
        if self._awaits_reply and self._marks_replies:
            raise Stop.BROKE_OFF.error(LABEL)
        return outcome

    def call(self, fields: Json) -> ToolCall:
        call_id = as_text(fields.get("toolCallId"))
        self._live.read()
        if stored := self._live.calls.get(call_id):
            call = for_policy(tool_call(call_id, stored.name, stored.args))
        elif "__" in call_id:
            title = as_text(fields.get("title"))
            arguments = {"command" if fields.get("kind") == "execute" else "prompt": title}
            call = tool_call(call_id, call_id.rpartition("__")[0], arguments)
        else:
            call = super().call(fields)
        call.paths = acp.paths_of(fields) or call.paths  # Gemini CLI corrects the model's paths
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
            if stored and stored.output_length > _LONG_OUTPUT:
                events.append(_uncut_output(stored))
        return events


def _uncut_output(call: StoredCall) -> Notice:
    """No setting shortens it: only the scheduler does that, which calls over ACP do not go through."""
    text = (
        f"{LABEL} gave its model {call.output_length:,} characters of output from "
        f"`{one_line(as_text(call.args.get('command')), 80)}`, since it shortens none over ACP. "
        "To save tokens, tell it to pipe long output through `tail`."
    )
    return Notice(text=text, level="warning")
