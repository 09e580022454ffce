"""Runs a turn on `codex app-server`, the only way in which Codex can ask."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from adapters.child import Child
from adapters.codex import failures
from adapters.codex.approvals import Approvals
from adapters.codex.plan import Plan
from adapters.codex.progress import Progress
from adapters.codex.rollout import Follower
from adapters.codex.schema import strict_schema
from adapters.jsonrpc import Rpc, RpcError, open_rpc
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.errors import HubError
from schemas.events import Notice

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


class ServerTurn:
    _rpc: Rpc

    def __init__(self, request: AgentRequest, emit: Emit, plan: Plan) -> None:
        self._request = request
        self._emit = emit
        self._plan = plan
        self._progress = Progress(request, emit)
        self._translator = self._progress.translator
        self._ended = anyio.Event()

    async def run(self, child: Child) -> Outcome:
        async with open_rpc(
            child, on_notification=self._notified, on_request=self._asked, versioned=False
        ) as self._rpc:
            try:
                await self._rpc.request("initialize", _HELLO)
                await self._rpc.notify("initialized")
                await self._open_thread()
                await self._run_turn()
            except RpcError as error:
                raise failures.failure({"message": error.message}) from None
            except anyio.get_cancelled_exc_class():
                with anyio.move_on_after(STOP_SECONDS, shield=True):
                    await self._interrupt()
                raise
            finally:
                await self._leave_profile()
        await child.close_stdin()
        await child.wait(0.5)  # it is still writing the session, and holds its lock
        return self._progress.finish()

    def _notified(self, method: str, params: Json) -> None:
        self._progress.notify(method, params)
        if self._translator.ended:
            self._ended.set()

    async def _asked(self, method: str, params: Json) -> Any:
        return await Approvals(self._rpc, self._request, self._emit, self._translator).answer(method, params)

    async def _open_thread(self) -> None:
        request = self._request
        # A resumed thread would keep its old sandbox and folder. A new one must not be given a folder:
        # Codex would save it as trusted.
        params: Json = {
            **(
                {"permissions": self._plan.profile} if self._plan.profile else {"sandbox": self._plan.sandbox}
            ),
            "approvalPolicy": _ALWAYS_ASKS,
            "approvalsReviewer": "user",
            "model": request.model,
            "config": self._plan.overrides | await self._without_approving_hooks(),
        }
        if request.resume:
            params |= {"threadId": request.resume, "excludeTurns": True, "cwd": str(request.cwd)}
        elif request.ephemeral:
            params["ephemeral"] = True
        opened = as_dict(
            await self._rpc.request("thread/resume" if request.resume else "thread/start", params)
        )
        thread = as_dict(opened.get("thread"))
        self._check_limits_hold(opened)
        path = as_text(thread.get("path"))
        follower = Follower(Path(path) if path else None, from_start=not request.resume)
        self._progress.start(as_text(thread.get("id")), as_text(opened.get("model")) or None, follower)

    def _check_limits_hold(self, opened: Json) -> None:
        sandbox = as_dict(opened.get("sandbox")).get("type", "readOnly")
        approval = opened.get("approvalPolicy", _ALWAYS_ASKS)
        if (
            self._plan.profile
            and as_dict(opened.get("activePermissionProfile")).get("id") != self._plan.profile
        ):
            raise failures.not_enforced("it took no permission profile, so its saved allow rules could write")
        if approval != _ALWAYS_ASKS or (self._plan.sandbox == "read-only" and sandbox != "readOnly"):
            raise failures.not_enforced(f"it chose the sandbox {sandbox} and the approval policy {approval}")

    async def _without_approving_hooks(self) -> Json:
        """A `PermissionRequest` hook would answer in place of the hub, and hooks only go off together."""
        listed = {}
        with suppress(RpcError):  # a Codex from before hooks
            listed = as_dict(await self._rpc.request("hooks/list", {}))
        for hook in (hook for entry in dicts(listed.get("data")) for hook in dicts(entry.get("hooks"))):
            runs = hook.get("enabled") and hook.get("trustStatus") not in ("untrusted", "modified")
            if runs and hook.get("eventName") == "preToolUse" and self._request.access == "read":
                text = (
                    f"Under `read` no hook runs, so those in {hook.get('sourcePath')} cannot refuse a call."
                )
                self._emit(Notice(text=text, level="warning"))
            if runs and hook.get("eventName") == "permissionRequest":
                text = f"Codex's hooks are off: one in {hook.get('sourcePath')} could approve calls."
                self._emit(Notice(text=text, level="warning"))
                return {"features.hooks": False}
        return {}

    async def _run_turn(self) -> None:
        params = {
            "threadId": self._translator.thread,
            "input": [{"type": "text", "text": self._request.text}],
            "turnTrigger": "aahub",
            "outputSchema": strict_schema(self._request.schema),
        }
        await self._rpc.request("turn/start", params)
        await self._rpc.until(self._ended)

    async def _leave_profile(self) -> None:
        """Codex's own UI would refuse to resume a session whose profile its config lacks."""
        if self._plan.profile and self._translator.thread:
            with anyio.move_on_after(STOP_SECONDS, shield=True), suppress(RpcError, HubError):
                built_in = {"threadId": self._translator.thread, "permissions": ":read-only"}
                await self._rpc.request("thread/settings/update", built_in)

    async def _interrupt(self) -> None:
        if self._translator.turn and not self._translator.ended:
            turn = {"threadId": self._translator.thread, "turnId": self._translator.turn}
            await self._rpc.send(id="interrupt", method="turn/interrupt", params=turn)
            await self._ended.wait()
