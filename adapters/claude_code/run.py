"""Runs a task on Claude Code: `-p` with stream-json both ways, and the stdio permission tool."""

from typing import Any

import anyio
from anyio.abc import TaskGroup

from adapters.child import Child, serving
from adapters.claude_code import native
from adapters.claude_code.bridge import HOOKS, PermissionBridge
from adapters.claude_code.command import command_arguments, environment, native_schema
from adapters.claude_code.events import Translator
from adapters.claude_code.failures import LABEL, failure, is_unknown_session
from adapters.claude_code.folders import working_folders
from adapters.claude_code.settings import files_with_disabled_hooks
from adapters.driver.start import watch_start
from adapters.driver.turn import TurnDriver, start_cli
from adapters.protocol import AgentRequest, Emit, Outcome
from schemas.events import Notice


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    # Two writers on one session would leave this turn on a dead branch of it.
    fork = bool(request.resume and native.is_open(request.resume, request.launch.env))
    arguments = command_arguments(request, fork=fork)
    if fork:
        text = f"Session {request.resume} is open in Claude Code, so this task continues a copy of it."
        emit(Notice(text=text, level="warning"))
    for path in files_with_disabled_hooks(request):
        text = f"Under `read` no hook runs, so those in {path} cannot refuse a call. A `deny` rule can."
        emit(Notice(text=text, level="warning"))
    async with (
        start_cli(request, LABEL, arguments, environment(request)) as child,
        watch_start(child, emit, waits_for="its hooks and MCP servers", long=True) as emit,
    ):
        return await ClaudeTurn(child, request, emit).run()


def _content(request: AgentRequest) -> str | list[dict[str, Any]]:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": it.media_type, "data": it.base64()}}
        for it in request.images
    ]
    return [*images, {"type": "text", "text": request.text}] if images else request.text


class ClaudeTurn(TurnDriver):
    def __init__(self, child: Child, request: AgentRequest, emit: Emit) -> None:
        super().__init__(request, emit)
        self._child = child
        self._bridge = PermissionBridge(request, emit)
        self._translator = Translator(
            resumed=bool(request.resume), rejected=self._bridge.rejected, on_limits=request.on_limits
        )
        self._open_requests: dict[str, anyio.CancelScope] = {}

    async def run(self) -> Outcome:
        async with serving(self._read), self.interrupt_on_cancel():
            await self._send_prompt()
            await self.ended.wait()
        if self._translator.failure:
            raise self._translator.failure
        if self._translator.outcome is None:
            crash = await self._child.crashed()
            stderr = self._child.stderr_tail
            raise failure("unknown_session", stderr) if is_unknown_session(stderr) else crash
        await self._child.close_stdin()
        await self._child.wait(2)  # it is still writing the session that a reply would resume
        return self._translator.outcome

    async def interrupt(self) -> None:
        await self._control("interrupt")
        await self.ended.wait()

    async def _send_prompt(self) -> None:
        schema = native_schema(self.request)
        await self._control("initialize", hooks=HOOKS, **({"jsonSchema": schema} if schema else {}))
        # `client_composed` keeps `@path` and a leading `/` as text.
        message = {"role": "user", "content": _content(self.request)}
        await self._child.send_json({"type": "user", "message": message, "client_composed": True})

    async def _control(self, subtype: str, **fields: Any) -> None:
        asked = {"subtype": subtype, **fields}
        await self._child.send_json({"type": "control_request", "request_id": subtype, "request": asked})

    async def _read(self, answers: TaskGroup) -> None:
        while not self._translator.ended and (line := await self._child.read_json()) is not None:
            for folder in working_folders(line, self.request):
                self.request.on_working_folder(folder)
            match line:
                case {"type": "control_request", "request_id": str(request_id), "request": dict(asked)}:
                    scope = self._open_requests[request_id] = anyio.CancelScope()
                    answers.start_soon(self._answer, request_id, asked, scope)
                case {"type": "control_cancel_request", "request_id": str(request_id)}:
                    if request_id in self._open_requests:
                        self._open_requests[request_id].cancel()
                case _:
                    self.emit_all(self._translator.translate(line))
        self.ended.set()

    async def _answer(self, request_id: str, asked: dict[str, Any], scope: anyio.CancelScope) -> None:
        with scope:
            answer = await self._bridge.answer(asked)
            response: dict[str, Any] = (
                {"subtype": "error", "error": "aahub does not support this request."}
                if answer is None
                else {"subtype": "success", "response": answer}
            )
            response["request_id"] = request_id
            await self._child.send_json({"type": "control_response", "response": response})
        self._open_requests.pop(request_id, None)
