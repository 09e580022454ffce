"""The Gemini API."""

import json

from tests.support.steps import Call, Fail, Think
from tests.support.wire import END_OF_CONTENT, new_id, texts

API = "google"
STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def messages(body):
    yield from (("system", text) for text in texts(body.get("systemInstruction", {}).get("parts")))
    for content in body.get("contents", []):
        for part in content.get("parts", []):
            match part:
                case {"text": text}:
                    yield "assistant" if content.get("role") == "model" else "user", text
                case {"functionCall": call}:
                    yield "call", f"{call['name']} {json.dumps(call.get('args'))}"
                case {"functionResponse": {"response": response}}:
                    yield "tool", "\n".join(str(value) for value in response.values())


def tools(body):
    return [
        (tool["name"], tool.get("parametersJsonSchema") or tool.get("parameters_json_schema") or {})
        for group in body.get("tools", [])
        for tool in group.get("functionDeclarations", [])
    ]


def whole(reply, model):
    parts = [_call(part) if isinstance(part, Call) else _text(part, part.text) for part in reply.parts]
    return _ending(reply, model, parts)


def stream(reply, model):
    same = {"responseId": new_id("response")}
    for part in reply.parts:
        pieces = [_call(part)] if isinstance(part, Call) else [_text(part, text) for text in part.deltas()]
        yield from ((None, _chunk(model, [piece]) | same) for piece in pieces)
    yield END_OF_CONTENT
    yield None, _ending(reply, model, [{"text": ""}]) | same


def _call(call):
    named = {"id": call.id} if call.id else {}
    return {"functionCall": {"name": call.name, "args": call.args} | named, "thoughtSignature": "c2lnbmVk"}


def _text(part, text):
    return {"text": text, "thought": True} if isinstance(part, Think) else {"text": text}


def _chunk(model, parts, **more):
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **more}
    return {"candidates": [candidate], "modelVersion": model}


def _ending(reply, model, parts):
    usage = {
        "promptTokenCount": reply.usage.prompt,
        "candidatesTokenCount": reply.usage.output,
        "cachedContentTokenCount": reply.usage.cache_read,
        "totalTokenCount": reply.usage.prompt + reply.usage.output,
    }
    reason = reply.stop_reason("STOP", "MAX_TOKENS", "SAFETY")
    return _chunk(model, parts, finishReason=reason) | {"usageMetadata": usage}


def error(status, message, **more):
    return {"error": {"code": status, "message": message, "status": STATUSES.get(status, "INTERNAL"), **more}}


def quota(step):
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{step.seconds_left}s"}
    message = f"You exceeded your current quota. Please retry in {step.seconds_left}s."
    return Fail(429, body=error(429, message, details=[retry]))
