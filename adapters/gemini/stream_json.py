"""The lines of `gemini -o stream-json`, a connection that cannot ask, as events."""

import re

from adapters.driver.api_errors import api_failure
from adapters.endings import Stop, outdates_answer
from adapters.gemini.events import LABEL
from adapters.gemini.live_session import LiveSession
from adapters.gemini.tools import tool_call
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_int, as_text
from adapters.tool_calls import excerpt
from schemas.errors import HubError
from schemas.events import Event, Message, Notice, Started, Token, TokenUsage, ToolCalled, ToolFinished
from schemas.task import Usage
from schemas.tools import ToolOutcome, ToolResult

PROMPT_LIMIT = 8 * 1024 * 1024
UNKNOWN_SESSION_EXIT = 42

_TURN_LIMIT_EXIT = 53
# It calls a turn that ended after one of these a success.
_STOPS = {
    "Agent execution blocked": Stop.BLOCKED,
    "Loop detected": Stop.STEP_LIMIT,
    "Maximum session turns": Stop.STEP_LIMIT,
}
_HTTP_STATUS_OF_EXIT = {41: 401, 401 % 256: 401, 403 % 256: 403, 429 % 256: 429}


def escaped(prompt: str) -> str:
    """Unescaped, `@path` is replaced by that file."""
    return re.sub(r"(?<!\\)@", r"\\@", prompt)


class Translator:
    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._writing: list[str] = []
        self._answer = ""
        self._commands = set[str]()
        self._results: list[Json] = []
        self._problem = ""
        self._ending: Json = {}

    def translate(self, line: Json) -> list[Event]:
        if line.get("type") == "tool_result":
            self._results.append(line)  # exit codes are stored once all calls of a reply have ended
            return []
        results = [ToolFinished(tool_result=self._result(each)) for each in self._results]
        self._results.clear()
        return [*results, *self._translate(line)]

    def _translate(self, line: Json) -> list[Event]:
        match line:
            case {"type": "init", "session_id": str(session)}:
                self._live.follow(session)
                return [Started(agent="gemini", session_id=session, model=as_text(line.get("model")) or None)]
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._writing.append(text)
                self._problem = ""  # it has got over that
                return [Token(text=text)]
            case {"type": "tool_use", "tool_id": str(call_id), "tool_name": str(name)}:
                call = tool_call(call_id, name, line.get("parameters"))
                if call.name == "execute":
                    self._commands.add(call_id)
                said = self._end_message()
                self._answer, self._problem = "" if outdates_answer(call) else self._answer, ""
                return [*said, ToolCalled(tool_call=call)]
            case {"type": "error", "message": str(text)}:
                self._problem = text
                return [Notice(text=text)]
            case {"type": "result"}:
                self._ending = line
                stats = as_dict(line.get("stats"))
                counts = [as_int(stats.get(key)) or 0 for key in ("input_tokens", "output_tokens", "cached")]
                usage = Usage(input_tokens=counts[0], output_tokens=counts[1], cache_read_tokens=counts[2])
                return [*self._end_message(), TokenUsage(usage=usage)]
        return []

    def outcome(self, exit_code: int | None, stderr: str) -> Outcome | HubError | None:
        """None if the CLI ended without saying how."""
        if self._ending.get("status") == "success":
            return self._cut_short() or Outcome(result=self._answer)
        if exit_code == _TURN_LIMIT_EXIT:
            return Stop.STEP_LIMIT.error(LABEL)
        status = _HTTP_STATUS_OF_EXIT.get(exit_code or 0)
        if not (self._ending or status):
            return None
        said = as_text(as_dict(self._ending.get("error")).get("message"))
        return api_failure(LABEL, said or self._problem or stderr.rpartition("\n")[2], status)

    def _cut_short(self) -> HubError | None:
        for start, stop in _STOPS.items():
            if self._problem.startswith(start):
                return stop.error(LABEL, self._problem)
        self._live.read()
        return None if self._answer or self._live.ends_with_reply else Stop.NO_REPLY.error(LABEL)

    def _result(self, line: Json) -> ToolResult:
        call_id, error = as_text(line.get("tool_id")), as_dict(line.get("error"))
        self._live.read()
        stored = self._live.calls.get(call_id)
        code = stored.exit_code if stored else None
        outcome: ToolOutcome = "failed" if code or line.get("status") != "success" else "ok"
        if error.get("type") in ("tool_not_registered", "policy_violation"):
            outcome = "rejected"
        elif outcome == "ok" and code is None and call_id in self._commands:
            outcome = "unknown"
        output = as_text(line.get("output") or error.get("message"))
        return ToolResult(call_id=call_id, outcome=outcome, exit_code=code, excerpt=excerpt(output))

    def _end_message(self) -> list[Event]:
        text = "".join(self._writing)
        self._writing.clear()
        self._answer = text or self._answer
        return [Message(text=text)] if text else []
