"""The lines of a Codex rollout, turned into entries one at a time."""

import re

from adapters.builder import TranscriptBuilder
from adapters.codex import tools
from adapters.codex.calls import Calls
from adapters.markup import inside, is_one_element, opening_tag
from adapters.shapes import Json, as_dict, as_int, as_list, as_text, dicts, file_name, text_of, texts
from adapters.tool_calls import unique
from schemas.transcript import Author, Entry, Transcript

_BOOKKEEPING = frozenset(
    {
        *("world_state", "token_usage_record", "token_count", "thread_settings_applied", "context_compacted"),
        *(
            "reasoning",
            "agent_reasoning",
            "agent_reasoning_raw_content",
            "additional_tools",
            "ghost_snapshot",
        ),
        *(
            "web_search_call",
            "dynamic_tool_call_request",
            "dynamic_tool_call_response",
            "view_image_tool_call",
        ),
        *(
            "mcp_tool_call_end",
            "tool_search_call",
            "tool_search_output",
            "compaction",
            "item_started",
            "warning",
        ),
        *("image_generation_call", "image_generation_end", "undo_completed", "guardian_assessment"),
        *(
            "Reasoning",
            "ContextCompaction",
            "ImageView",
            "CollabAgentToolCall",
            "DynamicToolCall",
            "HookPrompt",
        ),
    }
)
_HARNESS_TAGS = frozenset(
    {
        *("environment_context", "user_instructions", "skill", "turn_aborted", "codex_internal_context"),
        *("subagent_notification", "user_action", "hook_prompt", "heartbeat", "goal_context"),
    }
)
_HARNESS_STARTS = ("# AGENTS.md instructions", "Warning: apply_patch was requested via")
_WRAPPER_STARTS = ("# Context from my IDE setup:", "# Files mentioned by the user:")
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_MENTIONED_FILE = re.compile(r"^## ([^\n:]{1,200}): (?:/|[A-Za-z]:\\)", re.MULTILINE)
_INIT_PROMPT = "Generate a file named AGENTS.md that serves as"
_PLAN_PROMPT = "PLEASE IMPLEMENT THIS PLAN:"
_SUMMARY_PREFACE = "Another language model started to solve this problem"
_PAYLOAD_TYPE = re.compile(rb'"type": ?"(\w+)", ?"payload": ?\{(?:"type": ?"(\w+)")?')


def line_type(line: bytes) -> str:
    """The type of a line's payload, or else of the line, without parsing it."""
    found = _PAYLOAD_TYPE.search(line, 0, 200)
    return (found[2] or found[1]).decode() if found else ""


