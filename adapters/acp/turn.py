"""Takes an ACP agent through one prompt, and answers its permission requests by aahub's policy."""

from typing import Any

import anyio

from adapters.acp.events import AUTH_REQUIRED, Translator
from adapters.acp.forms import fill_in
from adapters.child import Child, background
from adapters.driver.api_errors import unknown_session
from adapters.driver.turn import TurnDriver
from adapters.driver.unasked import UnaskedCalls
from adapters.endings import unknown_protocol, unsupported
from adapters.jsonrpc import METHOD_NOT_FOUND, Rpc, RpcError, open_rpc
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.events import Notice, Started


class AcpTurn(TurnDriver):
    """An agent's dialect overrides `refuse` and `choose_model`, and gives its own Translator."""

    _rpc: Rpc

    def __init__(self, child: Child, request: AgentRequest, emit: Emit, translator: Translator) -> None:
        self._unasked = UnaskedCalls(child.label, request, emit)
        super().__init__(request, self._unasked.emit)
        self._child = child
        self._translator = translator
        self._session: str | None = None
        self._deciding = 0
        self._response: Json | RpcError = {}

    async def run(self, prompt: list[str]) -> Outcome:
        async with open_rpc(
            self._child, on_notification=self._notified, on_request=self._answer
        ) as self._rpc:
            try:
                await self._open_session()
            except RpcError as error:
                if error.code == METHOD_NOT_FOUND:
                    raise unknown_protocol(self._child.label, error.message) from None
                raise self._translator.failure(error.code, _described(error)) from None
            async with background(lambda: self._prompt(prompt)):
                await self._wait()
        if isinstance(self._response, RpcError):
            self.emit_all(self._translator.answer.end_message())
            raise self._translator.failure(self._response.code, _described(self._response))
        self.emit_all(self._translator.finish(self._response))
        return self._translator.outcome(self._response)

    def refuse(self, options: list[Json], feedback: str | None) -> Json:
        if feedback:
            self.emit(Notice(text=f"{self._child.label} learns of the refusal, but not of its reason."))
        return choice(options, "reject_once")

    async def follow_up(self) -> list[str]:
        """A further prompt, for an agent that has ended its turn only because a call could not run."""
        return []

    async def _open_session(self) -> None:
        # Never `authenticate`: it rewrites Gemini CLI's settings and can delete its login.
        offer: Json = {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False}
        if self.request.ask:
            offer["elicitation"] = {"form": {}}
        hello = as_dict(
            await self._rpc.request("initialize", {"protocolVersion": 1, "clientCapabilities": offer})
        )
        if (version := hello.get("protocolVersion", 1)) != 1:
            raise unknown_protocol(self._child.label, f"version {version} of ACP")
        abilities = as_dict(hello.get("agentCapabilities"))
        if self.request.images and not as_dict(abilities.get("promptCapabilities")).get("image"):
            raise unsupported(
                f"{self._child.label} cannot be given an image.", "Use another agent, or leave the image out."
            )
        place = {"cwd": str(self.request.cwd), "mcpServers": []}
        if session := self.request.resume:
            opened = await self._load(abilities, place)
        else:
            opened = as_dict(await self._rpc.request("session/new", place))
            session = as_text(opened.get("sessionId"))
        await self._use_default_mode(session, as_dict(opened.get("modes")))
        model = await self.choose_model(session, opened)
        if self.request.effort:
            await self._choose_effort(session, opened)
        self._translator.begin(session)
        self._session = session  # the history that a load replays came before this, and was dropped
        self.emit(Started(agent=self.request.launch.agent, session_id=session, model=model))

    async def choose_model(self, session: str, opened: Json) -> str | None:
        wanted = self.request.model
        option = _option(opened, "model")
        if not wanted:
            current = option.get("currentValue") or as_dict(opened.get("models")).get("currentModelId")
            return as_text(current) or None
        if option:
            chosen = {"configId": option.get("id"), "value": wanted}
            now = await self._rpc.request("session/set_config_option", {"sessionId": session, **chosen})
            opened |= as_dict(now)  # another model has other efforts
        else:
            await self._rpc.request("session/set_model", {"sessionId": session, "modelId": wanted})
        return wanted

    async def _choose_effort(self, session: str, opened: Json) -> None:
        option, wanted = _option(opened, "thought_level"), self.request.effort
        listed = [each for it in dicts(option.get("options")) for each in dicts(it.get("options")) or [it]]
        levels = [as_text(each.get("value")) for each in listed]
        if wanted not in levels:
            raise unsupported(
                f"{self._child.label} has no effort `{wanted}`.",
                f"Give one of {', '.join(levels)}." if levels else "It offers no levels, so give no effort.",
            )
        chosen = {"sessionId": session, "configId": option.get("id"), "value": wanted}
        await self._rpc.request("session/set_config_option", chosen)

    async def _load(self, abilities: Json, place: Json) -> Json:
        can_resume = as_dict(abilities.get("sessionCapabilities")).get("resume") is not None
        if not (can_resume or abilities.get("loadSession")):
            raise unsupported(
                f"{self._child.label} cannot continue a session.",
                "Start a new task from a brief of this one: `aahub run --from TASK`.",
            )
        method = "session/resume" if can_resume else "session/load"
        try:
            return as_dict(await self._rpc.request(method, {"sessionId": self.request.resume, **place}))
        except RpcError as error:
            if error.code == AUTH_REQUIRED:
                raise
            raise unknown_session(self._child.label, self.request) from None

    async def _prompt(self, prompt: list[str]) -> None:
        blocks = [{"type": "text", "text": text} for text in prompt]
        blocks += [
            {"type": "image", "mimeType": it.media_type, "data": it.base64()} for it in self.request.images
        ]
        try:
            while blocks and not self._translator.stopping:
                sent = {"sessionId": self._session, "prompt": blocks}
                self._response = as_dict(await self._rpc.request("session/prompt", sent))
                blocks = [{"type": "text", "text": text} for text in await self.follow_up()]
        except RpcError as error:
            self._response = error
        except HubError:
            if not self._translator.stopping:
                raise
        self.ended.set()

    async def _wait(self) -> None:
        try:
            async with self.interrupt_on_cancel():
                while not self.ended.is_set():
                    with anyio.move_on_after(0.25):
                        await self.ended.wait()
                    self.emit_all(self._translator.late_events(final=False))
        finally:
            self.emit_all(self._translator.late_events(final=True))

    async def interrupt(self) -> None:
        self._translator.stopping = True
        # With a permission request open nothing runs, and the agent would not answer.
        with anyio.move_on_after(0.05 if self._deciding else None):
            await self._rpc.notify("session/cancel", {"sessionId": self._session})
            await self.ended.wait()

    def _notified(self, method: str, params: Json) -> None:
        if method == "session/update" and self._session and params.get("sessionId") == self._session:
            self.emit_all(self._translator.translate(as_dict(params.get("update"))))

    async def _answer(self, method: str, params: Json) -> Any:
        if method == "elicitation/create":
            return await fill_in(params, self.request, self.emit, self._child.label)
        if method != "session/request_permission":
            raise RpcError(METHOD_NOT_FOUND, f"aahub does not offer {method}.")
        call, events = self._translator.asked(as_dict(params.get("toolCall")))
        self.emit_all(events)
        self._unasked.asked.add(call.id)
        self._deciding += 1
        decision = await self.request.decide(call)
        self._deciding -= 1
        options = dicts(params.get("options"))
        if decision.decision == "approve":
            return choice(options, "allow_once")
        self._translator.rejected.add(call.id)
        return self.refuse(options, decision.feedback)

    async def _use_default_mode(self, session: str, modes: Json) -> None:
        """A saved setting or a resumed session may be in a mode that approves calls by itself."""
        offered = [mode.get("id") for mode in dicts(modes.get("availableModes"))]
        if "default" in offered and modes.get("currentModeId") != "default":
            await self._rpc.request("session/set_mode", {"sessionId": session, "modeId": "default"})


def _option(opened: Json, category: str) -> Json:
    return next((it for it in dicts(opened.get("configOptions")) if it.get("category") == category), {})


def choice(options: list[Json], kind: str) -> Json:
    """Never an `always` option: the agent would stop asking, and may save the rule."""
    for option in options:
        if option.get("kind") == kind:
            return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


def _described(error: RpcError) -> str:
    ways_to_log_in = "authMethods" in as_dict(error.data)  # for a client's menu, not for a person
    details = as_dict(error.data).get("details") or (None if ways_to_log_in else error.data)
    return f"{error.message}: {as_text(details) or to_json(details)}" if details else error.message
