"""Tells from a line's first bytes whether skimming can do without it. A line in any doubt is parsed."""

import re

from adapters.claude_code.records import Conversation
from adapters.session_files import parse_record
from adapters.shapes import Json, as_dict, text_of

_HEAD = 900
_FIRST_BLOCK = re.compile(
    rb'"type": ?"(tool_result|tool_use|text|thinking|progress|file-history-|api-request|call-started)'
)
_CALL = re.compile(rb'"tool_use",(?: ?"id": ?"[^"]*+", ?"name": ?"([^"]*+)"| ?"(?:name|input)")')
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
        kind = found[1]
        if kind == b"tool_result":
            holds_typed_text = line.find(b"The user doesn", 0, _HEAD * 2) >= 0 or (
                line.find(b'"text"', 0, 4_000) >= 0 and _TEXT_AFTER_RESULT.search(line, 0, 4_000)
            )
            return not (holds_typed_text or self._builder.open_calls)
        if kind not in (b"text", b"thinking", b"tool_use"):
            return True
        if not _ASSISTANT.search(line, 0, found.start()):
            return False
        is_skipped = kind != b"tool_use"
        for call in _CALL.finditer(line, found.start()):
            if not (is_skipped := self._skips_call(call, line)):
                break
        if not is_skipped:
            self._reply = b"" if kind == b"text" else self._reply
            return False
        if kind == b"text" or (kind == b"thinking" and b'"text"' in line):
            self._reply = line
        return True

    def release_reply(self, following: Json) -> None:
        """Only the last reply before a prompt can matter, so it is parsed only then."""
        if self._reply and (following.get("type") == "user" or not self._builder.skimming):
            message = as_dict(as_dict(parse_record(self._reply)).get("message"))
            if message.get("model") != "<synthetic>":
                self._builder.reply(text_of(message.get("content")))
            self._reply = b""

    def _skips_call(self, call: re.Match[bytes], line: bytes) -> bool:
        tool, skim = call[1], self._builder.skim
        if tool in (b"Bash", b"PowerShell"):
            return b" commit" not in line or not skim.wants_commits
        if tool in _EDITS:
            path = _EDITED_FILE.search(line, call.end())
            return path is not None and not skim.wants_edit(path[1].decode("utf-8", "replace"))
        return tool is not None and tool not in _KEPT_CALLS
