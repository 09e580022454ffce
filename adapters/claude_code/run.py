"""Runs a task on Claude Code: `-p` with stream-json both ways, and the stdio permission tool."""

from typing import Any

import anyio
from anyio.abc import TaskGroup

from adapters.child import Child, background, open_child, task_group
from adapters.claude_code import native
from adapters.claude_code.bridge import HOOKS, Bridge
from adapters.claude_code.command import command_line, environment, native_schema
from adapters.claude_code.events import Translator
from adapters.claude_code.failures import failure, is_unknown_session
from adapters.claude_code.settings import guards_left_off
from adapters.protocol import AgentRequest, Emit, Outcome
from schemas.events import Notice

STOP_SECONDS = 0.6


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    # Two writers on one session would leave this turn on a dead branch of it.
    fork = bool(request.resume and native.is_open(request.resume, request.launch.env))
    command = command_line(request, fork=fork)
    if fork:
        text = f"Session {request.resume} is open in Claude Code, so this task continues a copy of it."
        emit(Notice(text=text, level="warning"))
    for path in guards_left_off(request):
        text = f"Under `read` no hook runs, so those in {path} cannot refuse a call. A `deny` rule can."
        emit(Notice(text=text, level="warning"))
    async with open_child(
        command, label="Claude Code", cwd=request.cwd, env=environment(request), on_start=request.on_process
    ) as child:
        return await _Turn(child, request, emit).run()


class _Turn:
    def __init__(self, child: Child, request: AgentRequest, emit: Emit) -> None:
        self._child = child
        self._request = request
        self._emit = emit
        self._bridge = Bridge(request, emit)
        self._translator = Translator(
            resumed=bool(request.resume), rejected=self._bridge.rejected, on_limits=request.on_limits
        )
        self._open_requests: dict[str, anyio.CancelScope] = {}
        self._ended = anyio.Event()

    async def run(self) -> Outcome:
        async with task_group() as answers:
            async with background(lambda: self._read(answers)):
                try:
                    await self._send_prompt()
                    await self._ended.wait()
                except anyio.get_cancelled_exc_class():
                    with anyio.move_on_after(STOP_SECONDS, shield=True):
                        await self._control("interrupt")
                        await self._ended.wait()
                    raise
            answers.cancel_scope.cancel()
        if self._translator.failure:
            raise self._translator.failure
        if self._translator.outcome is None:
            crash = await self._child.crashed()
            stderr = self._child.stderr_tail
            raise failure("unknown_session", stderr) if is_unknown_session(stderr) else crash
        await self._child.close_stdin()
        await self._child.wait(2)  # it is still writing the session that a reply would resume
        return self._translator.outcome

    async def _send_prompt(self) -> None:
        schema = native_schema(self._request)
        await self._control("initialize", hooks=HOOKS, **({"jsonSchema": schema} if schema else {}))
        # `client_composed` keeps `@path` and a leading `/` as text.
        message = {"role": "user", "content": self._request.text}
        await self._child.send_json({"type": "user", "message": message, "client_composed": True})

    async def _control(self, subtype: str, **fields: Any) -> None:
        asked = {"subtype": subtype, **fields}
        await self._child.send_json({"type": "control_request", "request_id": subtype, "request": asked})

    async def _read(self, answers: TaskGroup) -> None:
        while not self._translator.ended and (line := await self._child.read_json()) is not None:
            match line:
                case {"type": "control_request", "request_id": str(request_id), "request": dict(asked)}:
                    scope = self._open_requests[request_id] = anyio.CancelScope()
                    answers.start_soon(self._answer, request_id, asked, scope)
                case {"type": "control_cancel_request", "request_id": str(request_id)}:
                    if request_id in self._open_requests:
                        self._open_requests[request_id].cancel()
                case _:
                    for event in self._translator.translate(line):
                        self._emit(event)
        self._ended.set()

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
