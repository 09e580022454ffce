"""Codex's app-server notifications as Events. `exec_events` respells the other stream as these."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from adapters.codex import failures, items
from adapters.driver.events import SUBAGENT_ENDS
from adapters.endings import Stop, outdates_answer
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_text, as_time, dicts
from adapters.tool_calls import todo_list
from schemas.agents import Limits
from schemas.events import (
    Compaction,
    Event,
    Message,
    Notice,
    Subagent,
    Subagents,
    Todos,
    Token,
    TokenUsage,
    ToolCalled,
    ToolFinished,
)
from schemas.task import Usage
from schemas.tools import ToolCall, ToolResult

_COUNTS = ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens")
# After these hooks refuse, the model is asked again, or has answered already.
_HOOKS_THAT_END_NOTHING = ("preToolUse", "permissionRequest", "postToolUse", "stop", "subagentStop")


class Translator:
    """One task's notifications, in order. Subagents' arrive on the same pipe, under other thread ids."""

    def __init__(self, on_limits: Callable[[Limits], None] = lambda limits: None) -> None:
        self.thread: str | None = None
        self.turn: str | None = None
        self.ended = False
        self.error: Json | None = None
        self.answer = ""
        self.limits: Limits | None = None
        self.open_calls: dict[str, ToolCall] = {}
        self.asked = set[str]()
        self.rejected = set[str]()
        self.first_unasked: dict[str, ToolCall] = {}
        self.commands = set[str]()
        self._on_limits = on_limits
        self._totals: dict[str | None, list[int]] = {}
        self._subagents: dict[str, Subagent] = {}
        self._auth_retries = 0
        self._has_replied = False
        self._blocked_by: str | None = None

    def count_from(self, total: Json) -> None:
        """Codex sums usage over the thread: leave out what it had used before this task."""
        self._totals[self.thread] = _counts(total)

    def translate(self, method: str, params: Json) -> list[Event]:
        thread = as_text(params.get("threadId")) or self.thread
        match method, params:
            case "item/started" | "item/completed", {"item": dict(item)}:
                return self._item(item, done=method == "item/completed", own=thread == self.thread)
            case "thread/tokenUsage/updated", {"tokenUsage": dict(usage)}:
                return self._usage(thread, usage)
            case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                self._read_limits(limits)
                return []
        if thread and self.thread and thread != self.thread:
            return self._subagent_turn(thread, method, params)
        return self._own(method, params)

    def unfinished(self) -> list[Event]:
        """Codex leaves a slow command in the background, and the turn can end without it."""
        note = "Still running when the turn ended."
        results = [ToolResult(call_id=key, outcome="interrupted", excerpt=note) for key in self.open_calls]
        self.open_calls.clear()
        return [ToolFinished(tool_result=result) for result in results]

    def outcome(self) -> Outcome:
        """Raises HubError if the turn failed. Codex calls one that a hook has ended `completed`."""
        if self._blocked_by is not None and not self.answer:
            raise Stop.BLOCKED.error(failures.LABEL, self._blocked_by)
        if self.error is not None:
            raise failures.failure(
                self.error, self.limits.resets_at if self.limits and self.limits.spent else None
            )
        if not (self.answer or self._has_replied):  # `exec` has no word of hooks
            raise Stop.NO_REPLY.error(failures.LABEL)
        return Outcome(result=self.answer)

    def _own(self, method: str, params: Json) -> list[Event]:
        match method, params:
            case "item/agentMessage/delta", {"delta": str(text)} if text:
                return [Token(text=text)]
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta", {"delta": str(text)} if text:
                return [Token(text=text, thinking=True)]
            case "turn/plan/updated", {"plan": plan}:
                return [Todos(todos=todo_list(plan))]
            case "turn/started", {"turn": dict(turn)}:
                self.turn = as_text(turn.get("id"))
            case "turn/completed", {"turn": dict(turn)}:
                self._end(turn)
            case "hook/completed", {"run": {"status": "blocked" | "stopped"} as hook}:
                if hook.get("eventName") not in _HOOKS_THAT_END_NOTHING:
                    self._blocked_by = " ".join(
                        as_text(each.get("text")) for each in dicts(hook.get("entries"))
                    )
            case "error", {"error": dict(error), "willRetry": True}:
                return self._retry(error)
            case ("warning", {"message": str(text)}) | ("configWarning", {"summary": str(text)}):
                return [] if "bundled bubblewrap" in text else [Notice(text=text)]
        return []

    def _end(self, turn: Json) -> None:
        self.ended = True
        if self.error is None and turn.get("status") != "completed":
            self.error = as_dict(turn.get("error")) or {"message": f"the turn was {turn.get('status')}."}

    def _retry(self, error: Json) -> list[Event]:
        self.answer = ""  # it was of the reply that failed
        if failures.classify(error) == "auth":
            self._auth_retries += 1
            if self._auth_retries > 1:  # the first retry may come with a refreshed token
                self.ended, self.error = True, error
                return []
        return [Notice(text=failures.describe(error), level="retry")]

    def _item(self, item: Json, *, done: bool, own: bool) -> list[Event]:
        if call := items.call_of(item):
            if own and call.id not in self.open_calls and outdates_answer(call):
                self.answer, self._blocked_by, self._has_replied = "", None, True
            return self._call(call, item, done)
        if not (done and own):
            return []
        match item:
            case {"type": "agentMessage", "delivery": "async"}:
                titles = (as_text(question.get("title")) for question in dicts(item.get("questions")))
                return [Message(text=as_text(item.get("text")) or " ".join(titles))]
            case {"type": "agentMessage" | "plan", "text": str(text)} if text:
                self.answer, self._blocked_by = text, None
                return [Message(text=text)]
            case {"type": "contextCompaction"}:
                return [Compaction()]
        return []

    def _call(self, call: ToolCall, item: Json, done: bool) -> list[Event]:
        if call.name == "web_search" and not done:  # its query is not known yet
            return []
        events: list[Event] = [] if call.id in self.open_calls else [ToolCalled(tool_call=call)]
        self.open_calls[call.id] = call
        if call.command:
            self.commands.add(call.command)
        if done:
            del self.open_calls[call.id]
            result = items.result_of(item)
            if call.id in self.rejected:
                result.outcome = "rejected"
            if call.id not in self.asked and result.outcome != "rejected":
                self.first_unasked.setdefault(call.name, call)
            events.append(ToolFinished(tool_result=result))
        return events

    def _subagent_turn(self, thread: str, method: str, params: Json) -> list[Event]:
        known = self._subagents.get(thread) or Subagent(
            handle=thread, task=None, agent="codex", status="running"
        )
        if method == "turn/started":
            self._subagents[thread] = replace(known, status="running")
        elif method == "turn/completed":
            status = as_text(as_dict(params.get("turn")).get("status"))
            self._subagents[thread] = replace(known, status=SUBAGENT_ENDS.get(status, "cancelled"))
        else:
            return []
        return [Subagents(subagents=list(self._subagents.values()))]

    def _usage(self, thread: str | None, usage: Json) -> list[Event]:
        total, last = _counts(usage.get("total")), _counts(usage.get("last"))
        before, self._totals[thread] = self._totals.get(thread), total
        used = [max(0, now - then) for now, then in zip(total, before, strict=True)] if before else last
        if self.turn is None or not any(used):  # a resumed thread repeats its last count
            return []
        self._auth_retries, self._has_replied = 0, True
        event = TokenUsage(
            usage=Usage(
                input_tokens=used[0],
                output_tokens=used[1],
                cache_read_tokens=used[2],
                cache_write_tokens=used[3],
            )
        )
        if thread == self.thread:
            event.context_tokens = last[0] + last[1] or None
            event.context_window = as_int(usage.get("modelContextWindow"))
        return [event]

    def _read_limits(self, limits: Json) -> None:
        windows = [
            (float(window["usedPercent"]), as_int(window.get("resetsAt")) or 0)
            for window in dicts([limits.get("primary"), limits.get("secondary")])
            if isinstance(window.get("usedPercent"), int | float)
        ]
        if not windows or limits.get("limitId") not in (None, "codex"):  # or one model's own allowance
            return
        used, seconds = max((min(used, 100), seconds) for used, seconds in windows)
        credits = as_dict(limits.get("credits"))
        self.limits = Limits(
            used_percent=used,
            resets_at=as_time(seconds, in_seconds=True) if seconds else None,
            read_at=datetime.now(UTC),
            spent=used >= 100 and not (credits.get("hasCredits") or credits.get("unlimited")),
        )
        self._on_limits(self.limits)


def _counts(usage: object) -> list[int]:
    return [as_int(as_dict(usage).get(key)) or 0 for key in _COUNTS]
