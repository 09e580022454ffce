"""Anthropic Messages."""

import json

from tests.support.steps import Call, Fail, Think
from tests.support.wire import END_OF_CONTENT, arguments, new_id, texts

API = "anthropic"
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def messages(body):
    yield from (("system", text) for text in texts(body.get("system")))
    for message in body.get("messages", []):
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            match block["type"]:
                case "text":
                    yield message["role"], block["text"]
                case "tool_use":
                    yield "call", f"{block['name']} {json.dumps(block['input'])}"
                case "tool_result":
                    yield "tool", "\n".join(texts(block.get("content")))


def tools(body):
    return [(tool["name"], tool.get("input_schema", {})) for tool in body.get("tools", [])]


def whole(reply, model):
    usage = reply.usage
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [_block(part) for part in reply.parts],
        "stop_reason": reply.stop_reason("tool_use" if reply.calls else "end_turn", "max_tokens", "refusal"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }


def _block(part):
    if isinstance(part, Call):
        return {"type": "tool_use", "id": part.id or new_id("toolu"), "name": part.name, "input": part.args}
    if isinstance(part, Think):
        return {"type": "thinking", "thinking": part.text, "signature": "signed"}
    return {"type": "text", "text": part.text}


def stream(reply, model):
    message = whole(reply, model)
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield _event("message_start", message=message | opening)
    for index, (part, block) in enumerate(zip(reply.parts, message["content"], strict=True)):
        if isinstance(part, Call):
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments(part)}]
        else:
            kind = block["type"]
            empty, deltas = {kind: ""}, [{"type": f"{kind}_delta", kind: text} for text in part.deltas()]
        yield _event("content_block_start", index=index, content_block=block | empty)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield END_OF_CONTENT
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=ending, usage=message["usage"])
    yield _event("message_stop")


def _event(name, **fields):
    return name, {"type": name, **fields}


def error(status, message):
    return {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}}


def quota(step):
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": step.resets_at,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "retry-after": step.seconds_left,
        "x-should-retry": "false",
    }
    return Fail(429, headers, message="You have reached your usage limit.")
