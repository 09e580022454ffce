"""Claude Code's stored records, turned into entries one at a time."""

import re

from adapters.claude_code import tools
from adapters.claude_code.branches import Branches
from adapters.claude_code.queue import QueuedMessages
from adapters.claude_code.user_text import UserText
from adapters.reading.builder import TranscriptBuilder, questions_in
from adapters.reading.markup import peel
from adapters.shapes import Json, as_dict, as_text, dicts, text_of, texts
from adapters.tool_calls import unique
from schemas.tools import ToolCall, ToolOutcome
from schemas.transcript import Author, Transcript

TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle"}
BOOKKEEPING = frozenset(
    {
        *("progress", "summary", "last-prompt", "mode", "tag", "pr-link", "agent-name", "agent-color"),
        *("agent-setting", "file-history-snapshot", "file-history-delta", "attribution-snapshot"),
        *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch"),
        *("call-started", "declined-call", "tools-used", "cost-state", "worktree-state", "bridge-session"),
        *("content-replacement", "saved_hook_context", "speculation-accept", "task-summary"),
        *("relocated", "frame-link", "session-owner", "derived-from", "artifact-autoreact-ledger"),
        *("artifact-comment-monitor", "marble-origami-commit", "marble-origami-snapshot"),
    }
)

_REJECTED = "The user doesn't want to "
_CLARIFY = "The user wants to clarify these questions"
_ANSWERED = re.compile(r'^- "(.*)"\n  (?:Answer: (.*)|\(No answer provided\))(?:\n  User notes: (.*))?', re.M)
_ANSWER_END = re.compile(r'"(?:, "|\. You can now|\. Read the answers|$)')
_DENIED = re.compile(
    r"Permission (?:to use|for this)|Claude requested permissions|This command requires approval"
)


