"""The events that Copilot CLI stored, as a transcript."""

from adapters.copilot.tools import REFUSED, call_ending, tool_call
from adapters.reading.builder import TranscriptBuilder
from adapters.shapes import Json, as_dict, as_text, dicts

FAMILIES = frozenset(
    """abort assistant external_tool hook human_response mcp model permission session skill subagent system
    tool tool_search""".split()  # noqa: SIM905
)
"""The first words of the types that hold nothing of the user's, beyond what is read here."""

_ANSWERS = ("User responded:", "User selected:")
_FEEDBACK = f"Denied by preToolUse hook: {REFUSED}"


class RecordParser:
    """A subagent's events are among the others. Its calls count as the session's, and its prose does not."""

    def __init__(self) -> None:
        self.builder = TranscriptBuilder("copilot")

    def add(self, record: Json) -> None:
        builder = self.builder
        kind, data = as_text(record.get("type")), as_dict(record.get("data"))
        builder.time = record.get("timestamp") or builder.time
        call_id = as_text(data.get("toolCallId"))
        match kind:
            case "tool.execution_start":
                builder.call(tool_call(data))
            case "tool.execution_complete":
                self._result(call_id, data)
            case "permission.completed" if data.get("decisionSource") == "human_response":
                builder.feedback(call_id, as_text(as_dict(data.get("result")).get("feedback")))
            case _ if not (record.get("agentId") or data.get("parentToolCallId")):
                self._of_main_agent(kind, data, call_id)

    def _of_main_agent(self, kind: str, data: Json, call_id: str) -> None:
        builder, transcript = self.builder, self.builder.transcript
        match kind:
            case "session.start":
                context = as_dict(data.get("context"))
                transcript.id = as_text(data.get("sessionId"))
                transcript.version = as_text(data.get("copilotVersion")) or None
                transcript.cwd = as_text(context.get("cwd")) or None
                transcript.branch = as_text(context.get("branch")) or None
            case "user.message":
                self._message(data)
            case "tool.user_requested":
                own_id = builder.shell(as_text(as_dict(data.get("arguments")).get("command")))
                if call := builder.open_calls.pop(own_id, None):
                    call.id, builder.open_calls[call_id] = call_id, call
            case "assistant.message":
                builder.reply(as_text(data.get("content")))
                transcript.model = as_text(data.get("model")) or transcript.model
                transcript.finished = not data.get("toolRequests")
            case "session.task_complete":
                builder.reply(as_text(data.get("summary")))
                transcript.finished = data.get("success") is not False
            case "session.compaction_complete":
                builder.note("summary", as_text(data.get("summaryContent")))
            case "session.mode_changed":
                builder.mode(as_text(data.get("newMode")))
            case "session.error":
                builder.error(as_text(data.get("message")), as_text(data.get("errorType")))
            case "abort":
                builder.interrupt()
            case _ if kind.partition(".")[0] not in FAMILIES:
                builder.unknown(kind)

    def _message(self, data: Json) -> None:
        text, source = as_text(data.get("content")), as_text(data.get("source"))
        if source not in ("", "user") or data.get("isAutopilotContinuation"):
            self.builder.injected(text, "tool" if source.startswith("agent-") else "harness")
        elif text.startswith("/") and "<skill-context" in as_text(data.get("transformedContent")):
            self.builder.command("human", *text.split(maxsplit=1))
        else:
            files = (
                as_text(it.get("path") or it.get("displayName")) for it in dicts(data.get("attachments"))
            )
            self.builder.prompt("human", text, list(filter(None, files)))

    def _result(self, call_id: str, data: Json) -> None:
        if not (call := self.builder.open_calls.get(call_id)):
            return
        outcome, output, code = call_ending(call, data)
        self.builder.result(call_id, outcome, output, code)
        if outcome == "rejected" and output.startswith(_FEEDBACK):
            self.builder.feedback(call_id, output.removeprefix(_FEEDBACK))  # the hub knows who wrote it
        elif call.name == "ask_user" and output.startswith(_ANSWERS):
            question = as_text(call.args.get("question") or call.args.get("message"))
            self.builder.answer(question, output.partition(":")[2])
