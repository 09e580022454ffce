"""Tells from a line's first bytes whether skimming can do without it. A line in any doubt is parsed."""

import re
from functools import partial

from adapters.claude_code.records import RecordParser
from adapters.reading.session_files import parse_record
from adapters.shapes import Json, as_dict, text_of

_HEAD = 900
_LONGEST_HELD = 8_000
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


def _holds_typed_text(line: bytes, result: int) -> bool:
    """A rejection opens the result that starts near `result`; a message may follow it in a block."""
    if line.find(b"The user doesn", 0, result + 300) >= 0:
        return True
    block = line.find(b"{", result, 4_000)  # far quicker to look for than a word
    if block < 0 or line.find(b'"text"', block, 4_000) < 0:
        return False
    return bool(_TEXT_AFTER_RESULT.search(line, result, 4_000))


def _reply_in(line: bytes) -> str:
    message = as_dict(as_dict(parse_record(line)).get("message"))
    return "" if message.get("model") == "<synthetic>" else text_of(message.get("content"))


class Skimmer:
    def __init__(self, parser: RecordParser) -> None:
        self._parser = parser
        self._builder = parser.builder
        self._reply = b""

    def skips(self, line: bytes) -> bool:
        found = _FIRST_BLOCK.search(line, 0, _HEAD)
        if found is None:
            if not _ATTACHMENT.search(line, 0, 200):
                return False
            self._parser.queue.stores_attachments = True
            return True
        kind = found[1]
        if kind == b"tool_result":
            return not (self._builder.open_calls or _holds_typed_text(line, found.end()))
        if kind not in (b"text", b"thinking", b"tool_use"):
            return True
        position = found.start()
        if not _ASSISTANT.search(line, 0, position):
            return False
        is_skipped = kind != b"tool_use"
        while (call := _CALL.search(line, position)) and (is_skipped := self._skips_call(call, line)):
            position = call.end()
        if not is_skipped:
            self._reply = b"" if kind == b"text" else self._reply
            return False
        if kind == b"text" or (kind == b"thinking" and b'"text"' in line):
            self._reply = line
        return True

    def release_reply(self, following: Json) -> None:
        """Only the last reply before a prompt can matter, so it is parsed only then, if at all."""
        if self._reply and (following.get("type") == "user" or not self._builder.skimming):
            if self._builder.skimming and len(self._reply) <= _LONGEST_HELD:
                self._builder.reply_if_needed(partial(_reply_in, self._reply))
            else:
                self._builder.reply(_reply_in(self._reply))
            self._reply = b""

    def _skips_call(self, call: re.Match[bytes], line: bytes) -> bool:
        tool, skim = call[1], self._builder.skim
        if tool in (b"Bash", b"PowerShell"):
            return b" commit" not in line or not skim.wants_commits
        if tool in _EDITS:
            path = _EDITED_FILE.search(line, call.end())
            return path is not None and not skim.wants_edit(path[1].decode("utf-8", "replace"))
        return tool is not None and tool not in _KEPT_CALLS