class RecordParser:
    def __init__(self) -> None:
        self.builder = TranscriptBuilder("claude-code")
        self.titles: dict[str, str] = {}
        self._user_text = UserText(self.builder)
        self._branches = Branches()
        self._has_begun = False
        self.queue = QueuedMessages(self.builder, self._user_text)
        self._tasks: dict[str, Json] = {}
        self._last_message: Json = {}

    def add(self, record: Json) -> None:
        kind = record.get("type")
        is_message = kind == "assistant" or kind == "user"
        if not is_message and "uuid" not in record:
            self._add_other(as_text(kind), record)
            return
        builder = self.builder
        if not self._has_begun:
            self._begin(record)
        if record.get("isSidechain") and not builder.transcript.is_subagent:
            return  # old versions kept a subagent's records in its parent's file
        position = len(builder.entries)
        if self._branches.enter(record, position):
            builder.leave_branch()
        builder.time = record.get("timestamp") or builder.time
        if kind == "assistant":
            self._add_assistant(record)
        elif kind == "user":
            self._add_user(record, position)
        else:
            self._add_other(as_text(kind), record)
        if is_message:
            self._last_message = record
        if not builder.skimming:
            self._branches.leave(record, is_message=is_message)
        elif kind == "user":
            self._branches.leave_skimmed()

    def finish(self) -> Transcript:
        builder, transcript, last = self.builder, self.builder.transcript, self._last_message
        for positions in self._branches.abandoned(len(builder.entries)):
            for position in positions:
                builder.withdraw(builder.entries[position])
        if not transcript.is_subagent:
            transcript.id = as_text(last.get("sessionId")) or transcript.id
        transcript.version = as_text(last.get("version")) or None
        transcript.branch = as_text(last.get("gitBranch")) or None
        transcript.title = self.titles.get("custom-title") or self.titles.get("ai-title")
        return builder.finish()

    def _begin(self, record: Json) -> None:
        transcript = self.builder.transcript
        transcript.is_subagent = bool(record.get("isSidechain"))
        agent_id = as_text(record.get("agentId")) if transcript.is_subagent else ""
        transcript.id = f"agent-{agent_id}" if agent_id else as_text(record.get("sessionId"))
        transcript.parent_id = (agent_id and as_text(record.get("sessionId"))) or None
        transcript.cwd = as_text(record.get("cwd")) or None
        self._has_begun = transcript.cwd is not None or record.get("type") == "user"

    def _add_other(self, kind: str, record: Json) -> None:
        if kind in BOOKKEEPING:
            return
        if kind == "attachment":
            self._add_attachment(record, as_dict(record.get("attachment")))
        elif kind == "system":
            if record.get("subtype") == "local_command":
                self._user_text.add(record, record.get("content"))
            elif record.get("subtype") == "turn_duration" and self._model_spoke_last():
                self.builder.transcript.finished = True
        elif kind in TITLE_KEYS:
            self.titles[kind] = as_text(record.get(TITLE_KEYS[kind]))
        elif kind == "permission-mode":
            self.builder.mode(as_text(record.get("permissionMode")))
        elif kind == "queue-operation":
            self.queue.follow(record)
        else:
            self.builder.unknown(kind)

    def _model_spoke_last(self) -> bool:
        entries = self.builder.entries
        return bool(entries) and entries[-1].author == "model" and entries[-1].kind == "message"

    def _add_attachment(self, record: Json, attachment: Json) -> None:
        self.queue.stores_attachments = True
        kind = attachment.get("type")
        if kind == "queued_command":
            prompt = attachment.get("prompt")
            if attachment.get("commandMode", "prompt") != "prompt":
                self.builder.injected(text_of(prompt))
            elif not self.queue.was_taken(text_of(prompt)):
                self._user_text.add({**record, **attachment}, prompt)
        elif kind == "plan_mode":
            self.builder.mode("plan")
        elif kind == "plan_mode_exit":
            self.builder.mode("default")

    def _add_assistant(self, record: Json) -> None:
        builder = self.builder
        message = as_dict(record.get("message"))
        content, model = message.get("content"), message.get("model")
        if record.get("isApiErrorMessage"):
            builder.error(text_of(content), as_text(record.get("error")))
            return
        if model == "<synthetic>":
            builder.injected(text_of(content))
            return
        for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "text":
                builder.reply(as_text(block.get("text")))
            elif kind == "tool_use":
                self._add_call(block)
        if not builder.skimming:
            builder.transcript.model = as_text(model) or builder.transcript.model
            reason = message.get("stop_reason")
            builder.transcript.finished = None if reason is None else reason in ("end_turn", "stop_sequence")

    def _add_call(self, block: Json) -> None:
        name = as_text(block.get("name"))
        call = tools.tool_call(as_text(block.get("id")), name, block.get("input"))
        args = call.args
        if call.name == "plan":
            self.builder.note("plan", as_text(args.get("plan")))
        self.builder.call(call)
        if name == "TodoWrite":
            self.builder.todos(args.get("todos"))

    def _add_user(self, record: Json, position: int) -> None:
        builder = self.builder
        content = as_dict(record.get("message")).get("content")
        blocks = dicts(content) if isinstance(content, list) else []
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            self._add_result(record, block)
        if results and len(results) == len(blocks):
            return
        if "permissionMode" in record:
            builder.mode(as_text(record["permissionMode"]))
        self._user_text.add(record, content)
        if results:
            return
        for entry in builder.entries[position:]:
            if entry.author in ("human", "delegator") or entry.kind == "plan":
                self._branches.start_turn(record, position)
                self.queue.note_turn(entry.text if entry.kind == "shell" else text_of(content))
                break

    def _add_result(self, record: Json, block: Json) -> None:
        builder = self.builder
        call_id = as_text(block.get("tool_use_id"))
        call = builder.open_calls.get(call_id)
        output = peel(text_of(block.get("content")), ("system-reminder",))[0]
        details = as_dict(record.get("toolUseResult"))
        outcome = _outcome(record, bool(block.get("is_error")), output, details)
        code = None
        if call and call.name == "execute" and outcome != "ok":
            code = tools.exit_code(output)
        elif call and call.name == "execute" and "returnCodeInterpretation" not in details:
            code = 0
        builder.result(call_id, outcome, "" if output.startswith(_REJECTED) else output, code)
        builder.transcript.finished = False
        author: Author = "delegator" if record.get("isSidechain") else "human"
        if block.get("is_error"):
            self._add_feedback(call_id, _feedback(record, output), author)
        elif call and call.name == "ask_user":
            self._add_answers(call, output, details)
        elif call and call.name == "plan":
            builder.mode("plan" if call.native_name == "EnterPlanMode" else "default")
        elif call and call.native_name in ("TaskCreate", "TaskUpdate"):
            self._update_task(call, details)

    def _add_feedback(self, call_id: str, words: str, author: Author) -> None:
        if words.startswith(_CLARIFY):  # the wording of a menu item, with the answers given until then
            for question, answer, notes in _ANSWERED.findall(words):
                self.builder.answer(question, f"{answer}\n{notes}")
        else:
            self.builder.feedback(call_id, words, author)

    def _add_answers(self, call: ToolCall, output: str, details: Json) -> None:
        answers = as_dict(details.get("answers"))
        if not answers:
            for question in questions_in(call.args):
                after = output.partition(f'"{question}"="')[2]
                answers[question] = _ANSWER_END.split(after, maxsplit=1)[0]
        for question, answer in answers.items():
            notes = as_dict(as_dict(details.get("annotations")).get(question)).get("notes")
            said = [", ".join(texts(answer)), *texts(notes)]  # a typed answer is stored as both
            self.builder.answer(question, "\n".join(unique(map(str.strip, said))))

    def _update_task(self, call: ToolCall, details: Json) -> None:
        args = call.args
        task_id = args.get("taskId") or as_dict(details.get("task")).get("id") or len(self._tasks) + 1
        task = self._tasks.setdefault(str(task_id), {})
        task["content"] = args.get("subject") or task.get("content")
        task["status"] = args.get("status") or task.get("status")
        if task["status"] == "deleted":
            task["content"] = None
        if not self.builder.skimming:
            self.builder.todos(list(self._tasks.values())[-50:])


def _outcome(record: Json, is_error: bool, output: str, details: Json) -> ToolOutcome:
    denial = as_text(record.get("toolDenialKind"))
    was_running = record.get("toolCallEnded") == "stopped_during_run"  # yet worded as a rejection
    if was_running or details.get("interrupted") or denial in ("interrupted", "cancelled"):
        return "interrupted"
    if not is_error:
        return "unknown" if details.get("backgroundTaskId") or details.get("isAsync") else "ok"
    if "[Request interrupted by user" in output[:80] or output.startswith("Interrupted by user"):
        return "interrupted"
    return "rejected" if denial or output.startswith(_REJECTED) or _DENIED.match(output) else "failed"


def _feedback(record: Json, output: str) -> str:
    if "userFeedback" in record or "holdsPersonsWords" in record or not output.startswith(_REJECTED):
        return as_text(record.get("userFeedback"))
    words = output.partition("the user said:\n")[2] or output.partition("reason for the rejection:")[2]
    return words.partition("\n\nNote: The user's next message")[0]
