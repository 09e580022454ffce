"""Turns the records of a pi session into a transcript. They form a tree, whose last leaf is the present."""

from pathlib import Path

from adapters.pi.tools import FEEDBACK, ending, tool_call
from adapters.pi.user_text import Template, add_prompt, templates_in
from adapters.reading.builder import TranscriptBuilder
from adapters.shapes import Json, as_dict, as_int, as_text, dicts, text_of
from adapters.tool_calls import command_outcome
from schemas.transcript import Transcript

_BOOKKEEPING = ("model_change", "thinking_level_change", "usage", "custom", "label", "context_edit", "system")
_ROOT = -1


class RecordParser:
    def __init__(self, path: Path) -> None:
        self.builder = TranscriptBuilder("pi")
        self._agent_folder = path.parent.parent.parent
        self._templates: list[Template] = []
        self._numbers: dict[str, int] = {}
        self._nodes: list[tuple[int, int]] = []  # each record's parent, and where its entries start

    def add(self, record: Json) -> None:
        builder, transcript = self.builder, self.builder.transcript
        builder.time = record.get("timestamp") or builder.time
        self._link(record)
        body = as_dict(record.get("message")) if record.get("type") == "message" else record
        match kind := body.get("role") or record.get("type"):
            case "session":
                transcript.id, transcript.cwd = as_text(body.get("id")), as_text(body.get("cwd")) or None
                project = [Path(transcript.cwd, ".pi")] if transcript.cwd else []
                self._templates = templates_in([self._agent_folder, *project])
            case "session_info":
                transcript.title = as_text(body.get("name")) or None
            case "user":
                add_prompt(builder, body.get("content"), self._templates)
            case "assistant":
                self._reply(body)
            case "toolResult":
                self._result(body)
            case "bashExecution":
                code = as_int(body.get("exitCode"))
                outcome = "interrupted" if body.get("cancelled") else command_outcome(code)
                if not body.get("excludeFromContext"):  # with `!!` the user kept it from any model
                    call_id = builder.shell(as_text(body.get("command")))
                    builder.result(call_id, outcome, as_text(body.get("output")), code)
            case "compaction":
                builder.note("summary", as_text(body.get("summary")))
            case "branch_summary" | "custom_message" | "hookMessage":
                builder.injected(as_text(body.get("summary")) or text_of(body.get("content")))
            case _ if kind not in _BOOKKEEPING:
                builder.unknown(kind)

    def finish(self) -> Transcript:
        entries = self.builder.entries
        self.builder.stop_skimming()
        ends = [*(start for _, start in self._nodes[1:]), len(entries)]
        wanted = len(self._nodes) - 1
        for number, (parent, start) in reversed(list(enumerate(self._nodes))):
            if number == wanted:
                wanted = parent
            else:
                for entry in entries[start : ends[number]]:
                    self.builder.withdraw(entry)
        return self.builder.finish()

    def _link(self, record: Json) -> None:
        """A record whose parent is lost, or is from before there were ids, follows the last one."""
        last, parent_id = len(self._nodes) - 1, record.get("parentId", "")
        parent = _ROOT if parent_id is None else self._numbers.get(as_text(parent_id), last)
        if parent != last:
            self.builder.leave_branch()
            self.builder.transcript.finished = None
        self._nodes.append((parent, len(self.builder.entries)))
        if record_id := as_text(record.get("id")):
            self._numbers[record_id] = last + 1

    def _reply(self, message: Json) -> None:
        builder, reason = self.builder, message.get("stopReason")
        builder.transcript.model = as_text(message.get("model")) or builder.transcript.model
        builder.transcript.finished = reason == "stop"
        builder.reply(text_of(message.get("content")))
        if reason == "error":
            builder.error(as_text(message.get("errorMessage")))
        elif reason == "aborted":
            builder.interrupt()
        else:
            for part in dicts(message.get("content")):
                if part.get("type") == "toolCall":
                    self._call(part)

    def _call(self, part: Json) -> str:
        call = tool_call(as_text(part.get("id")), as_text(part.get("name")), part.get("arguments"))
        self.builder.call(call)
        return call.id

    def _result(self, message: Json) -> None:
        for inner in dicts(as_dict(message.get("nestedCalls")).get("calls")):  # those of a script
            self.builder.result(self._call(inner), "ok" if inner.get("status") == "ok" else "failed")
        call_id, tool = as_text(message.get("toolCallId")), as_text(message.get("toolName"))
        outcome, output, code = ending(tool, message, is_error=bool(message.get("isError")))
        self.builder.result(call_id, outcome, output, code)
        if outcome == "rejected" and output.startswith(FEEDBACK):
            self.builder.feedback(call_id, output.removeprefix(FEEDBACK))
