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
from schemas.events import Notice
from schemas.text import one_line

STOP_SECONDS = 0.5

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
        await child.close_stdin()
        await child.wait(0.5)  # it is still writing the session, and holds its lock
        self._name_unasked_command()
        return self._progress.finish()

    def _name_unasked_command(self) -> None:
        unasked = self._translator.first_unasked
        if self._plan.approval == "on-request" and "execute" in unasked:
            command = one_line(unasked["execute"].command or "")
            text = f"Codex ran `{command}` without asking, in its sandbox, where a command cannot write."
            self._emit(Notice(text=text, level="warning"))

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
            "sandbox": self._plan.sandbox,
            "approvalPolicy": self._plan.approval,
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
        approval = opened.get("approvalPolicy", self._plan.approval)
        if approval != self._plan.approval or (self._plan.sandbox == "read-only" and sandbox != "readOnly"):
            raise failures.not_enforced(f"it chose the sandbox {sandbox} and the approval policy {approval}")

    async def _without_approving_hooks(self) -> Json:
        """A `PermissionRequest` hook would answer in place of the hub, and hooks only go off together."""
        listed = {}
        with suppress(RpcError):  # a Codex from before hooks
            listed = as_dict(await self._rpc.request("hooks/list", {}))
        for hook in (hook for entry in dicts(listed.get("data")) for hook in dicts(entry.get("hooks"))):
            runs = hook.get("enabled") and hook.get("trustStatus") not in ("untrusted", "modified")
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

    async def _interrupt(self) -> None:
        if self._translator.turn and not self._translator.ended:
            turn = {"threadId": self._translator.thread, "turnId": self._translator.turn}
            await self._rpc.send(id="interrupt", method="turn/interrupt", params=turn)
            await self._ended.wait()
