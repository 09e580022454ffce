"""Takes an ACP agent through one prompt, and answers its permission requests by aahub's policy."""

from collections.abc import Iterable
from typing import Any

import anyio

from adapters.acp.events import AUTH_REQUIRED, Translator
from adapters.child import Child, background
from adapters.driver.api_errors import unknown_session
from adapters.driver.unasked import Watch
from adapters.jsonrpc import METHOD_NOT_FOUND, Rpc, RpcError, open_rpc
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.events import Event, Notice, Started

START_SECONDS = 120
STOP_SECONDS = 0.6


class Turn:
    def __init__(self, child: Child, request: AgentRequest, emit: Emit, translator: Translator) -> None:
        self._child = child
        self._request = request
        self._emit = emit
        self._translator = translator
        self._watch = Watch(child.label, request, emit)
        self._session: str | None = None
        self._deciding = 0
        self._response: Json | RpcError = {}
        self._ended = anyio.Event()

    async def run(self, prompt: list[str]) -> Outcome:
        async with open_rpc(self._child, on_notification=self._notified, on_request=self._answer) as rpc:
            try:
                with anyio.fail_after(START_SECONDS):
                    await self._open_session(rpc)
            except RpcError as error:
                raise self._translator.failure(error.code, _described(error)) from None
            except TimeoutError:
                raise HubError(
                    f"{self._child.label} opened no ACP session in {START_SECONDS} s.",
                    recovery="Start it by itself: it may be waiting for a login, or not speak ACP.",
                    error_class="agent_error",
                ) from None
            async with background(lambda: self._prompt(rpc, prompt)):
                await self._wait(rpc)
        if isinstance(self._response, RpcError):
            self._send(self._translator.end_message())
            raise self._translator.failure(self._response.code, _described(self._response))
        self._send(self._translator.finish(self._response))
        return self._translator.outcome(self._response)

    def refuse(self, options: list[Json], feedback: str | None) -> Json:
        if feedback:
            self._emit(Notice(text=f"{self._child.label} learns of the refusal, but not of its reason."))
        return _choice(options, "reject_once")

    async def _open_session(self, rpc: Rpc) -> None:
        # Never `authenticate`: it rewrites Gemini CLI's settings and can delete its login.
        offer = {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False}
        hello = as_dict(await rpc.request("initialize", {"protocolVersion": 1, "clientCapabilities": offer}))
        place = {"cwd": str(self._request.cwd), "mcpServers": []}
        if session := self._request.resume:
            opened = await self._load(rpc, as_dict(hello.get("agentCapabilities")), place)
        else:
            opened = as_dict(await rpc.request("session/new", place))
            session = as_text(opened.get("sessionId"))
        await _ask_as_by_default(rpc, session, as_dict(opened.get("modes")))
        model = await self.choose_model(rpc, session, opened)
        self._translator.begin(session)
        self._session = session  # the history that a load replays came before this, and was dropped
        self._emit(Started(agent=self._request.launch.agent, session_id=session, model=model))

    async def choose_model(self, rpc: Rpc, session: str, opened: Json) -> str | None:
        wanted = self._request.model
        option = next((it for it in dicts(opened.get("configOptions")) if it.get("category") == "model"), {})
        if not wanted:
            return (
                as_text(option.get("currentValue") or as_dict(opened.get("models")).get("currentModelId"))
                or None
            )
        if option:
            choice = {"configId": option.get("id"), "value": wanted}
            await rpc.request("session/set_config_option", {"sessionId": session, **choice})
        else:
            await rpc.request("session/set_model", {"sessionId": session, "modelId": wanted})
        return wanted

    async def _load(self, rpc: Rpc, abilities: Json, place: Json) -> Json:
        can_resume = as_dict(abilities.get("sessionCapabilities")).get("resume") is not None
        if not (can_resume or abilities.get("loadSession")):
            raise HubError(
                f"{self._child.label} cannot continue a session.",
                recovery="Start a new task from a brief of this one: `aahub run --from TASK`.",
                error_class="unsupported",
            )
        method = "session/resume" if can_resume else "session/load"
        try:
            return as_dict(await rpc.request(method, {"sessionId": self._request.resume, **place}))
        except RpcError as error:
            if error.code == AUTH_REQUIRED:
                raise
            raise unknown_session(self._child.label, self._request) from None

    async def _prompt(self, rpc: Rpc, prompt: list[str]) -> None:
        blocks = [{"type": "text", "text": text} for text in prompt]
        try:
            reply = await rpc.request("session/prompt", {"sessionId": self._session, "prompt": blocks})
            self._response = as_dict(reply)
        except RpcError as error:
            self._response = error
        except HubError:
            if not self._translator.stopping:
                raise
        self._ended.set()

    async def _wait(self, rpc: Rpc) -> None:
        try:
            while not self._ended.is_set():
                with anyio.move_on_after(0.25):
                    await self._ended.wait()
                self._send(self._translator.late_events(final=False))
        except anyio.get_cancelled_exc_class():
            self._translator.stopping = True
            # With a permission request open nothing runs, and the agent would not answer.
            patience = 0.05 if self._deciding else STOP_SECONDS
            with anyio.move_on_after(patience, shield=True):
                await rpc.notify("session/cancel", {"sessionId": self._session})
                await self._ended.wait()
            raise
        finally:
            self._send(self._translator.late_events(final=True))

    def _notified(self, method: str, params: Json) -> None:
        if method == "session/update" and self._session and params.get("sessionId") == self._session:
            self._send(self._translator.translate(as_dict(params.get("update"))))

    async def _answer(self, method: str, params: Json) -> Any:
        if method != "session/request_permission":
            raise RpcError(METHOD_NOT_FOUND, f"aahub does not offer {method}.")
        call, events = self._translator.asked(as_dict(params.get("toolCall")))
        self._send(events)
        self._watch.asked.add(call.id)
        self._deciding += 1
        decision = await self._request.decide(call)
        self._deciding -= 1
        options = dicts(params.get("options"))
        if decision.decision == "approve":
            return _choice(options, "allow_once")
        self._translator.rejected.add(call.id)
        return self.refuse(options, decision.feedback)

    def _send(self, events: Iterable[Event]) -> None:
        for event in events:
            self._watch.emit(event)


async def _ask_as_by_default(rpc: Rpc, session: str, modes: Json) -> None:
    """A saved setting or a resumed session may be in a mode that approves calls by itself."""
    offered = [mode.get("id") for mode in dicts(modes.get("availableModes"))]
    if "default" in offered and modes.get("currentModeId") != "default":
        await rpc.request("session/set_mode", {"sessionId": session, "modeId": "default"})


def _choice(options: list[Json], kind: str) -> Json:
    """Never an `always` option: the agent would stop asking, and may save the rule."""
    for option in options:
        if option.get("kind") == kind:
            return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


def _described(error: RpcError) -> str:
    details = as_dict(error.data).get("details") or error.data
    return f"{error.message}: {as_text(details) or to_json(details)}" if details else error.message
