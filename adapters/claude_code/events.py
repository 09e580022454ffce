"""Claude Code's stream-json lines as Events."""

from collections.abc import Callable, Container
from dataclasses import replace
from datetime import UTC, datetime

from adapters.claude_code import tools
from adapters.claude_code.failures import LABEL, failure, failure_of
from adapters.claude_code.limits import is_for_one_model, reading_of
from adapters.claude_code.usage import UsageMeter
from adapters.driver.events import SUBAGENT_ENDS
from adapters.endings import Stop, outdates_answer
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_text, dicts, text_of
from adapters.tool_calls import todo_list, tool_result
from schemas.agents import Limits
from schemas.errors import HubError
from schemas.events import (
    Compaction,
    Event,
    Message,
    Notice,
    Started,
    Subagent,
    Subagents,
    Todos,
    Token,
    ToolCalled,
    ToolFinished,
)
from schemas.tools import ToolCall, ToolOutcome


class Translator:
    """One turn's lines, in order. `rejected` holds the ids of the calls that the hub has refused."""

    def __init__(
        self,
        *,
        resumed: bool = False,
        rejected: Container[str] = (),
        on_limits: Callable[[Limits], None] = lambda limits: None,
    ) -> None:
        self.outcome: Outcome | None = None
        self.failure: HubError | None = None
        self._rejected = rejected
        self._on_limits = on_limits
        self._meter = UsageMeter(resumed=resumed)
        self._started = False
        self._calls: dict[str, ToolCall] = {}
        self._todos: dict[str, Json] = {}
        self._subagents: dict[str, Subagent] = {}
        self._answer = ""
        self._cut_off = ""  # the start of an answer that Claude Code has the model go on with
        self._api_error = ""
        self._stop_hook_error: HubError | None = None
        self._auth_retries = 0
        self._spent_limit: Json = {}

    @property
    def ended(self) -> bool:
        return bool(self.outcome or self.failure)

    def translate(self, line: Json) -> list[Event]:
        match line:
            case {"type": "stream_event", "event": dict(event)} if not line.get("parent_tool_use_id"):
                return self._partial(event)
            case {"type": "assistant", "message": dict(message)}:
                return self._assistant(line, message)
            case {"type": "user", "hook_feedback": {"event": "Stop"}} | {"refusal_retry": True}:
                self._answer = self._cut_off = ""  # a hook or the content filter has sent it back
            case {"type": "user", "message": {"content": content}}:
                results = [block for block in dicts(content) if block.get("type") == "tool_result"]
                return [event for block in results for event in self._tool_result(line, block)]
            case {"type": "system"}:
                return self._system(line)
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                self._limits(info)
            case {"type": "result"}:
                self.failure = failure_of(line, self._api_error, self._spent_limit) or self._stop_hook_error
                if self.failure is None:
                    last = as_text(line.get("result")) or self._answer
                    answer = self._cut_off + last if last else ""
                    self.outcome = Outcome(result=answer, structured=line.get("structured_output"))
                return self._meter.turn_ended(line)
        return []

    def _partial(self, event: Json) -> list[Event]:
        match event:
            case {"delta": {"type": "text_delta", "text": str(text)}} if text:
                return [Token(text=text)]
            case {"delta": {"type": "thinking_delta", "thinking": str(text)}} if text:
                return [Token(text=text, thinking=True)]
            case {"type": "message_start", "message": {"usage": dict(counts)}}:
                self._meter.reply_started(counts)
            case {"type": "message_delta", "usage": dict(counts)}:
                if as_dict(event.get("delta")).get("stop_reason") == "max_tokens":
                    self._cut_off, self._answer = self._cut_off + self._answer, ""
                return self._meter.reply_ended(counts)
        return []

    def _assistant(self, line: Json, message: Json) -> list[Event]:
        self._api_error, self._auth_retries = as_text(line.get("error")), 0
        self._stop_hook_error = None  # it was a subagent's, if the turn goes on
        if line.get("is_api_error_message") or message.get("model") == "<synthetic>":
            return []
        events: list[Event] = []
        for block in dicts(message.get("content")):
            match block:
                case {"type": "text", "text": str(text)} if text and not line.get("parent_tool_use_id"):
                    self._answer = text
                    events.append(Message(text=text))
                case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
                    call = self._calls[call_id] = tools.tool_call(call_id, name, block.get("input"))
                    if outdates_answer(call):
                        self._answer = self._cut_off = ""
                    events.append(ToolCalled(tool_call=call))
        return events

    def _tool_result(self, line: Json, block: Json) -> list[Event]:
        call_id, output = as_text(block.get("tool_use_id")), text_of(block.get("content"))
        call = self._calls.pop(call_id, None)
        details = as_dict(line.get("tool_use_result"))
        meta = next((m for m in dicts(line.get("tool_result_meta")) if m.get("id") == call_id), {})
        outcome: ToolOutcome = "failed" if block.get("is_error") else "ok"
        if meta.get("call_ended") == "stopped_during_run" or details.get("interrupted"):
            outcome = "interrupted"
        elif outcome == "failed" and (
            meta.get("non_execution_kind")
            or call_id in self._rejected
            or output.startswith("<tool_use_error>Error: No such tool available")
        ):
            outcome = "rejected"
        code = _exit_code(outcome, output, details) if call and call.name == "execute" else None
        finished: list[Event] = [ToolFinished(tool_result=tool_result(call_id, outcome, output, code))]
        if call and call.name == "write_todos" and outcome == "ok" and not line.get("parent_tool_use_id"):
            finished += self._todo_change(call, details)
        return finished

    def _todo_change(self, call: ToolCall, details: Json) -> list[Event]:
        match call.native_name, call.args:
            case "TodoWrite", {"todos": items}:
                return [Todos(todos=todo_list(items))]
            case "TaskCreate", {"subject": subject}:
                self._todos[str(as_dict(details.get("task")).get("id"))] = {"content": subject}
            case "TaskUpdate", {"taskId": key, "status": "deleted"}:
                self._todos.pop(str(key), None)
            case "TaskUpdate", {"taskId": key} if todo := self._todos.get(str(key)):
                todo["content"] = call.args.get("subject", todo["content"])
                todo["status"] = call.args.get("status", todo.get("status"))
            case _:
                return []
        return [Todos(todos=todo_list(list(self._todos.values())))]

    def _system(self, line: Json) -> list[Event]:
        match line:
            case {"subtype": "init", "session_id": str(session_id)} if not self._started:
                self._started = True
                model = as_text(line.get("model")) or None
                return [Started(agent="claude-code", session_id=session_id, model=model)]
            case {"subtype": "notification", "key": "stop-hook-block-cap"}:
                self._stop_hook_error = Stop.BLOCKED.error(LABEL, "a Stop hook sent back every answer")
            case {"subtype": "api_retry"}:
                return self._retry(line)
            case {"subtype": "compact_boundary"}:
                sizes = as_dict(line.get("compact_metadata"))
                before, after = as_int(sizes.get("pre_tokens")), as_int(sizes.get("post_tokens"))
                return [Compaction(tokens_before=before, tokens_after=after)]
            case {"subtype": str(change), "task_id": str(handle)}:
                return self._subagent(change, handle, line)
        return []

    def _retry(self, line: Json) -> list[Event]:
        self._answer = ""  # it was of the reply that failed
        status, kind = as_int(line.get("error_status")), as_text(line.get("error"))
        if kind == "authentication_failed":
            self._auth_retries += 1
            if self._auth_retries > 1:  # the first retry may come with a refreshed token
                self.failure = failure("auth", f"the provider refused the login (HTTP {status}).")
                return []
        cause = f"HTTP {status}" if status else "a connection error"
        attempt = f"{line.get('attempt')}/{line.get('max_retries')}"
        seconds = (as_int(line.get("retry_delay_ms")) or 0) / 1000
        wait = f" in {seconds:.0f} s" if seconds >= 1 else ""
        return [Notice(text=f"Retrying{wait} after {cause} ({attempt}).", level="retry")]

    def _subagent(self, change: str, handle: str, line: Json) -> list[Event]:
        known, text = self._subagents.get(handle), as_text(line.get("description"))
        if change == "task_started" and line.get("task_type") == "local_agent":
            known = Subagent(
                handle=handle, task=None, agent="claude-code", status="running", description=text
            )
        elif known and change == "task_progress":
            known = replace(known, activity=text)
        elif known and change == "task_notification":
            known = replace(known, status=SUBAGENT_ENDS.get(as_text(line.get("status")), "cancelled"))
        else:
            return []
        self._subagents[handle] = known
        return [Subagents(subagents=list(self._subagents.values()))]

    def _limits(self, info: Json) -> None:
        reading = reading_of(info, datetime.now(UTC))
        self._spent_limit = info if reading.spent else {}
        if not is_for_one_model(info):
            self._on_limits(reading)


def _exit_code(outcome: ToolOutcome, output: str, details: Json) -> int | None:
    """Claude Code also calls some other codes a success, such as grep's 1, and then explains them."""
    if outcome == "ok":
        return None if details.get("returnCodeInterpretation") or details.get("backgroundTaskId") else 0
    return tools.exit_code(output) if outcome == "failed" else None
