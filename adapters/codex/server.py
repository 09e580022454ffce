"""Runs a turn on `codex app-server`, the only way in which Codex can ask."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from adapters.child import Child
from adapters.codex import failures
from adapters.codex.approvals import Approvals
from adapters.codex.plugin import PLUGIN_ID
from adapters.codex.schema import strict_schema
from adapters.codex.turn import CodexTurn
from adapters.endings import unknown_protocol
from adapters.jsonrpc import METHOD_NOT_FOUND, Rpc, RpcError, open_rpc
from adapters.protocol import Outcome
from adapters.reading.tail import SessionTail
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.errors import HubError

STOP_SECONDS = 0.5

# `on-request` would run what its sandbox lets through unasked, and that can read any file.
_ALWAYS_ASKS = "untrusted"
_HELLO = {
    "clientInfo": {"name": "aahub", "version": "1"},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": ["item/commandExecution/outputDelta", "turn/diff/updated"],
    },
}


class CodexServerTurn(CodexTurn):
    _rpc: Rpc

    async def run(self, child: Child) -> Outcome:
        async with open_rpc(
            child, on_notification=self.notify, on_request=self._asked, versioned=False
        ) as self._rpc:
            try:
                async with self.interrupt_on_cancel(STOP_SECONDS):
                    await self._rpc.request("initialize", _HELLO)
                    await self._rpc.notify("initialized")
                    await self._open_thread()
                    await self._run_turn()
            except RpcError as error:
                if error.code == METHOD_NOT_FOUND or "unknown variant" in error.message:
                    raise unknown_protocol(child.label, error.message.partition(", expected")[0]) from None
                raise failures.failure({"message": error.message}) from None
            finally:
                await self._restore_built_in_profile()
        await child.close_stdin()
        await child.wait(0.5)  # it is still writing the session, and holds its lock
        return self.finish()

    async def _asked(self, method: str, params: Json) -> Any:
        return await Approvals(self._rpc, self.request, self.emit, self.translator).answer(method, params)

    async def _open_thread(self) -> None:
        request, profile = self.request, self.setup.profile
        # A resumed thread would keep its old sandbox and folder. A new one must not be given a folder:
        # Codex would save it as trusted.
        params: Json = {
            **({"permissions": profile} if profile else {"sandbox": self.setup.sandbox}),
            "approvalPolicy": _ALWAYS_ASKS,
            "approvalsReviewer": "user",
            "model": request.model,
            "config": self.setup.overrides | await self._without_approving_hooks(),
        }
        if request.resume:
            params |= {"threadId": request.resume, "excludeTurns": True, "cwd": str(request.cwd)}
        elif request.ephemeral:
            params["ephemeral"] = True
        method = "thread/resume" if request.resume else "thread/start"
        opened = as_dict(await self._rpc.request(method, params))
        thread = as_dict(opened.get("thread"))
        self._check_limits_hold(opened)
        path = as_text(thread.get("path"))
        self.tail = SessionTail(Path(path) if path else None, from_start=not request.resume)
        self.start(as_text(thread.get("id")), as_text(opened.get("model")) or None)

    def _check_limits_hold(self, opened: Json) -> None:
        sandbox = as_dict(opened.get("sandbox")).get("type", "readOnly")
        approval = opened.get("approvalPolicy", _ALWAYS_ASKS)
        profile = as_dict(opened.get("activePermissionProfile")).get("id")
        if self.setup.needs_profile and profile != self.setup.profile:
            raise failures.not_enforced("it took no permission profile, so its saved allow rules could write")
        if approval != _ALWAYS_ASKS or (self.setup.sandbox == "read-only" and sandbox != "readOnly"):
            raise failures.not_enforced(f"it chose the sandbox {sandbox} and the approval policy {approval}")

    async def _without_approving_hooks(self) -> Json:
        """A `PermissionRequest` hook would answer in place of the hub, and hooks only go off together."""
        listed = {}
        with suppress(RpcError):  # a Codex from before hooks
            listed = as_dict(await self._rpc.request("hooks/list", {}))
        for hook in (hook for entry in dicts(listed.get("data")) for hook in dicts(entry.get("hooks"))):
            if hook.get("pluginId") == PLUGIN_ID:  # aahub's own, which neither approve nor refuse in a task
                continue
            file = hook.get("sourcePath")
            runs = hook.get("enabled") and hook.get("trustStatus") not in ("untrusted", "modified")
            if runs and hook.get("eventName") == "preToolUse" and self.request.access == "read":
                self.warn(f"Under `read` no hook runs, so those in {file} cannot refuse a call.")
            if runs and hook.get("eventName") == "permissionRequest":
                self.warn(f"Codex's hooks are off: one in {file} could approve calls.")
                return {"features.hooks": False}
        return {}

    async def _run_turn(self) -> None:
        images = [{"type": "localImage", "path": str(image.path)} for image in self.request.images]
        params = {
            "threadId": self.translator.thread,
            "input": [*images, {"type": "text", "text": self.request.text}],
            "turnTrigger": "aahub",
            "outputSchema": strict_schema(self.request.schema),
        }
        await self._rpc.request("turn/start", params)
        self.late_answers.steer = self._steer
        try:
            await self._rpc.until(self.ended)
        finally:
            self.late_answers.steer = None

    async def _steer(self, text: str) -> bool:
        turn = {"threadId": self.translator.thread, "expectedTurnId": self.translator.turn}
        with suppress(RpcError, HubError):  # the turn has just ended
            await self._rpc.request("turn/steer", turn | {"input": [{"type": "text", "text": text}]})
            return True
        return False

    async def _restore_built_in_profile(self) -> None:
        """Codex's own UI would refuse to resume a session whose profile its config lacks."""
        if self.setup.profile and self.translator.thread:
            with anyio.move_on_after(STOP_SECONDS, shield=True), suppress(RpcError, HubError):
                built_in = {"threadId": self.translator.thread, "permissions": ":read-only"}
                await self._rpc.request("thread/settings/update", built_in)

    async def interrupt(self) -> None:
        if self.translator.turn and not self.translator.ended:
            turn = {"threadId": self.translator.thread, "turnId": self.translator.turn}
            await self._rpc.send(id="interrupt", method="turn/interrupt", params=turn)
            await self.ended.wait()
