"""Runs a task on Copilot CLI's server. Over ACP some calls never ask, and a prompt can be a command."""

from contextlib import suppress

import anyio

from adapters.child import Child, task_group
from adapters.copilot import native
from adapters.copilot.events import LABEL, Translator, failure
from adapters.copilot.gate import Gate
from adapters.copilot.setup import environment, session_options
from adapters.driver.api_errors import unknown_session
from adapters.driver.start import watch_start
from adapters.driver.turn import TurnDriver, start_cli
from adapters.driver.unasked import UnaskedCalls
from adapters.endings import unknown_protocol
from adapters.host.running import session_busy
from adapters.jsonrpc import METHOD_NOT_FOUND, RpcError, open_rpc
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict, as_text
from schemas.errors import HubError
from schemas.events import Started

BACKGROUND_SECONDS = 600

_PROTOCOL = 3


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    if request.resume and native.is_open(request.resume, request.launch.env):
        raise session_busy(LABEL, request.resume)
    arguments, options = ["--headless", "--stdio", "--no-auto-update"], session_options(request)
    async with (
        start_cli(request, LABEL, arguments, environment(request, options)) as child,
        watch_start(child, emit, waits_for="its hooks and MCP servers") as emit,
    ):
        return await CopilotTurn(request, emit).run(child, options)


class CopilotTurn(TurnDriver):
    def __init__(self, request: AgentRequest, emit: Emit) -> None:
        watch = UnaskedCalls(LABEL, request, emit)
        super().__init__(request, watch.emit)
        self._translator = Translator()
        self._gate = Gate(request, self._translator.running, watch)
        self._session: Json = {}
        self._background = anyio.CancelScope()

    async def run(self, child: Child, options: Json) -> Outcome:
        child.use_frames()
        async with (
            task_group() as self._jobs,
            open_rpc(child, on_notification=self._notified, on_request=self._asked) as self._rpc,
            self.interrupt_on_cancel(),
        ):
            try:
                await self._start(options)
            except RpcError as error:
                raise self._refusal(error) from None
            with self._background:
                await self._rpc.until(self.ended)
            if self._background.cancelled_caught:
                self.warn(
                    f"{LABEL}'s background commands were stopped, {BACKGROUND_SECONDS} s after its answer."
                )
            self._jobs.cancel_scope.cancel()
        await child.close_stdin()
        await child.wait(2)  # it is still writing the session, and holds its lock
        return self._translator.outcome()

    async def _start(self, options: Json) -> None:
        request = self.request
        version = as_dict(await self._rpc.request("connect", {})).get("protocolVersion")
        if version != _PROTOCOL:
            raise unknown_protocol(LABEL, f"version {version}")
        method = "session.resume" if request.resume else "session.create"
        opened = as_dict(await self._rpc.request(method, options))
        self._session = {"sessionId": as_text(opened.get("sessionId"))}
        model = as_text(as_dict(opened.get("modelState")).get("modelId")) or options.get("model")
        self.emit(Started(agent=request.launch.agent, session_id=self._session["sessionId"], model=model))
        images = [{"type": "blob", "data": it.base64(), "mimeType": it.media_type} for it in request.images]
        await self._rpc.request(
            "session.send", self._session | {"prompt": request.text, "attachments": images}
        )

    def _refusal(self, error: RpcError) -> HubError:
        if error.code == METHOD_NOT_FOUND:
            return unknown_protocol(LABEL, error.message)
        if self.request.resume and "Session not found" in error.message:
            return unknown_session(LABEL, self.request)
        return failure({"message": error.message})

    async def interrupt(self) -> None:
        if self._session and not self.ended.is_set():
            await self._rpc.send(id="abort", method="session.abort", params=self._session)
            await self.ended.wait()

    def _notified(self, method: str, params: Json) -> None:
        if method != "session.event":
            return
        event = as_dict(params.get("event"))
        kind, data = event.get("type"), as_dict(event.get("data"))
        self.emit_all(self._translator.translate(event))
        if self._translator.has_ended:
            self.ended.set()
        elif kind == "permission.requested" and not data.get("resolvedByHook"):
            self._jobs.start_soon(self._permit, data)
        elif kind == "assistant.idle" and not (event.get("agentId") or self._translator.running):
            # The session stays busy while a command runs in the background, which a server does for ever.
            self._background.deadline = anyio.current_time() + BACKGROUND_SECONDS
        elif kind in ("assistant.turn_start", "tool.execution_start"):
            self._background.deadline = float("inf")

    async def _permit(self, asked: Json) -> None:
        result = await self._gate.permission(as_dict(asked.get("permissionRequest")))
        answer = self._session | {"requestId": asked.get("requestId"), "result": result}
        with suppress(RpcError):  # its call has ended meanwhile
            await self._rpc.request("session.permissions.handlePendingPermissionRequest", answer)

    async def _asked(self, method: str, params: Json) -> Json:
        match method, params:
            case "hooks.invoke", {"hookType": "preToolUse"}:
                return {"output": await self._gate.before_call(as_dict(params.get("input")))}
            case "hooks.invoke", _:
                return {"output": None}
            case "userInput.request", _:
                return await self._gate.answer(params)
        raise RpcError(METHOD_NOT_FOUND, f"aahub does not answer {method}")
