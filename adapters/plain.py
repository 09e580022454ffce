"""A plain list of `{role, content}` messages, as JSON or JSONL, which any chat app can write."""

from pathlib import Path
from typing import Any

from adapters.reading.builder import TranscriptBuilder
from adapters.reading.markup import peel
from adapters.reading.session_files import (
    DETAILED_MESSAGES,
    load_document,
    read_records,
    size_to_skim,
    skimmed,
)
from adapters.shapes import Json, as_dict, as_object, as_text, dicts, file_name, text_of
from adapters.tool_calls import paths_in
from schemas.tools import ToolCall
from schemas.transcript import Transcript

AGENT = "chat"

_USER_ROLES = ("user", "human")
_MODEL_ROLES = ("assistant", "model", "ai", "bot")
_SHELL_TOOLS = ("bash", "shell", "execute", "terminal", "run_command")
_MEDIA = ("image", "image_url", "input_image", "file", "input_file", "document", "input_audio")


def recognises(record: Json) -> bool:
    return _is_message(record) or any(map(_is_message, dicts(record.get("messages"))))


def read_file(path: Path, *, whole: bool = False, is_document: bool = False) -> Transcript:
    builder = TranscriptBuilder(AGENT, path.stem)
    size = size_to_skim(path, whole=whole)
    for record in [load_document(path)] if is_document else read_records(path, builder, whole=whole):
        if isinstance(record, dict) and not _is_message(record) and "messages" in record:
            builder.transcript.title = as_text(record.get("title")) or None
            builder.transcript.model = as_text(record.get("model")) or None
            record = record["messages"]
        messages = record if isinstance(record, list) else [record]
        is_most_of_it = is_document or len(messages) > DETAILED_MESSAGES
        for message in skimmed(messages, builder, size) if is_most_of_it else messages:
            _add(builder, _lower_keys(message))
    builder.transcript.finished = None
    return builder.finish()


def _lower_keys(message: Any) -> Json:
    return {key.lower(): value for key, value in as_dict(message).items()}


def _is_message(record: Json) -> bool:
    message = _lower_keys(record)
    return isinstance(message.get("role"), str) and not {"content", "parts", "tool_calls"}.isdisjoint(message)


def _add(builder: TranscriptBuilder, message: Json) -> None:
    role = as_text(message.get("role")).strip().lower()
    content = message.get("content") or message.get("parts")
    builder.time = message["timestamp"] if isinstance(message.get("timestamp"), str) else builder.time
    text = text_of(content)
    if role in _USER_ROLES:
        for block in dicts(content):
            if block.get("type") == "tool_result":
                _add_result(builder, as_text(block.get("tool_use_id")), block)
        text, added = peel(text, ("system-reminder",))
        builder.injected("\n".join(added))
        media = (block for block in dicts(content) if block.get("type") in _MEDIA)
        builder.prompt("human", text, [_name_of(block) for block in media])
    elif role in _MODEL_ROLES:
        builder.reply(text)
        uses = [block for block in dicts(content) if block.get("type") == "tool_use"]
        for call in [*uses, *dicts(message.get("tool_calls"))]:
            builder.call(_tool_call(call))
    elif role in ("tool", "function"):
        _add_result(builder, as_text(message.get("tool_call_id")), message)
    elif role in ("system", "developer"):
        builder.injected(text)
    elif text:
        builder.injected(text, "unknown")
        builder.warn("Some messages have an unknown role, and are not taken as the user's.")
    else:
        builder.unknown(message.get("type") or role)


def _tool_call(call: Json) -> ToolCall:
    function = as_dict(call.get("function")) or call
    name, args = as_text(function.get("name")), as_object(function.get("arguments") or function.get("input"))
    command = as_text(args.get("command") or args.get("cmd")) if name.lower() in _SHELL_TOOLS else ""
    return ToolCall(
        id=as_text(call.get("id")),
        name="execute" if command else name,
        native_name=name,
        command=command or None,
        paths=paths_in(args, "path", "file_path"),
        args=args,
    )


def _add_result(builder: TranscriptBuilder, call_id: str, result: Json) -> None:
    output = text_of(result.get("content"))
    if call_id in builder.open_calls:
        builder.result(call_id, "failed" if result.get("is_error") else "unknown", output)
    else:
        builder.injected(output, "tool")


def _name_of(block: Json) -> str:
    name = as_text(block.get("filename") or as_dict(block.get("file")).get("filename") or block.get("title"))
    return file_name(name) or ("image" if "image" in block["type"] else "file")
