"""OpenAI Responses."""

import itertools
import time

from tests.support.steps import Call, Fail, Think
from tests.support.wire import END_OF_CONTENT, arguments, chat, new_id, texts

API = "openai-responses"
error = chat.error


def _items(body):
    items = body.get("input", [])
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def messages(body):
    yield from (("system", text) for text in texts(body.get("instructions")))
    for item in _items(body):
        match item.get("type", "message"):
            case "message":
                role = "system" if item["role"] == "developer" else item["role"]
                yield from ((role, text) for text in texts(item["content"]))
            case "agent_message":  # from another agent of the same team
                yield from (("user", text) for text in texts(item["content"]))
                yield from (
                    ("user", each["encrypted_content"])
                    for each in item["content"]
                    if "encrypted_content" in each
                )
            case "function_call" | "custom_tool_call":
                yield "call", f"{item['name']} {item.get('arguments', item.get('input'))}"
            case "function_call_output" | "custom_tool_call_output":
                yield "tool", "\n".join(texts(item["output"]))


def tools(body):
    holders = [body, *(item for item in _items(body) if item.get("type") == "additional_tools")]
    offered = [tool for holder in holders for tool in holder.get("tools") or []]
    flat = [inner for tool in offered for inner in tool.get("tools", [tool])]
    return [(tool.get("name", tool["type"]), tool.get("parameters", {})) for tool in flat]


def whole(reply, model):
    usage = reply.usage
    cut_short = reply.stop_reason(None, "max_output_tokens", "content_filter")
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "incomplete" if cut_short else "completed",
        "incomplete_details": {"reason": cut_short} if cut_short else None,
        "output": [_item(part) for part in reply.parts],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.prompt,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.prompt + usage.output,
        },
    }


def _item(part):
    if isinstance(part, Call) and part.free_text:
        call = {"call_id": part.id or new_id("call"), "name": part.name, "input": part.args}
        return {"type": "custom_tool_call", "id": new_id("ctc"), "status": "completed"} | call
    if isinstance(part, Call):
        call = {"call_id": part.id or new_id("call"), "name": part.name, "arguments": arguments(part)}
        call |= {"namespace": part.namespace} if part.namespace else {}
        return {"type": "function_call", "id": new_id("fc"), "status": "completed"} | call
    if isinstance(part, Think):
        summary = [{"type": "summary_text", "text": part.text}]
        return {"type": "reasoning", "id": new_id("rs"), "summary": summary}
    said = {"role": "assistant", "content": [{"type": "output_text", "text": part.text, "annotations": []}]}
    return {"type": "message", "id": new_id("msg"), "status": "completed"} | said


def stream(reply, model):
    response = whole(reply, model)
    numbers = itertools.count()

    def event(name, **fields):
        return f"response.{name}", {"type": f"response.{name}", "sequence_number": next(numbers), **fields}

    yield event("created", response=response | {"status": "in_progress", "output": [], "usage": None})
    for index, (part, item) in enumerate(zip(reply.parts, response["output"], strict=True)):
        where = {"item_id": item["id"], "output_index": index}
        if isinstance(part, Call) and part.free_text:
            yield event("output_item.added", output_index=index, item=item | {"input": ""})
        elif isinstance(part, Call):
            yield event("output_item.added", output_index=index, item=item | {"arguments": ""})
            yield event("function_call_arguments.delta", delta=item["arguments"], **where)
        elif isinstance(part, Think):
            yield event("output_item.added", output_index=index, item=item | {"summary": []})
            empty = {"type": "summary_text", "text": ""}
            yield event("reasoning_summary_part.added", summary_index=0, part=empty, **where)
            for text in part.deltas():
                yield event("reasoning_summary_text.delta", summary_index=0, delta=text, **where)
        else:
            yield event("output_item.added", output_index=index, item=item | {"content": []})
            for text in part.deltas():
                yield event("output_text.delta", content_index=0, delta=text, logprobs=[], **where)
        yield END_OF_CONTENT
        yield event("output_item.done", output_index=index, item=item)
    yield event(response["status"], response=response)


def quota(step):
    details = {
        "type": "usage_limit_reached",
        "message": "The usage limit has been reached",
        "plan_type": "plus",
        "resets_at": step.resets_at,
        "resets_in_seconds": step.seconds_left,
    }
    headers = {
        "x-codex-primary-used-percent": "100.0",
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": step.resets_at,
    }
    return Fail(429, headers, {"error": details})
