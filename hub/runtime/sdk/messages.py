"""aahub's messages as pydantic-ai's, and back."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from pydantic_ai import messages as wire

from hub.runtime.model import ModelMessage, Prompt
from schemas.codec import to_json
from schemas.events import Token
from schemas.task import Usage
from schemas.text import well_formed
from schemas.thread import Image, Part, Reply, Returned, Said


def history(prompt: Prompt, *, images: bool) -> list[wire.ModelMessage]:
    sent: list[wire.ModelMessage] = []
    for is_reply, run in groupby(prompt.messages, lambda message: isinstance(message, Reply)):
        messages = list(run)
        if is_reply:
            sent += [_response(reply) for reply in messages if isinstance(reply, Reply)]
        else:
            sent.append(wire.ModelRequest(_request_parts(messages, images), instructions=prompt.system))
    return sent


def _request_parts(messages: Sequence[ModelMessage], images: bool) -> list[wire.ModelRequestPart]:
    """Results first, then one user message: many chat templates insist on alternating roles."""
    parts: list[wire.ModelRequestPart] = [
        wire.ToolReturnPart(result.name, _content(result, images), result.call_id)
        for result in messages
        if isinstance(result, Returned)
    ]
    if said := [message for message in messages if isinstance(message, Said)]:
        text = "\n\n".join(message.text for message in said)
        shown = [_binary(image) for message in said for image in message.images if images]
        parts.append(wire.UserPromptPart([*shown, text] if shown else text))
    return parts


def _content(result: Returned, images: bool) -> Any:
    if result.image is None or not images:
        return result.text
    return [result.text, _binary(result.image)]


def _binary(image: Image) -> wire.BinaryContent:
    return wire.BinaryContent(base64.b64decode(image.base64), media_type=image.media_type)


def _response(reply: Reply) -> wire.ModelResponse:
    parts: list[wire.ModelResponsePart] = []
    for part in reply.parts:
        own: dict[str, Any] = {
            "id": part.id,
            "provider_name": part.provider,
            "provider_details": part.details,
        }
        if part.kind == "text":
            parts.append(wire.TextPart(part.text, **own))
        elif part.kind == "thinking":
            parts.append(wire.ThinkingPart(part.text, signature=part.signature, **own))
        else:  # servers refuse a history with broken arguments in it
            parts.append(wire.ToolCallPart(part.name, part.arguments() or {}, part.call_id, **own))
    name = reply.model and reply.model.partition(":")[2]
    return wire.ModelResponse(parts, model_name=name, provider_name=reply.provider, timestamp=reply.at)


def token_of(event: object) -> Token | None:
    match event:
        case wire.PartStartEvent(part=wire.TextPart(content=text)) if text:
            return Token(text=text)
        case wire.PartDeltaEvent(delta=wire.TextPartDelta(content_delta=text)) if text:
            return Token(text=text)
        case wire.PartStartEvent(part=wire.ThinkingPart(content=text)) if text:
            return Token(text=text, thinking=True)
        case wire.PartDeltaEvent(delta=wire.ThinkingPartDelta(content_delta=thought)) if thought:
            return Token(text=thought, thinking=True)
    return None


def parts_of(response: wire.ModelResponse) -> list[Part]:
    parts = []
    for given in response.parts:
        match given:
            case wire.TextPart() if given.content.strip():
                part = Part(kind="text", text=given.content)
            case wire.ThinkingPart():
                part = Part(kind="thinking", text=given.content, signature=given.signature)
            case wire.ToolCallPart():
                text = given.args if isinstance(given.args, str) else to_json(given.args or {})
                name = re.sub(r"[^A-Za-z0-9_-]", "_", given.tool_name)[:64]  # providers refuse any other
                part = Part(kind="call", text=text, call_id=given.tool_call_id, name=name or "_")
            case _:
                continue
        part.text = well_formed(part.text)
        part.id, part.provider, part.details = given.id, given.provider_name, given.provider_details
        parts.append(part)
    return parts


def usage_of(response: wire.ModelResponse) -> Usage:
    used = response.usage
    usage = Usage(
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
    )
    if response.provider_name in ("anthropic", "openai", "google"):
        with suppress(LookupError, ValueError):  # a model without a known price
            usage.cost_usd = float(response.cost().total_price)
    return usage
