"""Puts each of Copilot CLI's calls to the policy.

Every call comes to the `preToolUse` hook. Its `allow` would skip Copilot's own checks, such as an
organisation's, so an approval says nothing there and answers the permission requests that follow.
"""

import os
from dataclasses import replace
from pathlib import Path

import anyio

from adapters.copilot.events import LABEL
from adapters.copilot.tools import REFUSED, tool_call
from adapters.driver.diffs import EditArguments
from adapters.driver.questions import answers_to
from adapters.driver.unasked import UnaskedCalls
from adapters.protocol import AgentRequest
from adapters.shapes import Json, as_dict, as_object, as_text, texts
from adapters.tool_calls import as_obeyed
from schemas.policy import NO_REASON, Decision, Option, Question

_FOR_A_PERSON = ("managedApprovalRequired", "requestSandboxBypass", "requestSandboxPermissive")
_FOR_THE_POLICY = {"subagent": "agent", "grep": "include"}  # arguments that the tool does not take
_EDITS = EditArguments(content="file_text", old="old_str", new="new_str", patch="input")


class Gate:
    """It notes `hooked` and `approved` in each of `running`, since some models use an id again."""

    def __init__(self, request: AgentRequest, running: dict[str, Json], watch: UnaskedCalls) -> None:
        self._request = request
        self._running = running
        self._watch = watch

    async def before_call(self, asked: Json) -> Json | None:
        """The hook comes last, so it has the arguments as other hooks left them. It has no id."""
        args, starts = as_object(asked.get("toolArgs")) or asked.get("toolArgs"), []
        with anyio.move_on_after(30):  # a subagent's question overtakes its call's event
            while not (starts := self._starts_like(asked)):
                await anyio.sleep(0.01)
        if not starts:
            return _denial("aahub was not told of this call, so it cannot judge it.")
        start = next((start for start in starts if start.get("arguments") == args), starts[0])
        start |= {"arguments": args, "hooked": True}
        call = tool_call(start)
        if start.get("approved") == call.args:  # the user's own hook had them asked
            return None
        decision = await self._decide(start, editable=isinstance(args, dict))
        if decision.decision == "reject":
            return _denial(f"{REFUSED} {decision.feedback or NO_REASON}")
        if not decision.edited_args:
            return None
        added = _FOR_THE_POLICY.get(call.name)
        edited = start["arguments"] = {key: it for key, it in decision.edited_args.items() if key != added}
        return {"modifiedArgs": edited, "additionalContext": f"The user changed this call to: {edited}"}

    async def permission(self, asked: Json) -> Json:
        """Copilot's own question. It is the whole gate where an administrator has switched hooks off."""
        if not (start := self._running.get(as_text(asked.get("toolCallId")))):
            return {"kind": "reject", "feedback": "aahub approves only the calls of tools."}
        always_ask = asked.get("kind") == "hook" or any(map(asked.get, _FOR_A_PERSON))
        if always_ask or "approved" not in start:
            decision = await self._decide(start, always_ask=always_ask)
            if decision.decision == "reject":
                return {"kind": "reject", "feedback": decision.feedback or NO_REASON}
        return {"kind": "approve-once"}

    async def answer(self, asked: Json) -> Json:
        choices = texts(asked.get("choices"))
        question = Question(text=as_text(asked.get("question")), options=[Option(label=it) for it in choices])
        starts = (it for it in self._running.values() if as_dict(it.get("arguments")).get("question"))
        call = tool_call(next(starts, {"toolName": "ask_user"}))
        [said] = await answers_to([question], call, self._request, self._watch.emit, LABEL)
        return {"answer": said, "wasFreeform": said not in choices}

    def _starts_like(self, asked: Json) -> list[Json]:
        unasked = (start for start in self._running.values() if "hooked" not in start)
        return [it for it in unasked if all(it.get(key) == asked.get(key) for key in ("toolName", "agentId"))]

    async def _decide(self, start: Json, *, editable: bool = False, always_ask: bool = False) -> Decision:
        call = tool_call(start)
        self._watch.asked.add(call.id)
        shown = replace(as_obeyed(call, "path", "paths", "glob"), diff=_EDITS.diff(call, self._request.cwd))
        if call.name in ("grep", "glob"):
            shown.paths = [each for path in shown.paths for each in _searched(path, self._request.cwd)]
        elif call.name == "subagent":
            shown.args = call.args | {"agent": call.args.get("agent_type")}
        decision = await self._request.decide(shown, editable=editable, always_ask=always_ask)
        if decision.decision != "reject":
            start["approved"] = call.args
        return decision


def _denial(reason: str) -> Json:
    return {"permissionDecision": "deny", "permissionDecisionReason": reason}


def _searched(path: str, cwd: Path) -> list[str]:
    """Copilot CLI takes a path that does not exist for several, with spaces between them."""
    return [path] if os.path.exists(cwd / path) else path.split() or [path]  # noqa: PTH110