class Rollout:
    def __init__(self) -> None:
        self.builder = TranscriptBuilder("codex")
        self.has_prompt_events = False
        self._calls = Calls(self.builder)
        self._sender: Author = "human"
        self._author: Author = "human"
        self._first_own_ordinal = 0
        self._records_turns = False
        self._unconfirmed: list[Entry] = []
        self._last_reply = ("", "")

    def skippable(self, line: bytes) -> bool:
        kind = line_type(line)
        if kind in ("function_call_output", "exec_command_end"):
            return not self.builder.open_calls
        return (
            kind in _BOOKKEEPING or kind == "turn_context" or (kind == "message" and self.has_prompt_events)
        )

    def begin(self, meta: Json) -> None:
        transcript = self.builder.transcript
        transcript.id = as_text(meta.get("id"))
        transcript.cwd = as_text(meta.get("cwd")) or None
        transcript.version = as_text(meta.get("cli_version")) or None
        transcript.branch = as_text(as_dict(meta.get("git")).get("branch")) or None
        source = meta.get("source")
        transcript.is_subagent = "subagent" in as_dict(source) or meta.get("thread_source") == "subagent"
        self._author = self._sender = "delegator" if transcript.is_subagent or source == "mcp" else "human"
        self._first_own_ordinal = as_int(meta.get("subagent_history_start_ordinal")) or 0

    def add(self, record: Json) -> None:
        kind, payload = as_text(record.get("type")), as_dict(record.get("payload"))
        self.builder.time = record.get("timestamp") or self.builder.time
        ordinal = as_int(record.get("ordinal"))
        if kind == "session_meta" or (ordinal is not None and ordinal < self._first_own_ordinal):
            return
        if kind == "event_msg":
            self._add_event(as_text(payload.get("type")), payload)
        elif kind == "response_item":
            self._add_response_item(as_text(payload.get("type")), payload)
        elif kind == "turn_context":
            self.builder.transcript.model = as_text(payload.get("model")) or self.builder.transcript.model
            self.builder.mode(as_text(as_dict(payload.get("collaboration_mode")).get("mode")))
        elif kind == "compacted":
            self._add_summary(as_text(payload.get("message")))
        elif "payload" in record:
            self._skip(kind)
        elif "record_type" not in record and "instructions" not in record:  # the first format: bare items
            self._add_response_item(kind, record)

    def finish(self) -> Transcript:
        self._calls.end_turn()
        return self.builder.finish()

    def _skip(self, kind: str) -> None:
        if kind not in _BOOKKEEPING and not kind.startswith("collab_"):
            self.builder.unknown(kind)

    def _add_event(self, kind: str, event: Json) -> None:
        builder = self.builder
        if kind == "item_completed":
            item = as_dict(event.get("item"))
            self._add_item(as_text(item.get("type")), item)
        elif kind in ("task_started", "turn_started"):
            self._start_turn(event)
        elif kind in ("task_complete", "turn_complete"):
            self._end_turn(event)
        elif kind == "turn_aborted":
            self._calls.end_turn()
            builder.interrupt(as_text(event.get("reason")))
        elif kind == "error":
            self._add_error(event)
        elif kind == "thread_rolled_back":
            builder.drop_turns(as_int(event.get("num_turns")) or 0)
        elif kind == "thread_name_updated":
            builder.transcript.title = as_text(event.get("thread_name")) or None
        else:
            self._add_item(kind, event)

    def _add_item(self, kind: str, item: Json) -> None:
        """A paginated rollout's item, or the event that stands for it in a legacy one."""
        call_id = as_text(item.get("call_id") or item.get("id"))
        match kind:
            case "UserMessage" | "user_message":
                self._add_prompt_event(item)
            case "AgentMessage" | "agent_message":
                self._add_reply(text_of(item.get("content") or item.get("message")), "event")
            case "CommandExecution" | "exec_command_end":
                self._calls.command_ended(item)
            case "FileChange" | "patch_apply_end":
                self._calls.patch_ended(item)
            case "Plan":
                self.builder.note("plan", as_text(item.get("text")))
            case "WebSearch" | "web_search_end":
                self._calls.other_ended(
                    tools.tool_call(call_id, "web_search", {"query": item.get("query")}), item
                )
            case "McpToolCall":
                server, tool = as_text(item.get("server")), as_text(item.get("tool"))
                self._calls.other_ended(tools.mcp_call(call_id, server, tool, item.get("arguments")), item)
            case "EnteredReviewMode" | "entered_review_mode":
                self.builder.command(self._sender, "review")
                self._author = "harness"
            case "ExitedReviewMode" | "exited_review_mode":
                self._author = self._sender
            case _:
                self._skip(kind)

    def _add_response_item(self, kind: str, item: Json) -> None:
        if kind == "message":
            if item.get("role") == "assistant":
                self._add_reply(text_of(item.get("content")), "response")
            elif item.get("role") == "user":
                self._add_model_input(item)
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            self._unconfirmed.clear()
            self._calls.request(item)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._calls.output(item)
        elif kind == "agent_message":
            self.builder.injected(
                text_of(item.get("content")), "delegator" if self._sender != "human" else "tool"
            )
        else:
            self._skip(kind)

    def _start_turn(self, event: Json) -> None:
        self._records_turns = True
        if as_text(event.get("turn_id")).startswith("external-import-turn"):
            self._author = "unknown"
            self.builder.warn("Some turns were imported from another agent, so who wrote them is unknown.")
        elif self._author != "harness":
            is_typed = as_dict(event.get("turn_attribution")).get("turn_trigger") == "user"
            self._author = "human" if is_typed else self._sender
        self.builder.mode(as_text(event.get("collaboration_mode_kind")))
        self.builder.transcript.finished = False

    def _end_turn(self, event: Json) -> None:
        self._calls.end_turn()
        self._author = self._sender
        entries = self.builder.entries
        if error := event.get("error"):
            self._add_error(as_dict(error) or {"message": error})
        else:
            self.builder.transcript.finished = not (entries and entries[-1].kind in ("error", "interrupt"))

    def _add_error(self, error: Json) -> None:
        info = error.get("codex_error_info") or error.get("codexErrorInfo") or ""
        self.builder.error(as_text(error.get("message")), str(info)[:200])

    def _add_reply(self, text: str, source: str) -> None:
        """A reply is stored twice: as an event, and as the model's input for its next turn."""
        self._unconfirmed.clear()
        if not self._records_turns:
            self.builder.transcript.finished = None
        if self._last_reply[0] == text and self._last_reply[1] != source:
            self._last_reply = ("", "")
            return
        self._last_reply = (text, source)
        if not (source == "response" and self.has_prompt_events and "<proposed_plan>" in text):
            self.builder.reply(text)

    def _add_summary(self, message: str) -> None:
        summary = (message.partition("\n")[2] if message.startswith(_SUMMARY_PREFACE) else message).strip()
        entries = self.builder.entries
        if entries and entries[-1].author == "model" and entries[-1].text == summary:
            self.builder.withdraw(entries[-1])
        self.builder.note("summary", summary)

    def _add_prompt_event(self, item: Json) -> None:
        self.has_prompt_events = True
        while self._unconfirmed:
            self.builder.withdraw(self._unconfirmed.pop())
        content = item.get("content")
        names = [file_name(path) for path in texts(item.get("local_images"))]
        names += ["image"] * len(as_list(item.get("images")))
        for part in dicts(content):
            if part.get("type") in ("local_image", "image"):
                names.append(file_name(as_text(part.get("path"))) or "image")
        self._add_prompt(text_of(content or item.get("message")).strip(), names)

    def _add_model_input(self, item: Json) -> None:
        """Text under the user's role. It is a prompt only in a rollout that stores no prompt events."""
        builder = self.builder
        labels = as_dict(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
        is_injected = bool(labels) and not any(label.startswith("user.") for label in texts(labels))
        typed = []
        for part in texts([part.get("text") for part in dicts(item.get("content"))] or item.get("content")):
            text = part.strip()
            if opening_tag(text) == "user_shell_command":
                self._calls.user_command(inside(text, "command").strip(), inside(text, "result"))
            elif is_injected or _is_harness_text(text) or is_one_element(text):
                builder.transcript.cwd = builder.transcript.cwd or inside(text, "cwd") or None
                builder.injected(text)
            elif not text.startswith(("<image", "</image>")):
                typed.append(text)
        if typed and not self.has_prompt_events:
            position = len(builder.entries)
            self._add_prompt("\n".join(typed), [])
            self._unconfirmed += builder.entries[position:]

    def _add_prompt(self, text: str, names: list[str]) -> None:
        builder = self.builder
        self._last_reply = ("", "")
        is_wrapped = text.startswith(_WRAPPER_STARTS)
        if text.startswith("# ") and (headings := list(_REQUEST_HEADING.finditer(text))):
            wrapper, text = text[: headings[-1].start()], text[headings[-1].end() :].strip()
            builder.injected(wrapper)
            names = unique([*_MENTIONED_FILE.findall(wrapper), *names])
        elif is_wrapped:
            builder.injected(text)
            return
        if text.startswith(_INIT_PROMPT):
            builder.command(self._author, "init")
            builder.injected(text)
        elif text.startswith(_PLAN_PROMPT):
            builder.note("plan", text.removeprefix(_PLAN_PROMPT))
            builder.injected(_PLAN_PROMPT)
        elif text.startswith(_SUMMARY_PREFACE):
            self._add_summary(text)
        elif self._author == "harness" or text == "Implement the plan." or _is_harness_text(text):
            builder.injected(text)
        else:
            builder.prompt(self._author, text, names)


def _is_harness_text(text: str) -> bool:
    return text.startswith(_HARNESS_STARTS) or opening_tag(text) in _HARNESS_TAGS
