"""One prompt, run to its end."""

import uuid
from typing import Any

import httpx2

from aahub_mini import sessions
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import as_object, as_text
from adapters.shell import run_shell
from schemas.errors import HubError
from schemas.events import Message, Started, TokenUsage, ToolCalled, ToolFinished
from schemas.task import Usage
from schemas.tools import ToolCall, ToolResult

MOST_STEPS = 50
ERROR_CLASSES = {401: "auth", 403: "auth", 429: "quota"}  # these two classes start a failover
BASH = {
    "name": "bash",
    "description": "Run a shell command in the project.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    session_id = request.resume or str(uuid.uuid4())
    messages = sessions.load(request.launch.env, session_id) if request.resume else []
    messages.append({"role": "user", "content": request.text})
    sessions.save(request.launch.env, session_id, request.cwd, messages)
    emit(Started(session_id=session_id))
    for _ in range(MOST_STEPS):
        reply = await _ask_model(request, messages, emit)
        if reply.get("content"):
            emit(Message(text=reply["content"]))
        results = [await _call_tool(request, call, emit) for call in reply.get("tool_calls") or []]
        messages += [reply, *results]  # together, so that a cancelled run leaves no call unanswered
        sessions.save(request.launch.env, session_id, request.cwd, messages)
        if not results:
            return Outcome(result=reply.get("content") or "")
    raise HubError(
        f"Mini stopped after {MOST_STEPS} steps.", recovery="Reply to go on.", error_class="agent_error"
    )


async def _ask_model(request: AgentRequest, messages: list[dict[str, Any]], emit: Emit) -> dict[str, Any]:
    env = request.launch.env
    model = request.model or env.get("MINI_MODEL")
    recovery = "Check MINI_BASE_URL, MINI_MODEL and MINI_API_KEY."
    if not (model and env.get("MINI_BASE_URL")):
        raise HubError("Mini has no model.", recovery=recovery, error_class="auth")
    try:
        async with httpx2.AsyncClient(base_url=env["MINI_BASE_URL"], timeout=600) as client:
            response = await client.post(
                "chat/completions",
                headers={"Authorization": f"Bearer {key}"} if (key := env.get("MINI_API_KEY")) else {},
                json={
                    "model": model,
                    "messages": messages,
                    "tools": [{"type": "function", "function": BASH}],
                },
            )
    except httpx2.HTTPError as error:
        raise HubError(
            f"Mini cannot reach its model: {error}", recovery=recovery, error_class="network"
        ) from None
    match as_object(response.text):
        case {"choices": [{"message": dict(reply)}, *_]} as body:
            used = as_object(body.get("usage"))
            usage = Usage(
                input_tokens=used.get("prompt_tokens", 0), output_tokens=used.get("completion_tokens", 0)
            )
            emit(TokenUsage(usage=usage))
            return reply
    raise HubError(
        f"Mini's model answered {response.status_code}: {response.text[:300]}",
        recovery=recovery,
        error_class=ERROR_CLASSES.get(response.status_code, "agent_error"),
    )


async def _call_tool(request: AgentRequest, native: dict[str, Any], emit: Emit) -> dict[str, Any]:
    args = as_object(native["function"]["arguments"])
    command = as_text(args.get("command"))
    # The policy knows a shell as `execute`, whatever the agent calls it.
    call = ToolCall(id=native["id"], name="execute", native_name="bash", command=command, args=args)
    emit(ToolCalled(tool_call=call))
    if native["function"]["name"] != "bash" or not command:
        result = ToolResult(call_id=call.id, outcome="failed", excerpt="Call `bash` with a `command`.")
    elif (decision := await request.decide(call)).decision != "approve":
        result = ToolResult(call_id=call.id, outcome="rejected", excerpt=decision.feedback or "")
    else:
        # `launch.env` holds the marker by which the hub finds and ends the task's processes.
        done = await run_shell(
            command, cwd=request.cwd, env=request.launch.env, timeout=600, limit=20_000, merge_stderr=True
        )
        result = ToolResult(
            call_id=call.id,
            outcome="ok" if done.exit_code == 0 else "failed",
            exit_code=done.exit_code,
            excerpt=done.stdout,
        )
    emit(ToolFinished(tool_result=result))
    content = f"{result.outcome}, exit code {result.exit_code}\n{result.excerpt}"
    return {"role": "tool", "tool_call_id": call.id, "content": content}
