"""The lines of `gemini -o stream-json`, a connection that cannot ask, as events."""

import re

from adapters.driver.api_errors import api_failure
from adapters.driver.events import StreamedAnswer, usage_in
from adapters.endings import Stop
from adapters.gemini.failures import LABEL, login_failure
from adapters.gemini.live_session import LiveSession
from adapters.gemini.tools import tool_call
from adapters.protocol import Outcome
from adapters.shapes import Json, as_dict, as_text
from adapters.tool_calls import tool_result
from schemas.errors import HubError
from schemas.events import Event, Notice, Started, TokenUsage, ToolFinished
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
        self._answer = StreamedAnswer()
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
                self._problem = ""  # it has got over that
                return self._answer.add(text)
            case {"type": "tool_use", "tool_id": str(call_id), "tool_name": str(name)}:
                call = tool_call(call_id, name, line.get("parameters"))
                if call.name == "execute":
                    self._commands.add(call_id)
                self._problem = ""
                return self._answer.announce(call)
            case {"type": "error", "message": str(text)}:
                self._problem = text
                return [Notice(text=text)]
            case {"type": "result"}:
                self._ending = line
                stats = as_dict(line.get("stats"))
                usage = usage_in(stats, input="input_tokens", output="output_tokens", cache_read="cached")
                return [*self._answer.end_message(), TokenUsage(usage=usage)]
        return []

    def outcome(self, exit_code: int | None, stderr: str) -> Outcome | HubError | None:
        """None if the CLI ended without saying how."""
        if self._ending.get("status") == "success":
            return self._cut_short() or Outcome(result=self._answer.text)
        if exit_code == _TURN_LIMIT_EXIT:
            return Stop.STEP_LIMIT.error(LABEL)
        status = _HTTP_STATUS_OF_EXIT.get(exit_code or 0)
        if not self._ending and (refused := login_failure(stderr)):
            return refused
        if not (self._ending or status):
            return None
        said = as_text(as_dict(self._ending.get("error")).get("message"))
        return api_failure(LABEL, said or self._problem or stderr.rpartition("\n")[2], status)

    def _cut_short(self) -> HubError | None:
        for start, stop in _STOPS.items():
            if self._problem.startswith(start):
                return stop.error(LABEL, self._problem)
        self._live.read()
        return None if self._answer.text or self._live.ends_with_reply else Stop.NO_REPLY.error(LABEL)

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
        return tool_result(call_id, outcome, output, code)
