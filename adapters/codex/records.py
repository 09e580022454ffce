"""The lines of a Codex rollout, turned into entries one at a time."""

import re
from collections import deque

from adapters.codex import tools
from adapters.codex.calls import StoredCalls
from adapters.codex.user_text import (
    QUESTION_REPLY,
    SUMMARY_PREFACE,
    add_prompt,
    is_harness_text,
    without_captions,
)
from adapters.reading.builder import TranscriptBuilder
from adapters.reading.markup import inside, is_one_element, leading_element
from adapters.shapes import (
    Json,
    as_dict,
    as_int,
    as_list,
    as_text,
    dicts,
    file_name,
    text_of,
    text_parts,
    texts,
)
from schemas.transcript import Author, Entry, Transcript

_BOOKKEEPING = frozenset(
    {
        *("world_state", "token_usage_record", "token_count", "thread_settings_applied", "context_compacted"),
        "configuration_update",
        *("reasoning", "agent_reasoning", "agent_reasoning_raw_content", "agent_reasoning_section_break"),
        *("additional_tools", "ghost_snapshot", "web_search_call", "view_image_tool_call", "item_started"),
        *("dynamic_tool_call_request", "dynamic_tool_call_response", "dynamic_tools_updated", "warning"),
        *("mcp_tool_call_end", "tool_search_call", "tool_search_output", "compaction", "stream_error"),
        *("image_generation_call", "image_generation_end", "undo_completed", "guardian_assessment"),
        *("inter_agent_communication", "inter_agent_communication_metadata", "sub_agent_activity"),
        *("security_risk_score", "exec_command_begin", "patch_apply_begin", "turn_diff", "plan_update"),
        *("Reasoning", "ContextCompaction", "ImageView", "ImageGeneration", "CollabAgentToolCall"),
        *("DynamicToolCall", "HookPrompt", "FunctionCallOutput", "SubAgentActivity", "Extension"),
    }
)
_UNDOABLE_TURNS = 10_000
_PAYLOAD_TYPE = re.compile(rb'"type": ?"(\w+)", ?"payload": ?\{(?:"type": ?"(\w+)")?')


def line_type(line: bytes) -> str:
    """The type of a line's payload, or else of the line, without parsing it."""
    found = _PAYLOAD_TYPE.search(line, 0, 200)
    return (found[2] or found[1]).decode() if found else ""


class RolloutParser:
    def __init__(self) -> None:
        self.builder = TranscriptBuilder("codex")
        self.has_prompt_events = False
        self._calls = StoredCalls(self.builder)
        self._sender: Author = "human"
        self._author: Author = "human"
        self._first_own_ordinal = 0
        self._records_turns = False
        self._unconfirmed: list[Entry] = []
        self._last_reply = ("", "")
        self._turn_starts: deque[int] = deque(maxlen=_UNDOABLE_TURNS)
        self._goal = ""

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
        if transcript.is_subagent:
            spawn = as_dict(as_dict(as_dict(source).get("subagent")).get("thread_spawn"))
            transcript.parent_id = as_text((spawn or meta).get("parent_thread_id")) or None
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
            for _ in range(min(as_int(event.get("num_turns")) or 0, len(self._turn_starts))):
                builder.rewind(self._turn_starts.pop())
        elif kind == "thread_goal_updated":
            self._add_goal(event)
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
                self._turn_starts.append(len(self.builder.entries))
                typed = as_text(as_dict(item.get("target")).get("instructions"))
                self.builder.command(self._sender, "review", typed)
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

    def _add_goal(self, event: Json) -> None:
        """`/goal` leaves no prompt. A goal that is set within a turn is the model's."""
        goal = as_text(as_dict(event.get("goal")).get("objective"))
        if goal and goal != self._goal and not (event.get("turnId") or event.get("turn_id")):
            self.builder.command(self._sender, "goal", goal)
        self._goal = goal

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
        summary = (message.partition("\n")[2] if message.startswith(SUMMARY_PREFACE) else message).strip()
        entries = self.builder.entries
        if entries and entries[-1].author == "model" and entries[-1].text == summary:
            self.builder.withdraw(entries[-1])
        self.builder.note("summary", summary)

    def _add_prompt_event(self, item: Json) -> None:
        if not self.has_prompt_events:  # until now, the model's input had to stand in for prompts
            self._turn_starts.clear()
        self.has_prompt_events = True
        while self._unconfirmed:
            self.builder.withdraw(self._unconfirmed.pop())
        content = item.get("content")
        names = [file_name(path) for path in texts(item.get("local_images"))]
        names += ["image"] * len(as_list(item.get("images")))
        for part in dicts(content):
            if part.get("type") in ("local_image", "image"):
                names.append(file_name(as_text(part.get("path"))) or "image")
        self._add_prompt(without_captions(text_parts(content or item.get("message"))), names)

    def _add_model_input(self, item: Json) -> None:
        """Text under the user's role. It is a prompt only in a rollout that stores no prompt events."""
        builder = self.builder
        labels = as_dict(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
        is_injected = bool(labels) and not any(label.startswith("user.") for label in texts(labels))
        typed = []
        for part in texts([part.get("text") for part in dicts(item.get("content"))] or item.get("content")):
            text = part.strip()
            tag = leading_element(text)
            if tag == "user_shell_command":
                self._calls.user_command(inside(text, "command").strip(), inside(text, "result"))
            elif is_injected or is_harness_text(text) or (is_one_element(text) and tag != QUESTION_REPLY):
                builder.transcript.cwd = builder.transcript.cwd or inside(text, "cwd") or None
                builder.injected(text)
            else:
                typed.append(text)
        if typed and not self.has_prompt_events:
            position = len(builder.entries)
            self._add_prompt(without_captions(typed), [])
            self._unconfirmed += builder.entries[position:]

    def _add_prompt(self, text: str, names: list[str]) -> None:
        self._last_reply = ("", "")
        if text.startswith(SUMMARY_PREFACE):
            self._add_summary(text)
            return
        if self._author != "harness":  # a canned request is undone like a typed one
            self._turn_starts.append(len(self.builder.entries))
        add_prompt(self.builder, self._author, text, names)
