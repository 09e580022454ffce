"""What plugins such as oh-my-opencode put into a user's message without marking it as synthetic."""

import re

from adapters.reading.builder import TranscriptBuilder
from adapters.reading.markup import leading_element, peel
from schemas.transcript import Author

_NOT_TYPED = re.compile(r"<!-- [A-Z]{2,20}_INTERNAL_[A-Z_]{2,20} -->\s*\Z")
_DIRECTIVE = re.compile(r"\[(?:SYSTEM (?:DIRECTIVE:|REMINDER -) |(?:ALL )?BACKGROUND TASKS? COMPLETE)")
_BANNER = re.compile(r"\[(?:search|analyze)-mode\]\n")
_RULE = "\n\n---\n\n"
_LEADING_RULES = re.compile(r"(?:\s*+---\n)*+\s*+")
_ADDED_TAGS = ("system-reminder", "ultrawork-mode", "supermemory-context", "skill_content")
_COMMAND_TAGS = ("auto-slash-command", "command-instruction", "skill-instruction")
_COMMAND_NAME = re.compile(r"^# /([\w:.-]+) Command$", re.MULTILINE)
_ARGUMENTS = re.compile(r"^\*\*User Arguments\*\*: (.*)", re.MULTILINE)


def typed_in(builder: TranscriptBuilder, author: Author, part: str) -> str:
    """Add what no person wrote in this text part, and return the rest."""
    if author == "human" and _NOT_TYPED.search(part[-80:]):
        builder.injected(part)
        return ""
    text = _without_banners(builder, part)
    if _DIRECTIVE.match(text):
        builder.injected(text)
        return ""
    if leading_element(text) not in _COMMAND_TAGS:
        return text
    builder.injected(text)
    name, arguments = _COMMAND_NAME.search(text), _ARGUMENTS.search(text)
    typed = _request_in(text) or (arguments[1] if arguments else "")
    if name:
        builder.command(author, name[1], typed)
    return "" if name else typed


def _request_in(command: str) -> str:
    for tag in ("user-request", "user-task"):
        if f"<{tag}>" in command:
            return command.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
    return ""


def _without_banners(builder: TranscriptBuilder, text: str) -> str:
    """A banner stands before the typed text, with a horizontal rule between them."""
    text, added = peel(text, _ADDED_TAGS)
    if any(leading_element(element) == "ultrawork-mode" for element in added):
        text = _LEADING_RULES.sub("", text, count=1)
    if _BANNER.match(text) and _RULE in text:
        banner, _, text = text.partition(_RULE)
        added.append(banner)
        if _DIRECTIVE.match(rest := _LEADING_RULES.sub("", text, count=1)):
            text = rest
    builder.injected("\n".join(added))
    return text
