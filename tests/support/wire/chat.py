"""OpenAI Chat Completions."""

import time

from tests.support.steps import Call, Fail, Say, Think
from tests.support.wire import END_OF_CONTENT, arguments, new_id, texts

API = "openai-chat"
ERROR_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def messages(body):
    for message in body.get("messages", []):
        role = "system" if message["role"] == "developer" else message["role"]
        yield from ((role, text) for text in texts(message.get("content")))
        for call in message.get("tool_calls") or []:
            yield "call", f"{call['function']['name']} {call['function']['arguments']}"


def tools(body):
    functions = [tool["function"] for tool in body.get("tools") or []]
    return [(function["name"], function.get("parameters", {})) for function in functions]


def whole(reply, model):
    said = "".join(part.text for part in reply.parts if type(part) is Say)
    message = {"role": "assistant", "content": said or None}
    if thought := "".join(part.text for part in reply.parts if isinstance(part, Think)):
        message["reasoning_content"] = thought
    if reply.calls:
        message["tool_calls"] = [_call(call) for call in reply.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
    return _head("chat.completion", model) | {"choices": [choice], "usage": _usage(reply.usage)}


def stream(reply, model):
    head = _head("chat.completion.chunk", model)

    def chunk(delta, finish_reason=None):
        return None, head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant"})
    calls = 0
    for part in reply.parts:
        if isinstance(part, Call):
            yield chunk({"tool_calls": [{"index": calls} | _call(part)]})
            calls += 1
        else:
            name = "reasoning_content" if isinstance(part, Think) else "content"
            yield from (chunk({name: text}) for text in part.deltas())
    yield END_OF_CONTENT
    yield chunk({}, _finish_reason(reply))
    yield None, head | {"choices": [], "usage": _usage(reply.usage)}
    yield None, "[DONE]"


def _head(kind, model):
    return {"id": new_id("chatcmpl"), "object": kind, "created": int(time.time()), "model": model}


def _call(call):
    function = {"name": call.name, "arguments": arguments(call)}
    return {"id": call.id or new_id("call"), "type": "function", "function": function}


def _finish_reason(reply):
    return reply.stop_reason("tool_calls" if reply.calls else "stop", "length", "content_filter")


def _usage(usage):
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.output,
        "total_tokens": usage.prompt + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    }


def error(status, message):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": ERROR_CODES.get(status)}}


def quota(step):
    message = "You exceeded your current quota, please check your plan and billing details."
    details = {"message": message, "type": "insufficient_quota", "param": None, "code": "insufficient_quota"}
    return Fail(429, {"retry-after": step.seconds_left}, {"error": details})
