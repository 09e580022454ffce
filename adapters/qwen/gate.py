"""One decision for each call, which Qwen Code may ask for three times.

1. The `PermissionRequest` hook can refuse with a reason, and the model goes on.
2. The ACP request can wait for hours, and holds if a hook is lost. A refusal there ends the turn.
3. The `PreToolUse` hook also sees the calls about which Qwen Code does not ask.

Whatever a hook's `timeout` is, Qwen Code goes on without it after 60 seconds. So no hook waits that long.
"""

import secrets
import shlex
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import SocketAttribute, SocketStream, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from adapters.child import task_group
from adapters.qwen.tools import tool_call
from adapters.shapes import Json, as_dict, as_object, as_text
from schemas.codec import to_json
from schemas.tools import ToolCall

HOOK_SECONDS = 30.0
RELAY = [sys.executable, "-I", "-S", str(Path(__file__).with_name("relay.py"))]
STILL_WAITING = "The call has not run: the user has yet to answer. End your turn, and you will be told."
_GONE = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, OSError)


@dataclass
class Asked:
    call: ToolCall
    refusal: str | None = None
    is_left_open: bool = False
    decided: anyio.Event = field(default_factory=anyio.Event)


class Gate:
    """`decide` returns the reason to refuse a call, or None. `context` is for the model, at the start."""

    _group: TaskGroup

    def __init__(self, context: str) -> None:
        self.decide: Callable[[ToolCall], Awaitable[str | None]]
        self.session: Json = {}  # from the first hook, which proves that hooks run
        self.calls: dict[str, Asked] = {}  # by Qwen Code's id, which the first question lacks
        self._context = context
        self._unclaimed: list[Asked] = []
        self._token = secrets.token_hex(16).encode()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Json]:
        """Gives the `hooks` of a settings file."""
        async with (
            await anyio.create_tcp_listener(local_host="127.0.0.1") as listener,
            task_group() as self._group,
        ):
            self._group.start_soon(listener.serve, self._serve, self._group)
            address = (
                f"{listener.extra(SocketAttribute.local_port)} {self._token.decode()} {HOOK_SECONDS + 10}"
            )
            # Only exit code 2 with some text on stderr blocks a call.
            command = f"{shlex.join(RELAY)} 2>/dev/null || {{ echo aahub could not be asked. >&2; exit 2; }}"
            hook = {"type": "command", "command": command, "shell": "bash", "timeout": 120}
            entry = {"matcher": "*", "hooks": [hook | {"env": {"AAHUB_GATE": address}}]}
            yield {event: [entry] for event in ("SessionStart", "PermissionRequest", "PreToolUse")}
            self._group.cancel_scope.cancel()

    async def ask(self, call_id: str, tool: str, args: Json) -> Asked:
        """A wait that is given up leaves the question open for the next call with the same arguments."""
        call = tool_call(f"call_{secrets.token_hex(8)}", tool, args)
        known = [self.calls[call_id]] if call_id in self.calls else self._unclaimed
        asked = next((it for it in known if (it.call.name, it.call.args) == (call.name, call.args)), None)
        if asked is None:
            self._unclaimed.append(asked := Asked(call))
            self._group.start_soon(self._settle, asked)
        asked.is_left_open = bool(call_id)
        await asked.decided.wait()
        if call_id or asked.refusal:
            self._unclaimed = [it for it in self._unclaimed if it is not asked]
        if call_id:
            self.calls[call_id] = asked
        return asked

    async def late_answers(self) -> list[Asked]:
        """The calls that were put off with `STILL_WAITING`, once the user has answered."""
        late = [asked for asked in self._unclaimed if asked.is_left_open]
        for asked in late:
            await asked.decided.wait()
            asked.is_left_open = False
        return late

    async def _settle(self, asked: Asked) -> None:
        asked.refusal = await self.decide(asked.call)
        asked.decided.set()

    async def _serve(self, stream: SocketStream) -> None:
        async with stream:
            with suppress(*_GONE):
                received = BufferedByteReceiveStream(stream)
                if secrets.compare_digest(await received.receive_exactly(len(self._token)), self._token):
                    payload = as_object(
                        (await received.receive_until(b"\0", 1 << 26)).decode(errors="replace")
                    )
                    await stream.send(to_json(await self._answer(payload)).encode())

    async def _answer(self, payload: Json) -> Json:
        event = payload.get("hook_event_name")
        if event == "SessionStart":
            self.session = self.session or payload
            return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": self._context}}
        refusal = None if event == "PermissionRequest" else STILL_WAITING
        call_id, tool = as_text(payload.get("tool_call_id")), as_text(payload.get("tool_name"))
        with anyio.move_on_after(HOOK_SECONDS):
            refusal = (await self.ask(call_id, tool, as_dict(payload.get("tool_input")))).refusal
        if not refusal:
            return {}
        if event == "PermissionRequest":
            return {"hookSpecificOutput": {"decision": {"behavior": "deny", "message": refusal}}}
        # Another hook's `allow` could replace a `permissionDecision`, but not `continue`.
        return {"decision": "deny", "reason": refusal, "continue": False, "stopReason": refusal}
