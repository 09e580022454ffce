"""Collects a Transcript while a reader goes through a session, and keeps it small."""

import re
from typing import Any

from adapters.shapes import Json, as_text, as_time, dicts
from adapters.tool_calls import cut, excerpt, todo_list
from schemas.tools import (
    BOOKKEEPING_TOOLS,
    EDIT_TOOLS,
    EXCERPT_LIMIT,
    READ_TOOLS,
    Todo,
    ToolCall,
    ToolOutcome,
    ToolResult,
)
from schemas.transcript import Author, Entry, EntryKind, Transcript, is_prompt, number_turns

INJECTED_LIMIT = 600
COMMAND_LIMIT = 4_000
ARGUMENT_LIMIT = 300
SKIMMED_EXTRAS = 4_000
"""How many calls, and how many replies, are kept from the skimmed part of a session."""

_SHORT_PROMPT = 80
_SETTING_COMMANDS = ("/model", "/effort", "/rename", "/add-dir", "/mcp", "/plugin", "/config", "/resume")
_MOST_UNKNOWN_TYPES = 50
_QUOTA = re.compile(
    r"quota|(?:usage|rate|spend|session|weekly).?limit|limit reached|hit your limit|billing|credit|\b429\b"
)
_AUTH = re.compile(r"\b40[13]\b|unauthori[sz]ed|authenticat|autherror|api.?key|/login|not logged in")
_NETWORK = re.compile(r"connect|network|timed? ?out|fetch failed")


