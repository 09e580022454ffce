"""Gemini CLI's stored messages, turned into entries."""

import re
from typing import Any

from adapters.gemini import tools
from adapters.hooks.moments import MARK
from adapters.reading.builder import TranscriptBuilder, questions_in
from adapters.reading.markup import inside, leading_element, peel
from adapters.shapes import Json, as_dict, as_object, as_text, dicts, text_of, text_parts
from adapters.tool_calls import command_outcome
from schemas.tools import ToolCall, ToolOutcome
from schemas.transcript import Author

SNAPSHOT = "<state_snapshot>"
OPENINGS = ("This is the Gemini CLI. We are setting up", "<session_context>")

_FILES_START = "--- Content from referenced files ---"
_FILES_END = "--- End of content ---"
_REFERENCED = re.compile(r"^Content from @(.{1,300}):$", re.MULTILINE)
_SHELL = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n",
    re.DOTALL,
)
_INIT_PROMPT = "You are an AI agent that brings the power of Gemini"
_HARNESS_STARTS = (
    *("System: Please continue", "System: Potential loop detected", "[System: ", "[SYSTEM: Binary content"),
    *(OPENINGS[0], "Background execution update:\n"),
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor"),
    *("[Continuing from previous AI thoughts...]", MARK),
)
_STEERING = ("User steering update:\n", "User hints:\n")
_ADDED_TAGS = ("hook_context", "session_context", "loaded_context")
_CANNED_REPLIES = (
    "Got it. Thanks for the additional context!",
    "Got it. Thanks for the context!",
    "[The previous response was interrupted before it completed.]",
)
_REFUSED = re.compile(
    r"User denied execution|did not allow tool call|denied by policy|was canceled by the user"
    r'|^Tool "\w+" not found'
)
_DECLINED = ("Plan rejected.", "User cancelled", "User dismissed")
_PLAN_FEEDBACK = "Plan rejected. User feedback: "


def is_snapshot(message: Json) -> bool:
    return message.get("type") == "user" and any(map(_is_snapshot_text, text_parts(message.get("content"))))


def add_message(builder: TranscriptBuilder, message: Json) -> None:
    builder.time = message.get("timestamp") or builder.time
    kind = message.get("type")
    if kind == "user":
        _add_user(builder, message)
    elif kind == "gemini":
        _add_model(builder, message)
    elif kind == "error":
        builder.error(text_of(message.get("content")))
    elif kind in ("info", "warning"):
        text = text_of(message.get("content"))
        if text.startswith(("Request cancelled", "User cancelled the request")):
            builder.interrupt(text)
        else:
            builder.injected(text)
    else:
        builder.unknown(kind)


def _is_snapshot_text(text: str) -> bool:
    text = text.strip()
    return leading_element(text) == "state_snapshot" or (
        SNAPSHOT in text and text.rstrip("`\n").endswith("</state_snapshot>")
    )


def _add_user(builder: TranscriptBuilder, message: Json) -> None:
    author: Author = "delegator" if builder.transcript.is_subagent else "human"
    content = message.get("content")
    for part in dicts(content):
        response = as_dict(part.get("functionResponse"))
        if call := builder.open_calls.get(as_text(response.get("id"))):
            _add_result(builder, call, "", part)
    parts, names = _without_files(text_parts(content))
    # When the CLI tells the model to go on, it stores the turn's prompt beside that again.
    is_nudge = bool(parts) and all(map(_is_harness_text, parts))
    if shown := "" if is_nudge else text_of(message.get("displayContent")).strip():
        for sent in parts:
            if sent.strip() not in shown:
                builder.injected(sent)
        parts = [shown]
    if any("functionResponse" in part for part in dicts(content)):  # text beside a result is the tool's
        parts = [part for part in parts if part.lstrip().startswith(_STEERING)]
    else:
        names += [_media_name(part) for part in dicts(content) if "inlineData" in part and not names]
    typed = [text for part in parts if (text := _typed_in(builder, author, part))]
    text = "\n".join(typed)
    if shown and re.match(r"/[\w:.-]+(?:\s|$)", text):
        builder.command(author, *text.split(maxsplit=1))
    else:
        builder.prompt(author, text, names)


