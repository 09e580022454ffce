"""Who wrote what in a Codex prompt, which its apps fill with context, plans and canned requests."""

import html
import re
from contextlib import suppress

from adapters.reading.builder import TranscriptBuilder
from adapters.reading.markup import inside, leading_element
from adapters.shapes import as_text, dicts
from adapters.tool_calls import unique
from schemas.codec import parse_json
from schemas.transcript import Author

SUMMARY_PREFACE = "Another language model started to solve this problem"
QUESTION_REPLY = "send_user_message_question_reply"

_HARNESS_TAGS = frozenset(
    {
        *("environment_context", "user_instructions", "skill", "turn_aborted", "codex_internal_context"),
        *("subagent_notification", "user_action", "hook_prompt", "heartbeat", "goal_context"),
        *("recommended_plugins", "task-notification", "local-command-stdout"),
    }
)
_HARNESS_START = re.compile(
    r"# AGENTS\.md instructions(?: for |\n)|Warning: apply_patch was requested via"
    r"|Warning: The maximum number of unified exec|Warning: Your account was flagged"
    r"|You are performing a CONTEXT CHECKPOINT|You have exceeded the maximum number of tokens, please stop"
    r"|You were originally given instructions from a user over one or more turns"
)
_CAPTION = re.compile(r"</?image\b[^\n]*>$|The next image (?:is|shows|was) [^\n]*\bComment \d")
_WRAPPER_STARTS = ("# Context from my IDE setup:", "# Files mentioned by the user:")
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_MENTIONED_FILE = re.compile(r"^## ([^\n:]{1,200}): (?:/|[A-Za-z]:\\)", re.MULTILINE)
_SECTION = re.compile(
    r"^(## (?:User Comment|Comment|Requested annotation) \d+$|# [A-Z][^\n]{1,60}:$|<in-app-browser-context"
    r"|</page-comment-context>)",
    re.MULTILINE,
)
_COMMENTED_PLACE = re.compile(r"^(?:File|Lines|Page URL): (.{1,300})$", re.MULTILINE)
_AUTOMATION = re.compile(r"Automation: [^\n]*\nAutomation ID: ")
_INIT_PROMPT = "Generate a file named AGENTS.md that serves as"
_PLAN_PREFACE = re.compile(r"PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below [^\n]*\n")


def is_harness_text(text: str) -> bool:
    tag = leading_element(text)
    if tag == "in-app-browser-context":
        return not _REQUEST_HEADING.search(text)
    return tag in _HARNESS_TAGS or bool(_HARNESS_START.match(text))


def without_captions(parts: list[str]) -> str:
    """A message's text, less the parts that introduce its images."""
    return "\n".join(part for part in parts if not _CAPTION.match(part.strip())).strip()


def add_prompt(builder: TranscriptBuilder, author: Author, text: str, names: list[str]) -> None:
    comments: list[tuple[str, str]] = []
    headings = list(_REQUEST_HEADING.finditer(text)) if text.startswith(("#", "<")) else []
    if headings:  # the last one, as in Codex: the context can quote a file that holds the heading
        context, text = text[: headings[-1].start()], text[headings[-1].end() :].strip()
        builder.injected(context)
        names = unique([*_MENTIONED_FILE.findall(context), *names])
        comments = _comments(context)
    tag = leading_element(text)
    if author == "harness" or text == "Implement the plan." or text.startswith(_WRAPPER_STARTS):
        builder.injected(text)
    elif text.startswith(_INIT_PROMPT):
        builder.command(author, "init")
        builder.injected(text)
    elif preface := _PLAN_PREFACE.match(text):
        builder.note("plan", text[preface.end() :])
        builder.injected(preface[0])
    elif tag == QUESTION_REPLY:
        for reply in dicts(_json_inside(text, tag)):
            builder.answer(as_text(reply.get("question")), as_text(reply.get("answer")), author)
    elif tag in ("realtime_delegation", "codex_delegation"):
        builder.prompt("delegator", html.unescape(inside(text, "input")) or text)
    elif is_harness_text(text):
        builder.injected(text)
    elif _AUTOMATION.match(text):
        builder.prompt("delegator", text)
    elif tag in ("command-name", "command-message"):
        builder.injected(text, "unknown")  # another agent's markup, in a session that was imported
    else:
        places = [place for place, _ in comments if place]
        typed = [*(comment.strip() for _, comment in comments), text]
        builder.prompt(author, "\n\n".join(filter(None, typed)), unique([*names, *places]))


def _comments(context: str) -> list[tuple[str, str]]:
    """What the user wrote on a diff, a page or an earlier reply, each with the place that it is about."""
    annotations = dicts(_json_inside(context, "response-annotations"))
    found = [("", as_text(annotation.get("annotation"))) for annotation in annotations]
    pieces = _SECTION.split(context)
    is_listing = False
    for heading, body in zip(pieces[1::2], pieces[2::2], strict=True):
        if not heading.startswith("## "):
            is_listing = heading in ("# Diff comments:", "# Browser comments:")
        elif is_listing:
            about, _, comment = body.partition("\nComment:\n")
            comment, _, guidance = comment.partition("\nAdditional user guidance:\n")
            is_a_reviewers = "\nPull request" in about  # or the user's own: the text does not say
            place = ":".join(_COMMENTED_PLACE.findall(about)[:2])
            found += [(place, "" if is_a_reviewers else comment), (place, guidance)]
    return [(place, comment) for place, comment in found if comment.strip()]


def _json_inside(text: str, tag: str) -> object:
    with suppress(ValueError):
        return parse_json(inside(text, tag) or "null")
    return None
