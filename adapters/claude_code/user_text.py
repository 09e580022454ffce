"""Who wrote the text that Claude Code stores under the user's role."""

import re
from typing import Any

from adapters.reading.builder import TranscriptBuilder
from adapters.reading.markup import inside, is_one_element, leading_element, peel
from adapters.shapes import Json, as_dict, as_text, dicts, file_name, text_parts
from schemas.transcript import Author

_ADDED_TAGS = (
    *("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics", "system_instruction"),
    *("user-prompt-submit-hook", "session-start-hook", "post-tool-use-hook", "local-command-caveat"),
    *("system-instruction", "browser_instruction", "uploaded_files"),
)
_HARNESS_TAGS = frozenset(
    {
        *("local-command-stdout", "local-command-stderr", "task-notification", "bash-notification", "tick"),
        *("ci-monitor-event", "mcp-resource-update", "mcp-polling-update", "agent-notification"),
    }
)
_FROM_AN_AGENT = re.compile(
    r"(?:Another Claude session sent a message[^\n]{0,40}\n)?"
    r"<(?:teammate-message|agent-message|cross-session-message|scheduled-task) \w+="
)
_FROM_THE_APP = re.compile(
    r'<terminal name="|<browser tabGroupId="|\[Cross-session idle notice\]'
    r"|Your claude\.ai usage limit has reset\.|I hit my usage limit while you were working"
    r'|Background agent "[^\n]*" was stopped by the user'
)
_PASTE_MARK = re.compile(r'<pasted_content id="\w{1,16}">\n?|\n?</pasted_content id="\w{1,16}">')
_UNFLAGGED = re.compile(
    r"Caveat: The messages below were generated|Base directory for this skill:"
    r"|Unknown (?:slash command|skill): |(?:Operation|Execution) stopped by (?:\w+ )?hook"
    r"|[\w:]{1,40} (?:hook feedback:|operation blocked by hook)"
    r'|\[Image: (?:source:|original )|\{"task_id":|Continue from where you left off\.$|Tool loaded\.$'
)
_INTERRUPT = re.compile(r"\[Request interrupted by user[^\]\n]{0,40}\]")
_SUMMARY_START = "This session is being continued from a previous conversation"
_SUMMARY_ENDS = ("\nIf you need specific details from before", "\nPlease continue the conversation from")
_PLAN_START = "Implement the following plan:"
_PLAN_END = "If you need specific details from before exiting plan mode"


def author_of(record: Json) -> Author:
    """Who sent a `user` record or a queued message, going by its fields alone."""
    if record.get("isMeta") or record.get("isVisibleInTranscriptOnly") or record.get("turnCompanion"):
        return "harness"
    origin = as_dict(record.get("origin")).get("kind")
    if origin in ("peer", "coordinator"):
        return "delegator"
    if origin not in (None, "human") or record.get("promptSource") == "system":
        return "harness"
    return "delegator" if record.get("isSidechain") or record.get("hostSaysNotTyped") else "human"


class UserText:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._shell_call = ""

    def add(self, record: Json, content: Any) -> None:
        author = author_of(record)
        typed = []
        for part in text_parts(content):
            text, added = peel(part, _ADDED_TAGS)
            for element in added:
                self._builder.injected(element)
            if (text := text.strip()) and not self._add_unless_prose(record, author, text):
                typed.append(_PASTE_MARK.sub("", text) if "<" in text else text)
        if author != "harness":
            self._builder.prompt(author, "\n".join(typed), _attachments(content))

    def _add_unless_prose(self, record: Json, author: Author, text: str) -> bool:
        builder = self._builder
        has_known_source = record.get("promptSource") in ("typed", "queued", "sdk")
        was_typed = has_known_source and record["promptSource"] != "sdk"
        if record.get("isCompactSummary") or (text.startswith(_SUMMARY_START) and not has_known_source):
            builder.note("summary", _summary(text))
        elif text[0] == "[" and _INTERRUPT.fullmatch(text):
            builder.interrupt(text)
        elif author == "harness" or (not was_typed and _FROM_THE_APP.match(text)):
            self._add_injected(text)
        elif "planContent" in record or (text.startswith(_PLAN_START) and _PLAN_END in text):
            self._add_plan(author, text, as_text(record.get("planContent")))
        elif not was_typed and _FROM_AN_AGENT.match(text):
            builder.prompt("delegator", text)
        elif text[0] == "<":
            return self._add_tagged(author, text, has_known_source)
        elif not has_known_source and _UNFLAGGED.match(text):
            builder.injected(text)
        else:
            return False
        return True

    def _add_injected(self, text: str) -> None:
        entries = self._builder.entries
        if text.startswith("[Image: source: ") and entries and (names := entries[-1].attachments):
            if "image" in names:
                names[names.index("image")] = file_name(text.removeprefix("[Image: source: ").rstrip("]"))
        else:
            self._builder.injected(text)

    def _add_plan(self, author: Author, text: str, plan: str) -> None:
        text, _, feedback = text.partition("\nUser feedback on this plan:")
        body = text.removeprefix(_PLAN_START).partition(_PLAN_END)[0]
        self._builder.note("plan", plan or body)
        self._builder.injected(_PLAN_START)
        self._builder.feedback("", feedback, author)

    def _add_shell(self, text: str) -> None:
        """A `!` command and its output come in two records, or in one."""
        if text.startswith("<bash-input>"):
            command, _, text = text.removeprefix("<bash-input>").partition("</bash-input>")
            self._shell_call = self._builder.shell(command)
        if text:
            output = inside(text, "bash-stdout") + inside(text, "bash-stderr")
            self._builder.result(self._shell_call, "unknown", output)

    def _add_tagged(self, author: Author, text: str, has_known_source: bool) -> bool:
        builder = self._builder
        tag = leading_element(text)
        if tag in ("command-name", "command-message", "command-args"):
            if name := inside(text, "command-name"):
                builder.command(author, name, inside(text, "command-args"))
        elif tag in ("bash-input", "bash-stdout", "bash-stderr"):
            self._add_shell(text)
        elif tag == "user-memory-input":
            builder.prompt(author, inside(text, tag))
        elif tag in _HARNESS_TAGS:
            builder.injected(text)
        elif not has_known_source and is_one_element(text):
            builder.injected(text, "unknown")
        else:
            return False
        return True


def _summary(text: str) -> str:
    """The model's words, without the CLI's frame and the model's thinking aloud."""
    body = text.partition("\nSummary:\n")[2] or text.partition("\n")[2] or text
    for ending in _SUMMARY_ENDS:
        body = body.partition(ending)[0]
    return body


def _attachments(content: Any) -> list[str]:
    if isinstance(content, str):
        return []
    attached = (block for block in dicts(content) if block.get("type") in ("image", "document"))
    return [as_text(block.get("title")) or block["type"] for block in attached]
