"""Collects a Transcript while a reader goes through a session, and keeps it small."""

import re
from collections.abc import Callable
from typing import Any

from adapters.reading import detail
from adapters.reading.skim import MOST_REPLIES, Skim, commit_line
from adapters.shapes import Json, as_text, as_time, dicts
from adapters.tool_calls import cut, excerpt, todo_list
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.policy import NOBODY_ANSWERS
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
from schemas.transcript import Author, Entry, EntryKind, Transcript, handoff_title, is_prompt

INJECTED_LIMIT = 600
COMMAND_LIMIT = 4_000
ARGUMENT_LIMIT = 300
MOST_ATTACHMENTS = 1_000
MOST_ENTRIES = 1_000_000

_SHORT_PROMPT = 200
_LONGEST_HELD = 8_000
_SETTING_COMMANDS = ("/model", "/effort", "/rename", "/add-dir", "/mcp", "/plugin", "/config", "/resume")
_BRIEF = re.compile(r"(?:Task:\s*)?---\nsource: aahub\n(?:.*\n){0,3}?session_id: (\S+)")
_GOAL = re.compile(r"(?m)^- \[user_facts[^\]\n]*+\](.*+)\n  > (.++)")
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
        self.skim = Skim()
        self.time: Any = None
        self._skimmed_until = 0
        self._mode = "default"
        self._held_reply: Callable[[], str] | None = None
        self._lost_turns = 0
        self._latest: dict[str, Entry] = {}

    def stop_skimming(self) -> None:
        if self.skimming:
            self.skimming = False
            self._skimmed_until = len(self.entries)
            for entry, read in self.skim.replies:
                entry.text = excerpt(read(), 1_000)
                if not entry.text or entry.turn < 0:
                    self.withdraw(entry)
            self.skim.replies.clear()
            if self._held_reply:
                self.reply(self._held_reply())
                self._held_reply = None

    def add(self, author: Author, text: str = "", kind: EntryKind = "message") -> Entry:
        entry = Entry(author=author, text=text, kind=kind, at=None if self.skimming else as_time(self.time))
        if self._lost_turns:  # until `finish`, `turn` counts the prompts left out just before an entry
            entry.turn, self._lost_turns = self._lost_turns, 0
        if len(self.entries) >= MOST_ENTRIES:
            raise HubError(
                f"The session has over {MOST_ENTRIES:,} messages and calls, too many to hold at once.",
                recovery="`aahub brief` skims most such sessions. Otherwise give a part of its file.",
            )
        self.entries.append(entry)
        return entry

    def prompt(self, author: Author, text: str, attachments: list[str] | None = None) -> None:
        text = text.strip()
        if not (text or attachments):
            return
        if self.skimming:
            self.open_calls.clear()
            reply, self._held_reply = self._held_reply, None
            if not self.skim.admits_prompt(text):
                self._lost_turns += 1
                return
            if reply and len(text) <= _SHORT_PROMPT:
                self.skim.replies.append((self.add("model"), reply))
                if len(self.skim.replies) > MOST_REPLIES:
                    self.withdraw(self.skim.replies.popleft()[0])
        self.add(author, text).attachments = attachments[:MOST_ATTACHMENTS] if attachments else None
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
        if text.strip() not in ("", NOBODY_ANSWERS):  # that one is aahub's
            self.add(author, text.strip(), "answer").in_reply_to = question

    def feedback(self, call_id: str, text: str, author: Author = "human") -> None:
        if text.strip():
            self.add(author, text.strip(), "feedback").in_reply_to = call_id

    def reply(self, text: str) -> None:
        if not (text := text.strip()):
            return
        if self.skimming:
            start = text if len(text) <= _LONGEST_HELD else excerpt(text, _LONGEST_HELD)
            self.reply_if_needed(lambda: start)
        else:
            self.add("model", text)

    def reply_if_needed(self, read: Callable[[], str]) -> None:
        """While skimming: most replies are dropped, so `read` is called only for those that are left."""
        self._held_reply = read

    def injected(self, text: str, author: Author = "harness") -> None:
        """Text that the CLI, a hook or a tool put into the conversation."""
        if not self.skimming and (text := text.strip()):
            mark = "[injected] " if "---" in text[:8] else ""  # or it could pass for a brief that aahub sent
            self.add(
                author, mark + (text if author == "unknown" else cut(text, detail.limit(INJECTED_LIMIT)))
            )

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
                _error_class_in(code) or _error_class_in(text) or "agent_error"
            )

    def call(self, call: ToolCall, author: Author = "model") -> None:
        if not self.skimming:
            self._add_call(call, author)
        elif not (call.name in BOOKKEEPING_TOOLS or self.skim.wants_call(call)):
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
            if outcome != "ok" or not self.skim.wants_call(call):
                return
            self.skim.count_call(call)
            call.args, output = {}, commit_line(output)
            self._add_call(call, "model")
        is_read = call.name == "read_file" if detail.wants_detail() else call.name in READ_TOOLS
        if outcome == "ok" and (is_read or call.name in EDIT_TOOLS):
            output = ""
        limit = detail.limit(EXCERPT_LIMIT)
        self.add("tool", kind="tool_result").tool_result = ToolResult(
            call_id=call_id,
            outcome=outcome,
            exit_code=exit_code,
            excerpt=excerpt(output, limit),
            truncated=len(output) > limit,
        )

    def withdraw(self, entry: Entry) -> None:
        """Leave an entry out of the result, without moving the others until then."""
        entry.text, entry.todos = "", None
        entry.turn = min(entry.turn, ~entry.turn)

    def leave_branch(self) -> None:
        """The last reply, and the edit that skimming kept of a file, may have been taken back."""
        self._held_reply = None
        self.skim.edited.clear()

    def rewind(self, length: int) -> None:
        del self.entries[length:]
        self.leave_branch()
        self._skimmed_until = min(self._skimmed_until, length)
        self._mode = next((entry.text for entry in reversed(self.entries) if entry.kind == "mode"), "default")
        self.transcript.finished = None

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
        transcript.entries, turn = [], 0
        for entry in self.entries:
            if entry.turn < 0:
                turn += ~entry.turn
            else:
                entry.turn = turn = turn + entry.turn + is_prompt(entry)
                transcript.entries.append(entry)
        transcript.title = transcript.title or first_request(transcript.entries)
        transcript.updated_at = as_time(self.time) or transcript.updated_at
        if self._skimmed_until:
            self.warn(self.skim.warning())
        if unknown := transcript.unknown_records:
            self.warn(f"Skipped records of unknown types: {', '.join(sorted(unknown))}.")
        return transcript

    def _add_call(self, call: ToolCall, author: Author) -> None:
        questions = questions_in(call.args) if call.name == "ask_user" else []
        if call.command:
            call.command = excerpt(call.command, detail.limit(COMMAND_LIMIT))
        if detail.wants_detail():  # such as a list of edits
            call.args = {
                key: to_json(each) if isinstance(each, list | dict) else each
                for key, each in call.args.items()
            }
        call.args = {
            key: cut(value, detail.limit(ARGUMENT_LIMIT)) if isinstance(value, str) else value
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
    first = next(said, None) or next((entry.text for entry in entries if entry.kind == "command"), None)
    if first and (brief := _BRIEF.match(first)):  # pasted, so without aahub's line before it
        goals = _GOAL.findall(first.partition("\n## User Goal\n")[2].partition("\n## ")[0])
        goal = max(goals, key=lambda found: "Latest request" in found[0], default=None)
        return f"Handoff: {goal[1]}" if goal else f"Continued from {brief[1]}"
    return handoff_title(first or "") or first


def _error_class_in(text: str) -> str | None:
    for error_class, pattern in (("quota", _QUOTA), ("auth", _AUTH), ("network", _NETWORK)):
        if pattern.search(text.lower()):
            return error_class
    return None
