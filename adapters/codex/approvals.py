"""Answers the requests that Codex's app-server makes of its client."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from adapters.codex import items, tools
from adapters.codex.events import Translator
from adapters.driver.questions import answers_to, question_of
from adapters.jsonrpc import METHOD_NOT_FOUND, Rpc, RpcError
from adapters.protocol import AgentRequest, Emit
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.events import Notice
from schemas.text import one_line
from schemas.tools import ToolCall


class Approvals:
    def __init__(self, rpc: Rpc, request: AgentRequest, emit: Emit, translator: Translator) -> None:
        self._rpc = rpc
        self._request = request
        self._emit = emit
        self._translator = translator

    async def answer(self, method: str, params: Json) -> Any:
        match method:
            case "item/commandExecution/requestApproval":
                return {"decision": await self._decide(_command(params), params)}
            case "item/fileChange/requestApproval":
                # The request has no paths. Without the item that holds them there is nothing to judge.
                call = self._translator.open_calls.get(as_text(params.get("itemId")))
                if call is None or not call.paths:
                    return {"decision": "decline"}
                return {"decision": await self._decide(replace(call, diff=items.diff_of(call)), params)}
            case "mcpServer/elicitation/request":
                return await self._elicitation(params)
            case "item/permissions/requestApproval":
                return {"permissions": {}}  # a standing grant would skip the policy; each call can still ask
            case "item/tool/requestUserInput":
                return {"answers": await self._put_questions(params)}
        raise RpcError(METHOD_NOT_FOUND, f"aahub does not support {method}.")

    async def _put_questions(self, params: Json) -> Json:
        asked = dicts(params.get("questions"))
        call = ToolCall(
            id=as_text(params.get("itemId")),
            name="ask_user",
            native_name="request_user_input",
            args={"questions": asked},
        )
        said = await answers_to([question_of(it) for it in asked], call, self._request, self._emit, "Codex")
        return {as_text(it.get("id")): {"answers": [text]} for it, text in zip(asked, said, strict=True)}

    async def _elicitation(self, params: Json) -> Json:
        server, meta = as_text(params.get("serverName")), as_dict(params.get("_meta"))
        if meta.get("codex_approval_kind") == "mcp_tool_call" and (
            call := self._mcp_call(server, meta, params)
        ):
            return {"action": await self._decide(call, params), "content": {}}
        asked = one_line(as_text(params.get("message")), 400)
        self._emit(
            Notice(text=f"A request of the MCP server {server} was declined: {asked}", level="warning")
        )
        return {"action": "decline"}

    def _mcp_call(self, server: str, meta: Json, params: Json) -> ToolCall | None:
        """The request names its tool only in words, so it is matched with the calls that have started."""
        fitting = [
            call
            for call in self._translator.open_calls.values()
            if call.name == f"mcp__{server}__{call.native_name}"
            and call.args == as_dict(meta.get("tool_params"))
        ]
        if len({call.name for call in fitting}) > 1:
            fitting = [call for call in fitting if f'"{call.native_name}"' in as_text(params.get("message"))]
        return fitting[0] if fitting else None

    async def _decide(self, call: ToolCall, params: Json) -> str:
        self._translator.asked.add(call.id)
        decision = await self._request.decide(call)
        if decision.decision == "approve":
            return "accept"
        self._translator.rejected.add(call.id)
        if decision.feedback:
            # A refusal has no room for a reason, so that goes as a message which is read right after it.
            what = one_line(call.command or ", ".join(call.paths) or call.name, 200)
            message = {"type": "text", "text": f"Your call `{what}` was not allowed: {decision.feedback}"}
            turn = {"threadId": params.get("threadId"), "expectedTurnId": params.get("turnId")}
            with suppress(RpcError):
                await self._rpc.request("turn/steer", turn | {"input": [message]})
        return "decline"


def _command(params: Json) -> ToolCall:
    # Input for a running command has an id of its own: refusing it does not undo that command.
    call_id = as_text(params.get("approvalId" if params.get("kind") == "writeStdin" else "itemId"))
    if network := as_dict(params.get("networkApprovalContext")):
        url = f"{network.get('protocol', 'https')}://{network.get('host')}"
        return ToolCall(id=call_id, name="webfetch", native_name="network", args={"url": url})
    return tools.command_call(call_id, params.get("command"), as_text(params.get("cwd")))