def _is_harness_text(text: str) -> bool:
    return text.lstrip().startswith(_HARNESS_STARTS) or text.strip() == "Please continue."


def _without_files(parts: list[str]) -> tuple[list[str], list[str]]:
    """The parts less the files that an `@path` pulled in, and those paths."""
    kept, names, is_in_files = [], [], False
    for part in parts:
        if not is_in_files:
            before, marker, part = part.partition(_FILES_START)
            kept.append(before)
            is_in_files = bool(marker)
        if is_in_files:
            names += _REFERENCED.findall(part)
            is_in_files = part.strip() != _FILES_END
    return [part for part in kept if part.strip()], names


def _typed_in(builder: TranscriptBuilder, author: Author, part: str) -> str:
    """Add what no person wrote in this part, and return the rest."""
    text, added = peel(part, _ADDED_TAGS)
    for element in added:
        builder.injected(element)
    text = text.strip()
    if _is_snapshot_text(text):
        builder.note("summary", inside(text, "state_snapshot") or text)
    elif shell := _SHELL.match(text):
        builder.result(builder.shell(shell[1]), "unknown", text[shell.end() :].removesuffix("```"))
    elif text.startswith(_STEERING) and "<user_input>" in text:
        return inside(text, "user_input").strip()
    elif text.startswith("[Function Response:"):
        builder.injected(text, "tool")
    elif text.startswith(_INIT_PROMPT):
        builder.command(author, "init")
    elif _is_harness_text(text):
        builder.injected(text)
    else:
        return text
    return ""


def _media_name(part: Json) -> str:
    return as_text(as_dict(part["inlineData"]).get("mimeType")).partition("/")[0] or "file"


def _add_model(builder: TranscriptBuilder, message: Json) -> None:
    transcript = builder.transcript
    transcript.model = as_text(message.get("model")) or transcript.model
    text = "".join(text_parts(message.get("content")))
    if text == _CANNED_REPLIES[-1]:
        builder.interrupt(text)
    elif text in _CANNED_REPLIES:
        builder.injected(text)
    else:
        builder.reply(text)
        transcript.finished = None
    requested = [
        as_dict(part["functionCall"]) for part in dicts(message.get("content")) if "functionCall" in part
    ]
    for stored in dicts(message.get("toolCalls")) or requested:
        call = tools.tool_call(as_text(stored.get("id")), as_text(stored.get("name")), stored.get("args"))
        args = call.args
        builder.call(call)
        if call.native_name == "write_todos":
            builder.todos(args.get("todos"))
        if stored.get("result") or stored.get("status") in ("success", "error", "cancelled"):
            _add_result(builder, call, as_text(stored.get("status")), stored.get("result"))
        transcript.finished = False


def _add_result(builder: TranscriptBuilder, call: ToolCall, status: str, result: Any) -> None:
    parts = dicts(result) or [as_dict(result)]
    response = as_dict(as_dict(parts[0].get("functionResponse")).get("response"))
    error = as_text(response.get("error"))
    output = tools.without_hook_text(error or as_text(response.get("output")) or text_of(result))
    code = None
    outcome: ToolOutcome = "ok"
    if _REFUSED.search(error) or (call.name in ("plan", "ask_user") and output.startswith(_DECLINED)):
        outcome = "rejected"
    elif status == "cancelled" or (call.command and "cancelled by user" in output[:80]):
        outcome = "interrupted"
    elif error or status == "error":
        outcome = "failed"
    elif call.name == "execute":
        output, code = tools.command_output(output)
        outcome = command_outcome(code)
    builder.result(call.id, outcome, output, code)
    if call.name == "plan" and output.startswith(_PLAN_FEEDBACK):
        builder.feedback(
            call.id, output.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored at")[0]
        )
    elif call.name == "plan" and outcome == "ok":
        builder.mode("plan" if call.native_name == "enter_plan_mode" else "default")
    elif call.name == "ask_user":
        answers = as_dict(as_object(output).get("answers"))
        for index, question in enumerate(questions_in(call.args)):
            builder.answer(question, as_text(answers.get(str(index))))
