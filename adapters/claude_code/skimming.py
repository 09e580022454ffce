"""Tells from a line's first bytes whether skimming can do without it. A line in any doubt is parsed."""

import re

from adapters.claude_code.records import Conversation
from adapters.session_files import parse_record
from adapters.shapes import Json

_HEAD = 900
_FIRST_BLOCK = re.compile(
    rb'"type": ?"(?:(tool_result|text|thinking|progress|file-history-|api-request|call-started)'
    rb'|(tool_use)", ?"id": ?"[^"]*+", ?"name": ?"([^"]*+)")'
)
_ASSISTANT = re.compile(rb'"role": ?"assistant"')
_ATTACHMENT = re.compile(rb'"attachment": ?\{"type": ?"(?!queued_command|plan_mode)')
_EDITED_FILE = re.compile(rb'"file_path": ?"([^"\\]*+)"')
_TEXT_AFTER_RESULT = re.compile(rb'\}, ?\{"type": ?"text"')
_EDITS = (b"Edit", b"Write", b"MultiEdit", b"NotebookEdit")
_KEPT_CALLS = (b"AskUserQuestion", b"EnterPlanMode", b"ExitPlanMode", b"TaskCreate", b"TaskUpdate")


class Skimmer:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._builder = conversation.builder
        self._reply = b""

    def skips(self, line: bytes) -> bool:
        found = _FIRST_BLOCK.search(line, 0, _HEAD)
        if found is None:
            if not _ATTACHMENT.search(line, 0, 200):
                return False
            self._conversation.stores_attachments = True
            return True
        kind, _, tool = found.groups()
        if tool is not None:
            return self._skips_call(tool, line)
        if kind == b"tool_result":
            holds_typed_text = line.find(b"The user doesn", 0, _HEAD * 2) >= 0 or (
                line.find(b'"text"', 0, 4_000) >= 0 and _TEXT_AFTER_RESULT.search(line, 0, 4_000)
            )
            return not (holds_typed_text or self._builder.open_calls)
        if kind == b"text":
            if not _ASSISTANT.search(line, 0, found.start()):
                return False
            self._reply = line
        return True

    def release_reply(self, following: Json) -> None:
        """Only the last reply before a prompt can matter, so it is parsed only then."""
        if self._reply and following.get("type") == "user":
            if (
                self._builder.skimming
                and self._builder.wants_replies
                and (reply := parse_record(self._reply))
            ):
                self._conversation.add(reply)
            self._reply = b""

    def _skips_call(self, tool: bytes, line: bytes) -> bool:
        if tool == b"Bash":
            return b"git commit" not in line or not self._builder.wants_commits
        if tool in _EDITS:
            path = _EDITED_FILE.search(line)
            return path is not None and not self._builder.wants_edit(path[1].decode("utf-8", "replace"))
        return tool not in _KEPT_CALLS
