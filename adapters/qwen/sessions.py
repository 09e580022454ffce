"""Qwen Code's stored sessions: a JSONL file each, and one for each subagent."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from adapters.qwen.native import home_folder
from adapters.qwen.tools import REFUSED, command_result, tool_call
from adapters.reading.builder import TranscriptBuilder, is_request
from adapters.reading.listing import children, file_end, has_conversation, last_time, stored_file, summary_of
from adapters.reading.markup import peel
from adapters.reading.session_files import first_records, parse_record, read_records
from adapters.shapes import Json, as_dict, as_text, dicts, text_of, text_parts
from adapters.stored import StoredSession
from adapters.tool_calls import command_outcome
from schemas.tools import ToolOutcome
from schemas.transcript import Author, SessionSummary, Transcript

_PROMPTS = (None, "mid_turn_user_message")
_ADDED = ("system-reminder", "task-notification")
_AFTER_TYPED_TEXT = ("\n--- Content from referenced files ---", "<qwen:user-prompt-submit-context>")
_OUTCOMES: dict[str, ToolOutcome] = {"success": "ok", "error": "failed", "cancelled": "interrupted"}


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    for project in children(home_folder(env, "QWEN_RUNTIME_DIR") / "projects"):
        for folder in (f"{project.path}/chats", *(it.path for it in children(f"{project.path}/subagents"))):
            files = [entry for entry in children(folder) if entry.name.partition(".")[2] == "jsonl"]
            yield from filter(None, (stored_file(entry, entry.name[:-6]) for entry in files))


def summarise(session: StoredSession) -> SessionSummary | None:
    reader = _Reader(session.id)
    for record in first_records(session.place):
        reader.add(record)
        if any(map(is_request, reader.builder.entries[-3:])):
            break
    end = file_end(session.place)  # the CLI repeats the title near the end, for its own picker
    transcript = reader.finish(
        parse_record(line) or {} for line in end.split(b"\n") if b'_title"' in line[:2000]
    )
    return summary_of(transcript, session, last_time(end)) if has_conversation(transcript.entries) else None


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    return read_file(Path(session.place), whole=whole)


def recognises(record: Json) -> bool:
    return "parentUuid" in record and ("systemPayload" in record or "parts" in as_dict(record.get("message")))


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    reader = _Reader(path.stem)
    return reader.finish(read_records(path, reader.builder, whole=whole))


class _Reader:
    def __init__(self, file_name: str) -> None:
        self.builder = TranscriptBuilder("qwen", file_name)
        self._is_expansion = False  # the next prompt is a command's template, though marked as the user's
        self._turn_starts: dict[str, int] = {}  # by the id of the record before

    def finish(self, records: Iterable[Json]) -> Transcript:
        for record in records:
            self.add(record)
        return self.builder.finish()

    def add(self, record: Json) -> None:
        builder, transcript = self.builder, self.builder.transcript
        builder.time = record.get("timestamp") or builder.time
        transcript.cwd = transcript.cwd or as_text(record.get("cwd")) or None
        transcript.branch = as_text(record.get("gitBranch")) or transcript.branch
        transcript.version = as_text(record.get("version")) or transcript.version
        transcript.model = as_text(record.get("model")) or transcript.model
        if record.get("isSidechain"):
            transcript.is_subagent, transcript.parent_id = True, as_text(record.get("sessionId")) or None
        else:
            transcript.id = as_text(record.get("sessionId")) or transcript.id
        parts = dicts(as_dict(record.get("message")).get("parts"))
        match record.get("type"):
            case "user":
                self._prompt(record, parts)
            case "assistant":
                builder.reply("".join(text_parts(parts)))
                calls = dicts([part.get("functionCall") for part in parts])
                for call in calls:
                    builder.call(
                        tool_call(as_text(call.get("id")), as_text(call.get("name")), call.get("args"))
                    )
                transcript.finished, self._is_expansion = not calls, False
            case "tool_result":
                for response in dicts([part.get("functionResponse") for part in parts]):
                    self._result(response, as_dict(record.get("toolCallResult")))
            case "system":
                self._system(record, as_dict(record.get("systemPayload")))
            case other:
                builder.unknown(other)

    def _prompt(self, record: Json, parts: list[Json]) -> None:
        builder, text = self.builder, "\n".join(text_parts(parts))
        self._turn_starts.setdefault(as_text(record.get("parentUuid")), len(builder.entries))
        is_prompt = builder.transcript.is_subagent or record.get("provenance") in (None, "real_user")
        if self._is_expansion or not is_prompt or record.get("subtype") not in _PROMPTS:
            self._is_expansion = False
            return builder.injected(text)
        typed = as_text(as_dict(record.get("systemPayload")).get("displayText")) or text
        for mark in _AFTER_TYPED_TEXT:
            typed = typed.partition(mark)[0]
        typed, added = peel(typed, _ADDED)
        for each in added:  # the hub knows which of a task's refusals the user wrote
            note, _, reason = each.removesuffix("</system-reminder>").partition(REFUSED)
            builder.injected(note)
            builder.feedback("", reason, "harness")
        author: Author = "delegator" if builder.transcript.is_subagent else "human"
        images = [as_text(each.get("mimeType")) for each in dicts([part.get("inlineData") for part in parts])]
        return builder.prompt(author, typed, images)

    def _result(self, response: Json, result: Json) -> None:
        call_id, told = as_text(response.get("id")), as_dict(response.get("response"))
        if not (call := self.builder.open_calls.get(call_id)):
            return
        display = as_dict(result.get("resultDisplay"))
        output, code = as_text(told.get("error") or told.get("output")), None
        outcome = _OUTCOMES.get(as_text(result.get("status")), "failed" if "error" in told else "ok")
        was_refused = result.get("errorType") == "execution_denied" or REFUSED in output[:200]
        if result.get("executionStatus") == "not_started" and (outcome == "interrupted" or was_refused):
            outcome = "rejected"
        elif call.name == "execute":
            output, code = command_result(display, output)
            outcome = command_outcome(code) if outcome == "ok" else outcome
        self.builder.result(call_id, outcome, output, code)
        if outcome == "rejected":
            self.builder.feedback(call_id, output.partition(REFUSED)[2], "harness")
        for each in dicts(display.get("answers")) if call.name == "ask_user" else []:
            self.builder.answer(as_text(each.get("question")), as_text(each.get("answer")))
        if call.name == "write_todos":
            self.builder.todos(display.get("todos"))
        elif call.name == "plan":
            self.builder.note("plan", as_text(display.get("plan")))

    def _system(self, record: Json, payload: Json) -> None:
        builder, before = self.builder, as_text(record.get("parentUuid"))
        match record.get("subtype"):
            case "slash_command" if payload.get("phase") == "invocation":
                builder.command("human", as_text(payload.get("rawCommand")))
                self._is_expansion = payload.get("sentToModel") is True
            case "chat_compression" if history := dicts(payload.get("compressedHistory")):
                summary = text_of(history[0].get("parts"))
                builder.note("summary", summary.partition("\n\nResume the prior task using the summary")[0])
            case "custom_title":
                builder.transcript.title = as_text(payload.get("customTitle")) or None
            case "rewind" if before in self._turn_starts:
                builder.rewind(self._turn_starts[before])
            case "ui_telemetry" if error := api_error(record):
                builder.error(as_text(error.get("error_message")), str(error.get("status_code") or ""))


def api_error(record: Json) -> Json:
    """A failed request for the session's own turn, of which only the telemetry tells."""
    event = as_dict(as_dict(record.get("systemPayload")).get("uiEvent"))
    is_own = "########" in as_text(event.get("prompt_id"))  # not so for a title or a suggestion
    return event if event.get("event.name") == "qwen-code.api_error" and is_own else {}