class TranscriptBuilder:
    """While `skimming`, only what a handoff needs from long ago is kept: all that the user wrote, the reply
    before a short prompt (which may be a "yes" to it), the first edit of each file, commits, and the latest
    plan, summary and to-dos. `time` is the current record's time, as it was stored.
    """

    def __init__(self, agent: str, session_id: str = "") -> None:
        self.transcript = Transcript(agent=agent, id=session_id)
        self.entries = self.transcript.entries
        self.open_calls: dict[str, ToolCall] = {}
        self.skimming = False
        self.time: Any = None
        self._skimmed_until = 0
        self._mode = "default"
        self._held_reply = ""
        self._kept_replies = 0
        self._kept_calls = 0
        self._edited: set[str] = set()
        self._latest: dict[str, Entry] = {}

    @property
    def wants_replies(self) -> bool:
        return self._kept_replies < SKIMMED_EXTRAS

    @property
    def wants_commits(self) -> bool:
        return self._kept_calls < SKIMMED_EXTRAS // 4

    def wants_edit(self, path: str) -> bool:
        return path not in self._edited and self._kept_calls < SKIMMED_EXTRAS

    def stop_skimming(self) -> None:
        if self.skimming:
            self.skimming = False
            self._skimmed_until = len(self.entries)
            self.reply(self._held_reply)

    def add(self, author: Author, text: str = "", kind: EntryKind = "message") -> Entry:
        entry = Entry(author=author, text=text, kind=kind, at=None if self.skimming else as_time(self.time))
        self.entries.append(entry)
        return entry

    def prompt(self, author: Author, text: str, attachments: list[str] | None = None) -> None:
        text = text.strip()
        if not (text or attachments):
            return
        if self.skimming:
            self.open_calls.clear()
            if self._held_reply and len(text) <= _SHORT_PROMPT and self.wants_replies:
                self._kept_replies += 1
                self.add("model", excerpt(self._held_reply, 1_000))
            self._held_reply = ""
        self.add(author, text).attachments = attachments or None
        self.transcript.finished = False

    def command(self, author: Author, name: str, arguments: str = "") -> None:
        self.add(author, f"/{name.strip().removeprefix('/')} {arguments.strip()}".strip(), "command")

    def shell(self, command: str) -> str:
        """A command that the user ran. Returns the id to give its result."""
        call_id = f"shell-{len(self.entries)}"
        self.add("human", command, "shell")
        self.call(ToolCall(id=call_id, name="execute", native_name="shell", command=command), author="human")
        return call_id

    def answer(self, question: str, text: str, author: Author = "human") -> None:
        if text.strip():
            self.add(author, text.strip(), "answer").in_reply_to = question

    def feedback(self, call_id: str, text: str, author: Author = "human") -> None:
        if text.strip():
            self.add(author, text.strip(), "feedback").in_reply_to = call_id

    def reply(self, text: str) -> None:
        if self.skimming:
            self._held_reply = text or self._held_reply
        elif text := text.strip():
            self.add("model", text)

    def injected(self, text: str, author: Author = "harness") -> None:
        if not self.skimming and (text := text.strip()):
            mark = "[injected] " if "---" in text[:8] else ""  # or it could pass for a brief that aahub sent
            self.add(author, mark + cut(text, INJECTED_LIMIT))

    def note(self, kind: EntryKind, text: str = "", todos: list[Todo] | None = None) -> None:
        """A model's plan, summary or to-dos."""
        if todos is None and not text.strip():
            return
        entry = self.add("model", text.strip(), kind)
        entry.todos = todos
        if self.skimming:
            if earlier := self._latest.get(kind):
                self.withdraw(earlier)
            self._latest[kind] = entry

    def todos(self, items: Any) -> None:
        if isinstance(items, list):
            self.note("todos", todos=todo_list(items))

    def mode(self, name: str) -> None:
        """Only entering and leaving plan mode is recorded."""
        if name and (name == "plan") != (self._mode == "plan"):
            self._mode = name
            self.add("harness", name, "mode")

    def interrupt(self, text: str = "") -> None:
        self.transcript.finished = False
        if not self.skimming and not (self.entries and self.entries[-1].kind == "interrupt"):
            self.add("harness", text, "interrupt")

    def error(self, message: str, code: str = "") -> None:
        """A failed turn. `code` is the CLI's own name or status for the cause."""
        self.transcript.finished = False
        text = cut(message.strip() or code, INJECTED_LIMIT)
        last = self.entries[-1] if self.entries else None
        if not self.skimming and not (last and last.kind == "error" and last.text == text):
            self.add("harness", text, "error").error_class = (
                _class_of(code) or _class_of(text) or "agent_error"
            )

    def call(self, call: ToolCall, author: Author = "model") -> None:
        if not self.skimming:
            self._add_call(call, author)
        elif not (call.name in BOOKKEEPING_TOOLS or self._outlasts_skimming(call)):
            return
        self.open_calls[call.id] = call

    def result(
        self, call_id: str, outcome: ToolOutcome, output: str = "", exit_code: int | None = None
    ) -> None:
        """End an open call. What a successful read or edit printed is dropped."""
        call = self.open_calls.pop(call_id, None)
        if call is None:
            return
        if self.skimming:
            if outcome != "ok" or not self._outlasts_skimming(call):
                return
            self._kept_calls += 1
            self._edited.update(call.paths)
            call.args, output = {}, cut(output, ARGUMENT_LIMIT)
            self._add_call(call, "model")
        if outcome == "ok" and (call.name in READ_TOOLS or call.name in EDIT_TOOLS):
            output = ""
        self.add("tool", kind="tool_result").tool_result = ToolResult(
            call_id=call_id,
            outcome=outcome,
            exit_code=exit_code,
            excerpt=excerpt(output),
            truncated=len(output) > EXCERPT_LIMIT,
        )

    def withdraw(self, entry: Entry) -> None:
        """Leave an entry out of the result, without moving the others until then."""
        entry.text, entry.todos = "", None
        entry.turn = -1

    def rewind(self, length: int) -> None:
        del self.entries[length:]
        self._held_reply = ""
        self._skimmed_until = min(self._skimmed_until, length)
        self._mode = next((entry.text for entry in reversed(self.entries) if entry.kind == "mode"), "default")
        self.transcript.finished = None

    def drop_turns(self, count: int) -> None:
        length = len(self.entries)
        while count > 0 and length:
            length -= 1
            count -= is_prompt(self.entries[length])
        self.rewind(length)

    def unknown(self, record_type: Any) -> None:
        name = as_text(record_type)
        name = name if re.fullmatch(r"[\w./:$-]{1,60}", name, re.ASCII) else "(unnamed)"
        counts = self.transcript.unknown_records
        if name in counts or len(counts) < _MOST_UNKNOWN_TYPES:
            counts[name] = counts.get(name, 0) + 1

    def warn(self, warning: str) -> None:
        if warning not in self.transcript.warnings:
            self.transcript.warnings.append(warning)

    def finish(self) -> Transcript:
        self.stop_skimming()
        transcript = self.transcript
        transcript.entries = [entry for entry in self.entries if entry.turn >= 0]
        number_turns(transcript.entries)
        transcript.title = transcript.title or first_request(transcript.entries)
        transcript.updated_at = as_time(self.time) or transcript.updated_at
        if self._skimmed_until:
            self.warn(
                "The session is very large, so its early part was skimmed: every prompt is kept, "
                "but few replies and tool calls. `aahub sessions show` reads all of it."
            )
        if unknown := transcript.unknown_records:
            self.warn(f"Skipped records of unknown types: {', '.join(sorted(unknown))}.")
        return transcript

    def _outlasts_skimming(self, call: ToolCall) -> bool:
        if call.name in EDIT_TOOLS:
            return any(map(self.wants_edit, call.paths))
        return self.wants_commits and "git commit" in (call.command or "")

    def _add_call(self, call: ToolCall, author: Author) -> None:
        questions = questions_in(call.args) if call.name == "ask_user" else []
        if call.command:
            call.command = excerpt(call.command, COMMAND_LIMIT)
        call.args = {
            key: cut(value, ARGUMENT_LIMIT) if isinstance(value, str) else value
            for key, value in call.args.items()
            if isinstance(value, str | int | float) and not (call.command and key in ("command", "cmd"))
        }
        entry = self.add(author, "\n".join(questions), "tool_call")
        entry.tool_call = call
        if questions:
            call.args["questions"] = questions


def questions_in(args: Json) -> list[str]:
    """The questions of an `ask_user` call, before or after its arguments were cut."""
    asked = args.get("questions")
    if not isinstance(asked, list):
        return []
    return [as_text(item.get("question")) for item in dicts(asked)] or [as_text(item) for item in asked]


def is_request(entry: Entry) -> bool:
    """Whether the entry says what the session is about, as a command that changes a setting does not."""
    if entry.kind == "command" and entry.text.partition(" ")[0] in _SETTING_COMMANDS:
        return False
    return entry.kind == "plan" or is_prompt(entry)


def first_request(entries: list[Entry]) -> str | None:
    """What stands for the title of a session that has none."""
    said = (entry.text for entry in entries if entry.text and is_request(entry))
    return next(said, None) or next((entry.text for entry in entries if entry.kind == "command"), None)


def _class_of(text: str) -> str | None:
    for error_class, pattern in (("quota", _QUOTA), ("auth", _AUTH), ("network", _NETWORK)):
        if pattern.search(text.lower()):
            return error_class
    return None
