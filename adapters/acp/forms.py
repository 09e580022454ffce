"""An ACP agent's form, put to the user as a question for each field."""

from contextlib import suppress
from typing import Any

from adapters.driver.questions import answers_to
from adapters.protocol import AgentRequest, Emit
from adapters.shapes import Json, as_dict, as_text, dicts, texts
from schemas.events import Notice
from schemas.policy import NOBODY_ANSWERS, Option, Question
from schemas.tools import ToolCall

_DECLINE = {"action": "decline"}
_YES_OR_NO = {"Yes": True, "No": False}


async def fill_in(form: Json, request: AgentRequest, emit: Emit, label: str) -> Json:
    """The response to `elicitation/create`."""
    schema = as_dict(form.get("requestedSchema"))
    fields = {key: as_dict(field) for key, field in as_dict(schema.get("properties")).items()}
    if form.get("mode", "form") != "form" or not fields:
        return _DECLINE
    required = texts(schema.get("required"))
    others = _fields_for_other_words(fields, required)
    keys = [key for key in fields if key not in others.values()]
    questions = [_question(as_text(form.get("message")), fields[key]) for key in keys]
    call = ToolCall(id=as_text(form.get("toolCallId")), name="ask_user", native_name="elicitation")
    content: Json = {}
    for key, answer in zip(keys, await answers_to(questions, call, request, emit, label), strict=True):
        if answer == NOBODY_ANSWERS:
            continue
        if (value := _value(fields[key], answer)) is not None:
            content[key] = value
        elif key in others:
            content[others[key]] = answer
        else:
            emit(Notice(text=f"{label}'s form has no room for the answer: {answer}", level="warning"))
    return {"action": "accept", "content": content} if content and {*required} <= content.keys() else _DECLINE


def _fields_for_other_words(fields: dict[str, Json], required: list[str]) -> dict[str, str]:
    """A choice's "Other" box is an optional text field that is named after it."""
    boxes = [key for key, it in fields.items() if it.get("type") == "string" and not _choices(it)]
    return {
        key: box
        for key, field in fields.items()
        for box in boxes
        if _choices(field) and box.startswith(f"{key}_") and not {key, box} & {*required}
    }


def _choices(field: Json) -> dict[str, Any]:
    """Each value by its label."""
    if field.get("type") == "boolean":
        return _YES_OR_NO
    field = as_dict(field.get("items")) or field
    titled = dicts(field.get("oneOf") or field.get("anyOf"))
    plain = {value: value for value in texts(field.get("enum"))}
    return plain | {as_text(it.get("title") or it.get("const")): it.get("const") for it in titled}


def _question(message: str, field: Json) -> Question:
    about = as_text(field.get("description") or field.get("title"))
    text = "\n".join(dict.fromkeys(filter(None, (message, about))))
    options = [Option(label=label) for label in _choices(field)]
    return Question(text=text, options=options, multiple=field.get("type") == "array")


def _value(field: Json, answer: str) -> Any:
    """None if the field cannot hold the answer."""
    kind = field.get("type")
    if choices := {label.casefold(): value for label, value in _choices(field).items()}:
        whole = answer.casefold()
        labels = [whole] if whole in choices or kind != "array" else [it.strip() for it in whole.split(",")]
        values = [choices.get(label) for label in labels]
        return None if None in values else values if kind == "array" else values[0]
    if kind in ("integer", "number"):
        with suppress(ValueError):
            return int(answer) if kind == "integer" else float(answer)
    return answer if kind == "string" else None
