"""aahub's messages as pydantic-ai's, and back."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic_ai import messages as wire

from hub.runtime.model import NO_REPLY, ModelMessage, Prompt, call_name
from schemas.codec import to_json
from schemas.events import Token
from schemas.task import Usage
from schemas.text import well_formed
from schemas.thread import Image, Part, Reply, Returned, Said


def history(prompt: Prompt, *, images: bool, in_results: bool) -> list[wire.ModelMessage]:
    """`in_results` is whether the API takes an image as part of a tool's result."""
    sent: list[wire.ModelMessage] = []
    for is_reply, run in groupby(prompt.messages, lambda message: isinstance(message, Reply)):
        messages = list(run)
        if is_reply:
            sent += [_response(reply) for reply in messages if isinstance(reply, Reply)]
            continue
        results, said = _results_and_message(messages, images, in_results)
        if results:
            sent.append(wire.ModelRequest(results, instructions=prompt.system))
        if results and said:  # Mistral's template refuses `user` straight after `tool`
            sent.append(_response(NO_REPLY))
        if said:
            sent.append(wire.ModelRequest([said], instructions=prompt.system))
    return sent


def _results_and_message(
    messages: Sequence[ModelMessage], images: bool, in_results: bool
) -> tuple[list[wire.ModelRequestPart], wire.UserPromptPart | None]:
    """One user message at most: many chat templates insist on alternating roles.

    aahub's own notes end the last result. The user's words never do, since a tool's output could forge that.
    """
    results = [message for message in messages if isinstance(message, Returned)]
    said = [message for message in messages if isinstance(message, Said)]
    if images and not in_results and (seen := [result.image for result in results if result.image]):
        said.insert(0, Said(author="tool", text="[The images that your calls returned.]", images=seen))
    text = "\n\n".join(message.text for message in said)
    shown = [_binary(image) for message in said for image in message.images if images]
    if results and said and not shown and all(message.author == "harness" for message in said):
        results[-1], said = replace(results[-1], text=f"{results[-1].text}\n\n{text}"), []
    return (
        [wire.ToolReturnPart(it.name, _content(it, images and in_results), it.call_id) for it in results],
        wire.UserPromptPart([*shown, text] if shown else text) if said else None,
    )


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
    return wire.ModelResponse(
        parts,
        model_name=name,
        provider_name=reply.provider,
        provider_details=reply.details,
        timestamp=reply.at,
    )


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
                part = Part(
                    kind="call", text=text, call_id=given.tool_call_id, name=call_name(given.tool_name)
                )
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
